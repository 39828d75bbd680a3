"""Fixed-size features for regions of interest (RoIs), and the pasting of their masks."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from d2lnotes.ops.boxes import validate_boxes
from d2lnotes.ops.sliding_window import IntPair, to_pair

MIN_BOX_SIZE = 1e-6  # pixels; avoids division by zero for a zero-area box


def roi_pool(
    input: Tensor,
    boxes: Tensor | Sequence[Tensor],
    output_size: IntPair,
    spatial_scale: float = 1.0,
) -> Tensor:
    """Round each box to whole cells, divide it into bins, and take the maximum of each bin.

    Args:
        input: (N, C, H, W) feature maps.
        boxes: (K, 5) rows of (image index, x1, y1, x2, y2), or N tensors of shape (M, 4).
            The cell at (x2, y2) is included.
        output_size: the number of bins, as (height, width).
        spatial_scale: cells per pixel, which is 1 / stride.

    Returns:
        `(K, C, *output_size)`. A bin outside the feature map is 0.
    """
    output_height, output_width = to_pair(output_size, "output_size", 1)
    outputs = [input.new_zeros(0, input.shape[1], output_height, output_width)]
    for feature_map, box in _list_rois(input, boxes, spatial_scale):
        x1, y1, x2, y2 = (box.abs() + 0.5).floor() * box.sign()  # round half away from zero
        row_masks = compute_roi_bins(y1, y2, output_height, feature_map.shape[1])
        column_masks = compute_roi_bins(x1, x2, output_width, feature_map.shape[2])
        masked_rows = feature_map[:, None].where(row_masks[:, :, None], -math.inf)
        row_maxima = masked_rows.amax(dim=2)  # (C, output_height, W)
        masked_columns = row_maxima[:, :, None].where(column_masks, -math.inf)
        bin_maxima = masked_columns.amax(dim=3)  # (C, output_height, output_width)
        is_nonempty = row_masks.any(dim=1)[:, None] & column_masks.any(dim=1)
        outputs.append(bin_maxima.where(is_nonempty, 0)[None])
    return torch.cat(outputs)


def compute_roi_bins(
    first_index: Tensor, last_index: Tensor, num_bins: int, num_cells: int
) -> Tensor:
    """Divide cells `first_index` to `last_index` into bins, as a (num_bins, num_cells) mask.

    The start of a bin is rounded down and its end is rounded up, so bins may overlap.
    """
    bin_size = (last_index - first_index + 1) / num_bins
    bin_edges = torch.arange(num_bins + 1).to(first_index) * bin_size
    bin_starts = bin_edges[:-1, None].floor()
    bin_ends = bin_edges[1:, None].ceil()
    cell_offsets = torch.arange(num_cells).to(first_index) - first_index
    return (cell_offsets >= bin_starts) & (cell_offsets < bin_ends)


def roi_align(
    input: Tensor,
    boxes: Tensor | Sequence[Tensor],
    output_size: IntPair,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    """Average bilinear samples in each bin of each box, without rounding (He et al., 2017).

    Args:
        input, boxes, output_size, spatial_scale: as in `roi_pool`.
        sampling_ratio: samples along each side of a bin; if not positive, about one per cell.
        aligned: whether the center of cell i is at coordinate i + 0.5 instead of i.

    Returns:
        `(K, C, *output_size)`.
    """
    output_height, output_width = to_pair(output_size, "output_size", 1)
    center_offset = 0.5 if aligned else 0
    min_roi_size = 0 if aligned else 1  # as in torchvision
    outputs = [input.new_zeros(0, input.shape[1], output_height, output_width)]
    for feature_map, box in _list_rois(input, boxes, spatial_scale):
        _, height, width = feature_map.shape
        left, top = box[:2] - center_offset
        roi_width, roi_height = (box[2:] - box[:2]).clamp(min=min_roi_size)
        row_weights = _compute_bin_weights(top, roi_height, output_height, height, sampling_ratio)
        column_weights = _compute_bin_weights(left, roi_width, output_width, width, sampling_ratio)
        bin_means = row_weights.to(input) @ feature_map @ column_weights.to(input).T
        outputs.append(bin_means[None])
    return torch.cat(outputs)


def paste_masks_in_image(masks: Tensor, boxes: Tensor, image_size: Sequence[int]) -> Tensor:
    """Resize each RoI's mask to its box by bilinear interpolation, in an image of zeros.

    Args:
        masks: (M, 1, h, w) probabilities.
        boxes: (M, 4) corners in pixels.
        image_size: (H, W).

    Returns:
        (M, 1, H, W) probabilities.
    """
    if masks.ndim != 4 or masks.shape[:2] != (len(boxes), 1):
        raise ValueError(
            f"masks must have shape ({len(boxes)}, 1, h, w), got {tuple(masks.shape)}."
        )
    height, width = image_size
    x1, y1, x2, y2 = validate_boxes(boxes).to(masks.device).unbind(dim=1)
    row_weights = _compute_paste_weights(y1, y2, height, masks.shape[2]).to(masks)  # (M, H, h)
    column_weights = _compute_paste_weights(x1, x2, width, masks.shape[3]).to(masks)  # (M, W, w)
    return (row_weights @ masks[:, 0] @ column_weights.mT)[:, None]


def _compute_linear_weights(positions: Tensor, num_cells: int) -> Tensor:
    """Compute the (..., num_cells) weights of linear interpolation at (..., 1) `positions`."""
    distances = positions.clamp(0, num_cells - 1) - torch.arange(num_cells).to(positions)
    return (1 - distances.abs()).relu()


def _compute_bin_weights(
    start: Tensor, length: Tensor, num_bins: int, num_cells: int, sampling_ratio: int
) -> Tensor:
    """Compute the (num_bins, num_cells) weight of each cell in each bin's mean, along one axis."""
    samples_per_bin = sampling_ratio if sampling_ratio > 0 else math.ceil(length / num_bins)
    num_samples = num_bins * samples_per_bin
    fractions = (torch.arange(num_samples).to(start) + 0.5) / num_samples
    positions = (start + length * fractions)[:, None]
    is_in_range = (positions >= -1) & (positions <= num_cells)  # any other sample is 0
    sample_weights = _compute_linear_weights(positions, num_cells) * is_in_range
    bin_weights = sample_weights.view(num_bins, samples_per_bin, num_cells).sum(dim=1)
    return bin_weights / max(1, samples_per_bin)


