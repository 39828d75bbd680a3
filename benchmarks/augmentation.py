"""Time a batched random crop, flip and color jitter against torchvision's per-image transforms."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torchvision.transforms import v2

from benchmarks.results import ResultRow, make_speedup_row, measure_seconds
from d2lnotes import transforms

BATCH_SIZE = 256
CROP_SCALE = (0.35, 1)
COLOR_JITTER = (0.4, 0.4, 0.4, 0.05)  # brightness, contrast, saturation, hue
TARGET_SPEEDUP_BY_IMAGE_SIZE = {32: 10, 128: 3}  # by image size


def augment_batch(images: Tensor) -> Tensor:
    """Augment (N, 3, H, W) `images` with `d2lnotes.transforms`."""
    crop_boxes = transforms.sample_crop_boxes(images, scale=CROP_SCALE)
    crops = transforms.resized_crop(images, crop_boxes, images.shape[2:])
    return transforms.color_jitter(crops, *COLOR_JITTER)


def augment_batch_with_torchvision(images: Tensor) -> Tensor:
    """Augment (N, 3, H, W) `images` one at a time, so that each has its own random parameters."""
    random_crop = v2.RandomResizedCrop(images.shape[2:], scale=CROP_SCALE)
    transform = v2.Compose([random_crop, v2.RandomHorizontalFlip(), v2.ColorJitter(*COLOR_JITTER)])
    return torch.stack([transform(image) for image in images])


def run_benchmark() -> Iterator[ResultRow]:
    """Yield the speedup for each image size of `TARGET_SPEEDUP_BY_IMAGE_SIZE`."""
    for image_size, target_speedup in TARGET_SPEEDUP_BY_IMAGE_SIZE.items():
        images = torch.rand(BATCH_SIZE, 3, image_size, image_size)
        yield make_speedup_row(
            f"Augmenting {BATCH_SIZE} images of {image_size} px, against `transforms.v2`",
            measure_seconds(partial(augment_batch, images), 15),
            measure_seconds(partial(augment_batch_with_torchvision, images), 5),
            target_speedup,
        )
