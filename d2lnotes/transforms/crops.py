"""Batched cropping, resizing and flipping, with a separate crop box for each image.

A crop box is (left, top, right, bottom) in pixels. If left > right, the crop is flipped
horizontally.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from d2lnotes.ops.sliding_window import IntPair, to_pair
from d2lnotes.ops.structures import IGNORE_INDEX

MAX_ELEMENTS_PER_CHUNK = 2**20  # input values per iteration, so that they fit in the CPU cache


def sample_crop_boxes(
    images: Tensor,
    scale: tuple[float, float] = (0.35, 1.0),
    ratio: tuple[float, float] = (3 / 4, 4 / 3),
    flip_probability: float = 0.5,
    generator: torch.Generator | None = None,
) -> Tensor:
    """Sample (N, 4) crop boxes as `RandomResizedCrop` does, but clip a box that is too large.

    Args:
        images: (N, ..., H, W).
        scale: the range of the crop's area, as fractions of the image's area in (0, 1].
        ratio: the range of the crop's width / height before clipping, sampled log-uniformly.
        flip_probability: the probability of a horizontal flip, in [0, 1].
        generator: the CPU random number generator; None uses the global one.
    """
    _validate_sampling_ranges(scale, ratio, flip_probability)
    image_height, image_width = images.shape[-2:]
    noise = torch.rand(5, len(images), generator=generator)  # uniform in [0, 1)
    area_noise, ratio_noise, x_noise, y_noise, flip_noise = noise

    areas = image_height * image_width * (scale[0] + area_noise * (scale[1] - scale[0]))
    min_log_ratio, max_log_ratio = math.log(ratio[0]), math.log(ratio[1])
    mean_log_ratio = (min_log_ratio + max_log_ratio) / 2
    log_ratios = mean_log_ratio + (ratio_noise - 0.5) * (max_log_ratio - min_log_ratio)
    sqrt_ratios = (log_ratios / 2).exp()
    widths = (areas.sqrt() * sqrt_ratios).round().clamp(1, image_width)
    heights = (areas.sqrt() / sqrt_ratios).round().clamp(1, image_height)
    left = (x_noise * (image_width - widths + 1)).floor()
    top = (y_noise * (image_height - heights + 1)).floor()

    crop_boxes = torch.stack([left, top, left + widths, top + heights], dim=1)
    flipped_boxes = crop_boxes[:, [2, 1, 0, 3]]  # swap left and right
    is_flipped = flip_noise < flip_probability
    return torch.where(is_flipped[:, None], flipped_boxes, crop_boxes).to(images.device)


def resized_crop(images: Tensor, crop_boxes: Tensor, size: IntPair) -> Tensor:
    """Crop float (N, C, H, W) `images` to (N, 4) `crop_boxes`, and resize each crop to `size`.

    The interpolation is bilinear and antialiased. It is separable, so it takes two matrix
    products: one for the columns and one for the rows.
    """
    _validate_crop_boxes(crop_boxes, images)
    batch_size, num_channels, image_height, image_width = images.shape
    output_height, output_width = to_pair(size, "size", 1)
    output = images.new_empty(batch_size, num_channels, output_height, output_width)
    images_per_chunk = max(1, MAX_ELEMENTS_PER_CHUNK // (num_channels * image_height * image_width))
    for start in range(0, batch_size, images_per_chunk):
        chunk_slice = slice(start, start + images_per_chunk)
        left, top, right, bottom = crop_boxes[chunk_slice].float().unbind(dim=1)
        row_weights = _compute_resize_weights(top, bottom, image_height, output_height)
        column_weights = _compute_resize_weights(left, right, image_width, output_width)
        resized_rows = images[chunk_slice].flatten(1, 2) @ column_weights.to(images).mT
        resized_rows = resized_rows.unflatten(1, (num_channels, image_height))  # (n, C, H, W_out)
        output[chunk_slice] = row_weights.to(images)[:, None] @ resized_rows
    return output


def resized_crop_masks(masks: Tensor, crop_boxes: Tensor, size: IntPair) -> Tensor:
    """Crop (N, H, W) `masks` to (N, 4) `crop_boxes`, and resize each crop to `size`.

    The interpolation is nearest-neighbor, because a mean of class indices is not a valid label.
    """
    _validate_crop_boxes(crop_boxes, masks)
    output_height, output_width = to_pair(size, "size", 1)
    left, top, right, bottom = crop_boxes.float().unbind(dim=1)
    row_indices = _compute_source_positions(top, bottom, output_height).long()
    column_indices = _compute_source_positions(left, right, output_width).long()
    image_indices = torch.arange(len(masks))
    return masks[image_indices[:, None, None], row_indices[:, :, None], column_indices[:, None, :]]


def resized_crop_boxes(boxes: Tensor, crop_box: Tensor, size: IntPair) -> tuple[Tensor, Tensor]:
    """Map one image's (M, 4) `boxes` into its (4,) `crop_box`, resized to `size`.

    Returns:
        The (M, 4) boxes clipped to the crop, and the (M,) mask of those with a positive area.
    """
    output_height, output_width = to_pair(size, "size", 1)
    crop_origin = crop_box[:2]
    crop_size = crop_box[2:] - crop_origin  # the width is negative for a flip
    normalized_corners = ((boxes.reshape(-1, 2, 2) - crop_origin) / crop_size).clamp(0, 1)
    corners = normalized_corners * crop_box.new_tensor([output_width, output_height])
    top_left, bottom_right = corners.aminmax(dim=1)  # a flip swaps x1 and x2
    is_visible = (bottom_right > top_left).all(dim=1)
    return torch.cat([top_left, bottom_right], dim=1), is_visible


def random_paired_crop(
    image: Tensor, mask: Tensor, size: int, generator: torch.Generator | None = None
) -> tuple[Tensor, Tensor]:
    """Crop the same random square of `size` pixels from a (C, H, W) `image` and its (H, W) `mask`.

    Both are flipped with probability 0.5. An image smaller than `size` is padded with 0, and its
    mask with `IGNORE_INDEX`.
    """
    if image.shape[1:] != mask.shape:
        raise ValueError(f"mask must have shape {tuple(image.shape[1:])}, got {tuple(mask.shape)}.")
    height, width = mask.shape
    y_noise, x_noise, flip_noise = torch.rand(3, generator=generator).tolist()
    top = round(y_noise * (height - size))
    left = round(x_noise * (width - size))
    padding = (-left, left + size - width, -top, top + size - height)  # negative padding crops
    image = F.pad(image, padding)
    mask = F.pad(mask, padding, value=IGNORE_INDEX)
    if flip_noise < 0.5:
        return image.flip(-1), mask.flip(-1)
    return image, mask


def _compute_source_positions(starts: Tensor, ends: Tensor, output_size: int) -> Tensor:
    """Locate the output pixels' centers between (N,) `starts` and `ends`, as (N, output_size)."""
    fractions = (torch.arange(output_size, device=starts.device) + 0.5) / output_size
    return starts[:, None] + fractions * (ends - starts)[:, None]


