"""Non-maximum suppression (NMS), which removes duplicate detections of an object."""

import torch
from torch import Tensor

from d2lnotes.ops.boxes import (
    broadcast_box_iou,
    decode_boxes,
    validate_boxes,
    validate_iou_threshold,
)
from d2lnotes.ops.structures import Prediction

BLOCK_SIZE = 128  # boxes per iteration, so that their IoUs with the others fit in the CPU cache


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Suppress each box whose IoU with a higher-scoring kept box exceeds `iou_threshold`.

    Args:
        boxes: (N, 4) corners.
        scores: (N,).
        iou_threshold: in [0, 1].

    Returns:
        The int64 indices of the kept boxes, by decreasing score, with ties in input order.
    """
    return batched_nms(boxes, scores, None, iou_threshold)


def batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor | None, iou_threshold: float) -> Tensor:
    """Apply `nms` separately to each class of the (N,) class indices `idxs`; None is one class."""
    coordinates = validate_boxes(boxes).T  # (4, N)
    validate_iou_threshold(iou_threshold)
    _validate_scores(scores, idxs, num_boxes=len(boxes))

    def compute_iou(row_indices: Tensor, column_indices: Tensor) -> Tensor:
        """Compute the IoU of boxes `row_indices` and `column_indices`; 0 across classes."""
        row_coordinates = coordinates[:, row_indices, None]
        column_coordinates = coordinates.index_select(1, column_indices)
        iou = broadcast_box_iou(row_coordinates, column_coordinates)
        if idxs is not None:
            iou *= idxs[row_indices, None] == idxs[column_indices]
        return iou

    remaining_indices = scores.argsort(descending=True, stable=True)
    kept_blocks = [remaining_indices.new_empty(0)]
    while len(remaining_indices):
        block_indices, remaining_indices = (
            remaining_indices[:BLOCK_SIZE],
            remaining_indices[BLOCK_SIZE:],
        )
        kept_indices = block_indices[
            _compute_keep_mask(compute_iou(block_indices, block_indices) > iou_threshold)
        ]
        kept_blocks.append(kept_indices)
        max_iou = compute_iou(kept_indices, remaining_indices).amax(dim=0)
        remaining_indices = remaining_indices[max_iou <= iou_threshold]
    return torch.cat(kept_blocks)


def postprocess_detections(
    anchors: Tensor,
    box_deltas: Tensor,
    class_probs: Tensor,
    score_threshold: float = 0.01,
    iou_threshold: float = 0.5,
) -> Prediction:
    """Decode one image's outputs, drop the low scores, and apply NMS to each class.

    Args:
        anchors, box_deltas: (A, 4).
        class_probs: (A, 1 + num_classes), with the background in column 0.
        score_threshold: the minimum probability of an anchor's most probable object class.
        iou_threshold: the threshold of NMS, in [0, 1].
    """
    if not 0 <= score_threshold <= 1:
        raise ValueError(f"score_threshold must be in [0, 1], got {score_threshold}.")
    scores, labels = class_probs[:, 1:].max(dim=1)
    is_low_score = scores < score_threshold  # False for NaN, which batched_nms then rejects
    (indices,) = torch.where(~is_low_score)
    boxes = decode_boxes(box_deltas[indices], anchors[indices])
    scores, labels = scores[indices], labels[indices]
    keep = batched_nms(boxes, scores, labels, iou_threshold)
    return {"boxes": boxes[keep], "labels": labels[keep], "scores": scores[keep]}


def _compute_keep_mask(is_overlapping: Tensor) -> Tensor:
    """Compute the (B,) mask of kept boxes from `is_overlapping`, (B, B) and sorted by score.

    A box is kept if no kept box before it overlaps it. This iterates that rule to its fixed point.
    Iteration i makes box i final, and a few iterations usually make all boxes final.
    """
    suppression_matrix = is_overlapping.triu(
        diagonal=1
    ).float()  # box i suppresses box j, if i is kept
    is_kept = suppression_matrix.new_ones(len(suppression_matrix))
    while True:
        num_suppressors = is_kept @ suppression_matrix
        next_is_kept = (num_suppressors == 0).float()
        if torch.equal(next_is_kept, is_kept):
            return is_kept.bool()
        is_kept = next_is_kept


def _validate_scores(scores: Tensor, idxs: Tensor | None, num_boxes: int) -> None:
    """Raise ValueError unless `scores` and `idxs` are (num_boxes,) and `scores` has no NaN."""
    for name, values in (("scores", scores), ("idxs", idxs)):
        if values is not None and values.shape != (num_boxes,):
            raise ValueError(f"{name} must have shape {(num_boxes,)}, got {tuple(values.shape)}.")
    if scores.isnan().any():
        raise ValueError(f"scores must not contain NaN, got {int(scores.isnan().sum())} NaN.")
