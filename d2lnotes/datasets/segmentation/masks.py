"""Decoding mask files, and counting the pixels of each color. A color is an integer, 0xRRGGBB."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from d2lnotes.datasets.images import JPEG_FORMATS, open_image_file

type MaskMode = Literal["palette", "gray", "color"]

GRAY_TO_COLOR = 0x010101  # a gray level times this is its color
GRAY_PALETTE = np.arange(256) * GRAY_TO_COLOR
CHANNEL_SHIFTS = np.array([16, 8, 0])  # in bits: red, green and blue
MAX_COUNTED_COLORS = 512  # in one mask; a JPEG can have a hundred thousand


class IndexedMask(NamedTuple):
    """An upright mask, whose pixels have the colors `palette[indices]`."""

    indices: np.ndarray  # (H, W); the file's own values, unless `mode` is "color"
    palette: np.ndarray
    mode: MaskMode
    is_lossy: bool


class MaskStatistics(NamedTuple):
    """The K most frequent palette entries of one `IndexedMask`."""

    size: tuple[int, int]  # width and height
    indices: np.ndarray  # (K,)
    colors: np.ndarray  # (K,)
    pixel_counts: np.ndarray  # (K, 3): all pixels, isolated ones, and those on a boundary
    mode: MaskMode
    is_lossy: bool


def read_mask(path: Path) -> IndexedMask:
    """Decode the index, palette, grayscale or color mask at `path`."""
    with open_image_file(path) as file:
        is_lossy = file.format in JPEG_FORMATS
        ImageOps.exif_transpose(file, in_place=True)
        if file.mode == "P":
            palette = _pack_colors(np.reshape(file.getpalette() or [], (-1, 3)))
            palette = np.pad(palette, (0, 256 - len(palette)))
            return IndexedMask(np.asarray(file), palette, "palette", is_lossy)
        channels = np.atleast_3d(_read_channels(file))
    if (channels[..., 1:] == channels[..., :1]).all():
        return IndexedMask(channels[..., 0], GRAY_PALETTE, "gray", is_lossy)
    palette, indices = np.unique(_pack_colors(channels), return_inverse=True)
    return IndexedMask(indices.astype(np.min_scalar_type(len(palette))), palette, "color", is_lossy)


def read_index_mask(path: Path) -> np.ndarray:
    """Read the mask at `path` as (H, W) uint8 indices, ignoring its palette."""
    mask = read_mask(path)
    if mask.mode == "color" or mask.is_lossy:
        cause = "is a JPEG" if mask.is_lossy else "contains colors"
        raise ValueError(f"{path} {cause}, so it has no indices: export it as an indexed PNG.")
    return mask.indices


def measure_mask(path: Path) -> MaskStatistics:
    """Count all pixels, isolated pixels and boundary pixels of each color in the mask at `path`."""
    indices, palette, mode, is_lossy = read_mask(path)
    is_isolated, is_boundary = _classify_pixels(indices)
    pixel_groups = indices.ravel(), indices[is_isolated], indices[is_boundary]
    counts = np.column_stack([np.bincount(group, minlength=len(palette)) for group in pixel_groups])
    num_colors = min(np.count_nonzero(counts[:, 0]), MAX_COUNTED_COLORS)
    top_indices = np.argsort(-counts[:, 0], kind="stable")[:num_colors]
    return MaskStatistics(
        indices.shape[::-1], top_indices, palette[top_indices], counts[top_indices], mode, is_lossy
    )


def compute_color_distances(colors: np.ndarray, reference_colors: list[int]) -> np.ndarray:
    """Return the (M, N) Chebyshev distances between M `colors` and N `reference_colors`."""
    channels, reference_channels = (
        (np.array(packed, np.int32) >> CHANNEL_SHIFTS[:, None] & 255).astype(np.int16)
        for packed in (colors, reference_colors)
    )
    return np.abs(channels[:, :, None] - reference_channels[:, None]).max(axis=0)


def is_gray(colors: np.ndarray) -> np.ndarray:
    """Return whether the three channels of each of `colors` are equal."""
    return colors % GRAY_TO_COLOR == 0


def get_voc_color(index: int) -> tuple[int, int, int]:
    """Return the (red, green, blue) of `index` in Pascal VOC's palette, which LabelMe also uses."""
    # The index's bits go to the three channels in turn, from each channel's highest bit down.
    red, green, blue = (
        sum((index >> (3 * bit + channel) & 1) << (7 - bit) for bit in range(3))
        for channel in range(3)
    )
    return red, green, blue


def _pack_colors(rgb: np.ndarray) -> np.ndarray:
    """Pack (..., 3) channels `rgb` into (...) colors."""
    red, green, blue = np.moveaxis(rgb.astype(np.int32), -1, 0)
    return red << 16 | green << 8 | blue


def _read_channels(file: Image.Image) -> np.ndarray:
    """Convert a non-palette mask `file` to (H, W) or (H, W, 3) uint8. Transparency becomes 0."""
    if file.mode.startswith(("I", "F")):
        values = np.asarray(file)
        if values.max() > 255 and not (values % 257).any():
            values = values // 257  # 16-bit gray levels, with white at 65535
        if values.min() < 0 or values.max() > 255 or (values % 1).any():
            raise ValueError("mask values must be integers in [0, 255]")
        return values.astype(np.uint8)
    if file.mode in ("1", "L"):
        return np.asarray(file.convert("L"))
    if not file.has_transparency_data:
        return np.asarray(file.convert("RGB"))
    rgba = np.asarray(file.convert("RGBA"))
    rgb, alpha = rgba[..., :3], rgba[..., 3]
    if alpha.min() < alpha.max() and (rgb == rgb[0, 0]).all():
        return alpha  # the shape is in the alpha channel alone
    return rgb * (alpha[..., None] > 127)


def _classify_pixels(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which of the (H, W) `values` are isolated, and which are on a region's boundary.

    An isolated pixel is in no horizontal or vertical line of three equal values, or is blended:
    its value lies between those of its neighbors.
    """
    padded = np.pad(values, 1, mode="edge")
    left_and_top = np.stack([padded[1:-1, :-2], padded[:-2, 1:-1]])
    right_and_bottom = np.stack([padded[1:-1, 2:], padded[2:, 1:-1]])
    minimum = np.minimum(left_and_top, right_and_bottom)
    maximum = np.maximum(left_and_top, right_and_bottom)
    is_in_line = (minimum == values) & (values == maximum)
    is_blended = (minimum < values) & (values < maximum)
    return ~is_in_line.any(axis=0) | is_blended.any(axis=0), ~is_in_line.all(axis=0)