def _compute_paste_weights(starts: Tensor, ends: Tensor, num_pixels: int, num_cells: int) -> Tensor:
    """Compute the (M, num_pixels, num_cells) weights that resize masks to (M,) pixel intervals."""
    pixel_centers = torch.arange(num_pixels).to(starts) + 0.5
    box_sizes = (ends - starts).clamp(min=MIN_BOX_SIZE)
    fractions = ((pixel_centers - starts[:, None]) / box_sizes[:, None])[..., None]
    is_inside_box = (fractions >= 0) & (fractions <= 1)
    return _compute_linear_weights(fractions * num_cells - 0.5, num_cells) * is_inside_box


def _list_rois(
    input: Tensor, boxes: Tensor | Sequence[Tensor], spatial_scale: float
) -> list[tuple[Tensor, Tensor]]:
    """Pair each of `boxes`, scaled from pixels to cells, with its (C, H, W) item of `input`."""
    if input.ndim != 4:
        raise ValueError(f"input must have shape (N, C, H, W), got {tuple(input.shape)}.")
    if not isinstance(boxes, Tensor):
        if len(boxes) != len(input):
            raise ValueError(f"boxes must contain {len(input)} tensors, got {len(boxes)}.")
        return [
            (feature_map, box * spatial_scale)
            for feature_map, image_boxes in zip(input, boxes, strict=True)
            for box in validate_boxes(image_boxes)
        ]
    if boxes.shape[1:] != (5,):
        raise ValueError(f"boxes must have shape (K, 5), got {tuple(boxes.shape)}.")
    rois = []
    for image_index, box in zip(boxes[:, 0].tolist(), validate_boxes(boxes[:, 1:]), strict=True):
        if not 0 <= image_index < len(input):
            raise ValueError(
                f"boxes[:, 0] must be image indices in [0, {len(input)}), got {image_index:g}."
            )
        rois.append((input[int(image_index)], box * spatial_scale))
    return rois
