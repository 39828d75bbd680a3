"""YOLO's loss. The module `encoding` describes the layout of outputs and targets."""

import torch.nn.functional as F
from torch import Tensor

from d2lnotes.models.detection.yolo.encoding import (
    BOXES_PER_CELL,
    convert_cell_boxes_to_xyxy,
    split_output,
    split_predictions,
)
from d2lnotes.ops.boxes import broadcast_box_iou

LAMBDA_COORD = 5
LAMBDA_NOOBJ = 0.5


def assign_responsibility(output: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Make the box with the highest IoU responsible for its cell's object.

    Args:
        output: (..., S, S, 5B + C) predictions.
        target: (..., S, S, 5 + C) encoded ground truth.

    Returns:
        An (..., S, S, B) mask, 1 for responsible boxes and 0 for the rest, and every box's IoU.
    """
    predicted_boxes, _, _ = split_predictions(output.detach())
    target_boxes = convert_cell_boxes_to_xyxy(target[..., None, :2], target[..., None, 2:4])
    iou = broadcast_box_iou(predicted_boxes.movedim(-1, 0), target_boxes.movedim(-1, 0))
    is_best_box = F.one_hot(iou.argmax(dim=-1), BOXES_PER_CELL)
    has_object = target[..., 4:5]
    return is_best_box * has_object, iou


def yolo_loss(output: Tensor, target: Tensor) -> dict[str, Tensor]:
    """Compute the five loss terms, summed over each image and averaged over the batch.

    Args:
        output: (N, S, S, 5B + C) predictions.
        target: (N, S, S, 5 + C) encoded ground truth.
    """
    _validate_shapes(output, target)
    centers, sqrt_sizes, confidences, class_probs = split_output(output)
    target_centers, target_sizes = target[..., None, :2], target[..., None, 2:4]
    has_object, target_probs = target[..., 4:5], target[..., 5:]
    obj_mask, iou = assign_responsibility(output, target)  # both (N, S, S, B)
    noobj_mask = 1 - obj_mask

    center_errors = (centers - target_centers).square().sum(dim=-1)
    size_errors = (sqrt_sizes - target_sizes.sqrt()).square().sum(dim=-1)
    losses = {
        "loss_center": LAMBDA_COORD * obj_mask * center_errors,
        "loss_size": LAMBDA_COORD * obj_mask * size_errors,
        "loss_object": obj_mask * (confidences - iou).square(),
        "loss_no_object": LAMBDA_NOOBJ * noobj_mask * confidences.square(),
        "loss_class": has_object * (class_probs - target_probs).square(),
    }
    batch_size = len(output)
    return {name: loss.sum() / batch_size for name, loss in losses.items()}


def _validate_shapes(output: Tensor, target: Tensor) -> None:
    num_classes = target.shape[-1] - 5
    if output.shape != (*target.shape[:3], 5 * BOXES_PER_CELL + num_classes):
        raise ValueError(
            f"output and target must have shapes (N, S, S, {5 * BOXES_PER_CELL} + C) and "
            f"(N, S, S, 5 + C), got {tuple(output.shape)} and {tuple(target.shape)}."
        )