def _compute_resize_weights(
    starts: Tensor, ends: Tensor, input_size: int, output_size: int
) -> Tensor:
    """Compute the (N, output_size, input_size) weights that resize (N,) pixel intervals.

    The filter is triangular. For antialiasing, its support grows with the downsampling factor.
    """
    pixel_centers = torch.arange(input_size, device=starts.device) + 0.5
    is_inside_crop = (pixel_centers - starts[:, None]) * (ends[:, None] - pixel_centers) >= 0
    filter_support = ((ends - starts).abs() / output_size).clamp(min=1)[:, None, None]
    source_positions = _compute_source_positions(starts, ends, output_size)
    # In place, because allocating each intermediate takes longer than the arithmetic.
    distances = (source_positions[:, :, None] - pixel_centers).abs_()
    weights = distances.neg_().add_(filter_support).relu_()  # max(support - distance, 0)
    weights *= is_inside_crop[:, None]
    return weights.div_(weights.sum(dim=2, keepdim=True))


def _validate_sampling_ranges(
    scale: tuple[float, float], ratio: tuple[float, float], flip_probability: float
) -> None:
    """Raise ValueError if `scale`, `ratio` or `flip_probability` is out of range."""
    if not 0 < scale[0] <= scale[1] <= 1:
        raise ValueError(f"scale must satisfy 0 < min <= max <= 1, got {scale}.")
    if not 0 < ratio[0] <= ratio[1]:
        raise ValueError(f"ratio must satisfy 0 < min <= max, got {ratio}.")
    if not 0 <= flip_probability <= 1:
        raise ValueError(f"flip_probability must be in [0, 1], got {flip_probability}.")


def _validate_crop_boxes(crop_boxes: Tensor, images: Tensor) -> None:
    """Raise ValueError unless each of `images` has a non-empty crop box within its bounds."""
    height, width = images.shape[-2:]
    if crop_boxes.shape != (len(images), 4):
        raise ValueError(
            f"crop_boxes must have shape {(len(images), 4)}, got {tuple(crop_boxes.shape)}."
        )
    upper_bounds = crop_boxes.new_tensor([width, height, width, height])
    is_in_bounds = ((crop_boxes >= 0) & (crop_boxes <= upper_bounds)).all(dim=1)
    is_nonempty = ((crop_boxes[:, 2:] - crop_boxes[:, :2]).abs() >= 1).all(dim=1)
    is_valid = is_in_bounds & is_nonempty
    if not is_valid.all():
        raise ValueError(
            f"crop_boxes must be at least 1×1 pixels and within the {width}×{height} image, "
            f"got {crop_boxes[~is_valid][0].tolist()}."
        )
