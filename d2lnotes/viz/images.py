"""Drawing images and feature maps."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from matplotlib import colormaps
from matplotlib.axes import Axes
from torch import Tensor

from d2lnotes.viz.figures import NotebookFigure, subplots
from d2lnotes.viz.style import DIVERGING_CMAP

MAX_IMAGES = 200
MAX_DRAWN_ASPECT_RATIO = 50  # a thinner image is stretched: matplotlib fails below one pixel
HEIGHT_TO_WIDTH_RANGE = (0.1, 2.0)  # of a grid cell
TITLE_LINE_HEIGHT = 0.28  # in inches


def draw_image(axes: Axes, image: Tensor, title: str = "") -> None:
    """Draw a (3, H, W), (1, H, W) or (H, W) `image`, either uint8 or float in [0, 1]."""
    if image.ndim != 2 and (image.ndim != 3 or len(image) not in (1, 3)):
        raise ValueError(
            f"image must have shape (3, H, W), (1, H, W) or (H, W), got {tuple(image.shape)}."
        )
    pixels = image.detach().cpu().expand(3, -1, -1)
    if pixels.dtype != torch.uint8:
        pixels = (pixels.float().clamp(0, 1) * 255).round().byte()
    _draw_pixels(axes, pixels.permute(1, 2, 0).numpy(), title)


def draw_signed_values(
    axes: Axes, values: Tensor, title: str = "", limit: float | None = None
) -> None:
    """Draw (H, W) `values` in blue if negative and orange if positive, saturating at ±`limit`."""
    values = values.detach().cpu().float()
    limit = limit or float(values.abs().max()) or 1.0
    normalized_values = values / limit / 2 + 0.5
    _draw_pixels(axes, DIVERGING_CMAP(normalized_values.numpy(), bytes=True), title)


def draw_feature_maps(
    axes: Axes, feature_maps: Tensor, title: str = "", num_columns: int | None = None
) -> None:
    """Draw non-negative (C, H, W) `feature_maps` in a grid, each scaled by its maximum."""
    feature_maps = feature_maps.detach().cpu()
    normalized_values = feature_maps / feature_maps.amax(dim=(1, 2), keepdim=True).clamp(min=1e-6)
    tiled_feature_maps = tile_images(normalized_values, num_columns, pad_value=torch.nan)
    colormap = colormaps["viridis"].with_extremes(bad="white")
    _draw_pixels(axes, colormap(tiled_feature_maps.numpy(), bytes=True), title)


def tile_images(images: Tensor, num_columns: int | None = None, pad_value: float = 1.0) -> Tensor:
    """Tile (N, ..., H, W) `images` into one image, separated by one pixel of `pad_value`."""
    num_columns = num_columns or math.ceil(math.sqrt(len(images)))
    num_blank_images = -len(images) % num_columns  # to complete the last row
    blank_images = images.new_full((num_blank_images, *images.shape[1:]), pad_value)
    padded_images = F.pad(torch.cat([images, blank_images]), (0, 1, 0, 1), value=pad_value)
    row_images = [torch.cat(list(row), dim=-1) for row in padded_images.split(num_columns)]
    return torch.cat(row_images, dim=-2)[..., :-1, :-1]


def show_images(
    images: Tensor | Sequence[Tensor],
    titles: Sequence[object] | Tensor | None = None,
    num_columns: int = 8,
    scale: float = 1.25,
) -> NotebookFigure:
    """Draw `images` in a grid of `num_columns` columns, each `scale` inches wide."""
    if not 0 < len(images) <= MAX_IMAGES:
        raise ValueError(f"len(images) must be in [1, {MAX_IMAGES}], got {len(images)}.")
    if titles is None:
        titles = [""] * len(images)
    if len(titles) != len(images):
        raise ValueError(f"len(titles) must equal len(images) = {len(images)}, got {len(titles)}.")
    title_values = titles.tolist() if isinstance(titles, Tensor) else titles
    title_texts = [str(title) for title in title_values]
    num_columns = min(num_columns, len(images))
    num_rows = math.ceil(len(images) / num_columns)
    height_to_width_ratio = max(image.shape[-2] / image.shape[-1] for image in images)
    image_height = scale * float(np.clip(height_to_width_ratio, *HEIGHT_TO_WIDTH_RANGE))
    title_height = TITLE_LINE_HEIGHT * max(len(text.splitlines()) for text in title_texts)
    figsize = (num_columns * scale, num_rows * (image_height + title_height))
    figure, axes_grid = subplots(num_rows, num_columns, figsize, squeeze=False)
    for axes in axes_grid.flat:
        axes.set_axis_off()
    for axes, image, title in zip(axes_grid.flat, images, title_texts, strict=False):
        draw_image(axes, image, title)
    return figure


def _draw_pixels(axes: Axes, pixels: np.ndarray, title: str) -> None:
    """Draw (H, W, 3 or 4) uint8 `pixels`: antialiased if downsampled, else nearest-neighbor."""
    height, width = pixels.shape[:2]
    is_downsampled = width > axes.bbox.width or height > axes.bbox.height
    drawn_ratio = np.clip(height / width, 1 / MAX_DRAWN_ASPECT_RATIO, MAX_DRAWN_ASPECT_RATIO)
    pixel_aspect = drawn_ratio / (height / width)
    axes.imshow(pixels, interpolation="auto" if is_downsampled else "nearest", aspect=pixel_aspect)
    axes.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    axes.set_title(title, parse_math=False)  # a class name such as "$5 to $10" is not math
    axes.set_axis_off()
