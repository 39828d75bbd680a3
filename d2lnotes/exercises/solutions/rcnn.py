"""Solutions of chapter 08, the R-CNN family."""

import torch

from d2lnotes import ops


def best_overlap(proposals: torch.Tensor, target_boxes: torch.Tensor) -> float:
    iou = ops.box_iou(proposals, target_boxes)  # (P, M)
    return iou.amax(dim=0).mean().item()


def own_offsets(box_deltas: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    deltas_per_class = box_deltas.unflatten(1, (-1, 4))  # (n, q, 4)
    return deltas_per_class[torch.arange(len(labels)), labels]


def rpn_labels(iou: torch.Tensor) -> torch.Tensor:
    max_iou = iou.amax(dim=1)
    labels = torch.full((len(iou),), -1)
    labels[max_iou < 0.3] = 0
    labels[max_iou > 0.7] = 1
    labels[iou.argmax(dim=0)] = 1  # the best anchor of each ground-truth box
    return labels


def bilinear_sample(feature_map: torch.Tensor, x: float, y: float) -> float:
    height, width = feature_map.shape
    row_weights = (1 - (torch.arange(height) - y).abs()).relu()
    column_weights = (1 - (torch.arange(width) - x).abs()).relu()
    return (row_weights @ feature_map @ column_weights).item()
