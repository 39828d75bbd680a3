"""Writers of image files, class directories, IDX files and segmentation directories."""

import itertools
import struct

import numpy as np
from PIL import Image

from d2lnotes.datasets.segmentation.masks import get_voc_color

_SEEDS = itertools.count()


def make_unique_image(size=(64, 48)):
    """Make an RGB noise image of `size`, (width, height), that is different on every call."""
    width, height = size
    generator = np.random.default_rng(next(_SEEDS))
    return Image.fromarray(generator.integers(256, size=(height, width, 3), dtype=np.uint8))


def save_image(image, path, **options):
    """Save `image`, creating the parent directories, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return path


def write_images(root, *names, size=(16, 12)):
    """Write a unique PNG under `root` for each of `names`, such as "train/cup/1"; return `root`."""
    for name in names:
        save_image(make_unique_image(size), root / f"{name}.png")
    return root


def write_class_directories(root, class_names=("cup", "pen"), num_images=4, size=(64, 48)):
    """Write `num_images` unique images for each of `class_names` under `root`; return `root`."""
    names = [f"{name}/{index}" for name in class_names for index in range(num_images)]
    return write_images(root, *names, size=size)


def encode_idx(values):
    """Encode the uint8 tensor `values` in the IDX format."""
    header = struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape)
    return header + values.numpy().tobytes()


def write_idx_split(root, split, images, labels, name="{}-{}-idx{}-ubyte", compress_fn=bytes):
    """Write the uint8 `images` and `labels` of `split`, "train" or "t10k", and return `root`."""
    for content, values in (("images", images), ("labels", labels)):
        path = root / name.format(split, content, values.ndim)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(compress_fn(encode_idx(values)))
    return root


def make_mask(blocks, mode="L", block_size=8):
    """Make a mask where each value or RGB color of `blocks` fills a `block_size` square."""
    pixels = np.array(blocks, np.uint8).repeat(block_size, axis=0).repeat(block_size, axis=1)
    mask = Image.fromarray(pixels)
    if mode == "P":
        mask.putpalette([channel for index in range(256) for channel in get_voc_color(index)])
    return mask.convert(mode)


def write_mask_pair(root, name, mask, image_path="images/{}.jpg", mask_path="masks/{}.png"):
    """Write `mask` and a unique image of its size at the paths formatted with `name`."""
    save_image(make_unique_image(mask.size), root / image_path.format(name))
    save_image(mask, root / mask_path.format(name))


def write_segmentation_directory(root, num_images=4, blocks=((0, 1), (2, 255)), block_size=32):
    """Write `num_images` images to images/ and identical index masks to masks/; return `root`."""
    for index in range(num_images):
        write_mask_pair(root, index, make_mask(blocks, block_size=block_size))
    return root
