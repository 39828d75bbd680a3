"""The layout of YOLO's output and target, for an S×S grid, B boxes per cell and C classes.

An output is (..., S, S, 5B + C): B times (x, y, √w, √h, confidence), then C class probabilities.
A target is (..., S, S, 5 + C): x, y, w, h, Pr(object), then a one-hot class. x and y are fractions
of the cell, and w and h are fractions of the image. As in the authors' code, the network predicts
the square roots, because the square root of a negative output would be NaN.
"""

import torch
from torch import Tensor

from d2lnotes import ops

GRID_SIZE = 7  # S
BOXES_PER_CELL = 2  # B


def encode_target(boxes: Tensor, labels: Tensor, image_size: int, num_classes: int) -> Tensor:
    """Encode one image's objects as an (S, S, 5 + C) target, on the CPU.

    Args:
        boxes: (M, 4) corners, in the pixels of a square image of side `image_size`.
        labels: (M,) class indices in [0, num_classes).
    """
    target = torch.zeros(GRID_SIZE, GRID_SIZE, 5 + num_classes)
    normalized_boxes = ops.box_convert(boxes, "xyxy", "cxcywh") / image_size
    areas = normalized_boxes[:, 2] * normalized_boxes[:, 3]
    for index in areas.argsort(stable=True).tolist():  # in a shared cell, the largest comes last
        center_x, center_y, width, height = normalized_boxes[index].tolist()
        row = min(max(int(center_y * GRID_SIZE), 0), GRID_SIZE - 1)
        column = min(max(int(center_x * GRID_SIZE), 0), GRID_SIZE - 1)
        x = center_x * GRID_SIZE - column
        y = center_y * GRID_SIZE - row
        one_hot = [0] * num_classes
        one_hot[int(labels[index])] = 1
        target[row, column] = torch.tensor([x, y, width, height, 1, *one_hot])
    return target


def split_output(output: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Split an (..., 5B + C) `output` into its four parts.

    Returns:
        (..., B, 2) centers, (..., B, 2) square roots of the sizes, (..., B) confidences and
        (..., C) class probabilities.
    """
    num_box_outputs = 5 * BOXES_PER_CELL
    box_outputs = output[..., :num_box_outputs].unflatten(-1, (BOXES_PER_CELL, 5))
    class_probs = output[..., num_box_outputs:]
    return box_outputs[..., :2], box_outputs[..., 2:4], box_outputs[..., 4], class_probs


def split_predictions(output: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Split an (..., S, S, 5B + C) `output` like `split_output`, but with decoded boxes.

    Returns:
        (..., S, S, B, 4) normalized corners, the confidences and the class probabilities.
    """
    centers, sqrt_sizes, confidences, class_probs = split_output(output)
    boxes = convert_cell_boxes_to_xyxy(centers, sqrt_sizes.square())
    return boxes, confidences, class_probs


def convert_cell_boxes_to_xyxy(centers: Tensor, sizes: Tensor) -> Tensor:
    """Convert K boxes per cell to (..., S, S, K, 4) corners, as fractions of the image.

    Args:
        centers: (..., S, S, K, 2) x and y, as fractions of the cell.
        sizes: (..., S, S, K, 2) widths and heights, as fractions of the image.
    """
    grid_size = centers.shape[-3]
    indices = torch.arange(grid_size, device=centers.device)
    columns, rows = torch.meshgrid(indices, indices, indexing="xy")
    cell_origins = torch.stack([columns, rows], dim=-1).unsqueeze(2)  # (S, S, 1, 2)
    normalized_centers = (cell_origins + centers) / grid_size
    return ops.box_convert(torch.cat([normalized_centers, sizes], dim=-1), "cxcywh", "xyxy")
