"""Solutions for chapter 07."""

from torch import Tensor


def output_length(grid_size: int, boxes_per_cell: int, num_classes: int) -> int:
    """Count YOLOv1's outputs for `grid_size`² cells, `boxes_per_cell` and `num_classes`."""
    return grid_size * grid_size * (5 * boxes_per_cell + num_classes)


def cell_of(box: Tensor, image_width: int, image_height: int, grid_size: int) -> tuple[int, int]:
    """Return the (row, column) of the cell that holds the center of a (4,) corner `box`."""
    center_x, center_y = ((box[:2] + box[2:]) / 2).tolist()
    row = min(int(center_y / image_height * grid_size), grid_size - 1)
    column = min(int(center_x / image_width * grid_size), grid_size - 1)
    return row, column


def mirror_target(target: Tensor) -> Tensor:
    """Return the (S, S, 5 + C) `target` of the horizontally flipped image."""
    flipped_target = target.flip(1)  # reverses the columns
    has_object = flipped_target[..., 4]
    flipped_target[..., 0] = (1 - flipped_target[..., 0]) * has_object
    return flipped_target


def confidence_loss(confidences: Tensor, obj_mask: Tensor, lambda_noobj: float) -> float:
    """Sum the squared errors of (S, S, B) `confidences`, whose target is `obj_mask`."""
    obj_loss = (obj_mask * (1 - confidences) ** 2).sum()
    noobj_loss = ((1 - obj_mask) * confidences**2).sum()
    return float(obj_loss + lambda_noobj * noobj_loss)
