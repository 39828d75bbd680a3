"""Solutions for chapter 06."""

import torch
from torch import Tensor

from d2lnotes import ops


def locate_anchor(index: int, num_columns: int, anchors_per_cell: int) -> tuple[int, int, int]:
    """Return the (row, column, shape index) of the anchor at `index`, in row-major order."""
    cell_index, shape_index = divmod(index, anchors_per_cell)
    row, column = divmod(cell_index, num_columns)
    return row, column, shape_index


def generalised_iou(box1: Tensor, box2: Tensor) -> float:
    """Compute the generalized IoU, in [-1, 1], of the (4,) corner boxes `box1` and `box2`."""
    intersection_size = torch.minimum(box1[2:], box2[2:]) - torch.maximum(box1[:2], box2[:2])
    intersection = intersection_size.clamp(min=0).prod()
    union = (box1[2:] - box1[:2]).prod() + (box2[2:] - box2[:2]).prod() - intersection
    enclosing_size = torch.maximum(box1[2:], box2[2:]) - torch.minimum(box1[:2], box2[:2])
    enclosing_area = enclosing_size.prod()
    return float(intersection / union - (enclosing_area - union) / enclosing_area)


def soft_nms(boxes: Tensor, scores: Tensor) -> Tensor:
    """Return the (N,) `scores` of (N, 4) `boxes` after Soft-NMS's linear decay."""
    iou = ops.box_iou(boxes, boxes)
    scores = scores.clone()
    candidates = list(range(len(boxes)))
    while candidates:
        best_index = candidates.pop(int(scores[candidates].argmax()))
        scores[candidates] *= 1 - iou[best_index, candidates]
    return scores


def eleven_point_ap(precision: Tensor, recall: Tensor) -> float:
    """Compute Pascal VOC 2007's AP from the (N,) `precision` and `recall` of a curve."""
    recall_levels = torch.arange(11) / 10
    reaches_level = recall >= recall_levels[:, None]  # (11, N)
    interpolated_precision = (precision * reaches_level).amax(dim=1)
    return float(interpolated_precision.mean())
