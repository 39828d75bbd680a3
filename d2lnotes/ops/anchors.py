"""Anchor boxes: their generation, and their assignment to ground-truth boxes."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from d2lnotes.ops.boxes import (
    broadcast_box_iou,
    encode_boxes,
    validate_boxes,
    validate_iou_threshold,
)

UNMATCHED_INDEX = -1  # the matched index of a background anchor
PADDING_LABEL = -1  # the label of a padding row in a batch of targets


def generate_anchor_sizes(
    image_size: Sequence[int],
    scales: Sequence[float],
    aspect_ratios: Sequence[float],
    ratio_units: Literal["pixels", "normalized"] = "pixels",
) -> Tensor:
    """Pair each scale with the first aspect ratio, and each other ratio with the first scale.

    Args:
        image_size: (height, width) in pixels.
        scales: n positive fractions s of the image size.
        aspect_ratios: m positive ratios r of width to height.
        ratio_units: the units of the ratio r. An anchor's width is `height * s * sqrt(r)` for
            "pixels", and `width * s * sqrt(r)` for "normalized" coordinates.

    Returns:
        (n + m - 1, 2) widths and heights in pixels.
    """
    for name, values in (("scales", scales), ("aspect_ratios", aspect_ratios)):
        if not values or min(values) <= 0:
            raise ValueError(f"{name} must contain one or more positive numbers, got {values}.")
    if ratio_units not in ("pixels", "normalized"):
        raise ValueError(f'ratio_units must be "pixels" or "normalized", got {ratio_units!r}.')
    height, width = image_size
    base_width = height if ratio_units == "pixels" else width
    scale_ratio_pairs = [(scale, aspect_ratios[0]) for scale in scales]
    scale_ratio_pairs += [(scales[0], ratio) for ratio in aspect_ratios[1:]]
    anchor_sizes = [
        [base_width * scale * math.sqrt(ratio), height * scale / math.sqrt(ratio)]
        for scale, ratio in scale_ratio_pairs
    ]
    return torch.tensor(anchor_sizes)


def generate_grid_anchors(
    anchor_sizes: Tensor,
    grid_size: Sequence[int],
    stride: float | Sequence[float],
    offset: float = 0.5,
) -> Tensor:
    """Center an anchor of each size on every cell of a grid.

    Args:
        anchor_sizes: (A, 2) widths and heights in pixels.
        grid_size: (num_rows, num_columns).
        stride: the distance between cells in pixels; one value, or (vertical, horizontal).
        offset: the position of the first center, in cells.

    Returns:
        (num_rows * num_columns * A, 4) corners, in row-major order.
    """
    num_rows, num_columns = grid_size
    stride_y, stride_x = stride if isinstance(stride, Sequence) else (stride, stride)
    centers_x = (torch.arange(num_columns).to(anchor_sizes) + offset) * stride_x
    centers_y = (torch.arange(num_rows).to(anchor_sizes) + offset) * stride_y
    base_anchors = torch.cat([-anchor_sizes, anchor_sizes], dim=1) / 2  # (A, 4), centered on 0
    x_coordinate_mask = anchor_sizes.new_tensor([1, 0, 1, 0])
    row_anchors = base_anchors + centers_x[:, None, None] * x_coordinate_mask  # (num_columns, A, 4)
    # Broadcasting over a whole flat row is faster than over a last dimension of size 4.
    y_coordinate_mask = (1 - x_coordinate_mask).expand_as(row_anchors).flatten()
    anchors = torch.addcmul(row_anchors.flatten(), centers_y[:, None], y_coordinate_mask)
    return anchors.view(-1, 4)


def match_anchors(iou: Tensor, iou_threshold: float = 0.5) -> Tensor:
    """Match each anchor to a ground-truth box, given their (A, M) `iou` matrix.

    Greedy bipartite matching pairs the highest IoU and removes its row and column, until every
    box has an anchor. Any other anchor is matched to its highest-IoU box if that IoU is at least
    `iou_threshold`.

    Returns:
        (A,) indices of ground-truth boxes, with -1 for the background.
    """
    validate_iou_threshold(iou_threshold)
    num_anchors, num_boxes = iou.shape
    matched_indices = torch.full((num_anchors,), UNMATCHED_INDEX, device=iou.device)
    if not iou.numel():
        return matched_indices
    is_above_threshold = iou.amax(dim=1) >= iou_threshold
    matched_indices[is_above_threshold] = iou[is_above_threshold].argmax(dim=1)

    box_indices = torch.arange(num_boxes, device=iou.device)  # the boxes without an anchor
    remaining_iou = iou.T.clone()  # (len(box_indices), A)
    min_remaining_boxes = max(0, num_boxes - num_anchors)
    while len(box_indices) > min_remaining_boxes:
        # Greedy matching selects every entry that is the maximum of both its row and its column,
        # so one iteration can take all of them.
        best_anchor_indices = remaining_iou.max(dim=1).indices
        best_row_indices = remaining_iou[:, best_anchor_indices].argmax(dim=0)
        is_mutual_best = best_row_indices == torch.arange(len(box_indices), device=iou.device)
        matched_indices[best_anchor_indices[is_mutual_best]] = box_indices[is_mutual_best]
        remaining_iou[:, best_anchor_indices[is_mutual_best]] = -1  # below any IoU
        remaining_iou = remaining_iou[~is_mutual_best]
        box_indices = box_indices[~is_mutual_best]
    return matched_indices


def assign_targets_to_anchors(
    anchors: Tensor, padded_targets: Tensor, iou_threshold: float = 0.5
) -> tuple[Tensor, Tensor, Tensor]:
    """Compute the regression and classification targets of each anchor, for a batch.

    Args:
        anchors: (A, 4) corners.
        padded_targets: (N, M, 5) rows of (label, x1, y1, x2, y2), with label -1 for padding.
        iou_threshold: the threshold of `match_anchors`, in [0, 1].

    Returns:
        regression_targets: (N, 4 * A) box deltas, 0 for background anchors.
        regression_mask: (N, 4 * A), 1 for positive anchors and 0 for background anchors.
        class_targets: (N, A), 0 for the background and k + 1 for label k.
    """
    if padded_targets.ndim != 3 or padded_targets.shape[2] != 5:
        raise ValueError(
            f"padded_targets must have shape (N, M, 5), got {tuple(padded_targets.shape)}."
        )
    anchors = validate_boxes(anchors, "anchors")
    is_object = padded_targets[..., 0] >= 0
    unpadded_targets = padded_targets[is_object]  # (num_objects, 5), for the whole batch
    labels = unpadded_targets[:, 0].long()
    boxes = validate_boxes(unpadded_targets[:, 1:])
    matched_indices = _match_batch(anchors, boxes, is_object.sum(dim=1).tolist(), iou_threshold)

    image_indices, anchor_indices = torch.where(matched_indices != UNMATCHED_INDEX)
    object_indices = matched_indices[image_indices, anchor_indices]
    box_deltas = encode_boxes(boxes[object_indices], anchors[anchor_indices])
    regression_targets = anchors.new_zeros(*matched_indices.shape, 4)
    regression_mask = torch.zeros_like(regression_targets)
    class_targets = torch.zeros_like(matched_indices)
    regression_targets[image_indices, anchor_indices] = box_deltas.to(regression_targets)
    regression_mask[image_indices, anchor_indices] = 1
    class_targets[image_indices, anchor_indices] = labels[object_indices] + 1
    return regression_targets.flatten(1), regression_mask.flatten(1), class_targets


def pad_targets(boxes: Sequence[Tensor], labels: Sequence[Tensor]) -> Tensor:
    """Stack N images' (M, 4) `boxes` and (M,) `labels` as (N, max M, 5), padded with -1."""
    rows_per_image = [
        torch.cat([image_labels[:, None], image_boxes], dim=1)
        for image_boxes, image_labels in zip(boxes, labels, strict=True)
    ]
    return pad_sequence(rows_per_image, batch_first=True, padding_value=PADDING_LABEL)


def _match_batch(
    anchors: Tensor, boxes: Tensor, boxes_per_image: list[int], iou_threshold: float
) -> Tensor:
    """Match (A, 4) `anchors` in each of N images, as (N, A) indices into the batch's `boxes`."""
    anchor_coordinates = anchors.T.contiguous()  # (4, A)
    matched_indices = anchors.new_empty(len(boxes_per_image), len(anchors), dtype=torch.long)
    box_index_offset = 0
    for image_index, num_boxes in enumerate(boxes_per_image):
        box_coordinates = boxes[box_index_offset : box_index_offset + num_boxes].T  # (4, M)
        iou = broadcast_box_iou(box_coordinates[:, :, None], anchor_coordinates)  # (M, A)
        image_matches = match_anchors(iou.T, iou_threshold)
        matched_indices[image_index] = image_matches + box_index_offset * (
            image_matches != UNMATCHED_INDEX
        )
        box_index_offset += num_boxes
    return matched_indices
