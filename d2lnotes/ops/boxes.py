"""Bounding boxes: format conversion, intersection over union (IoU) and regression targets."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

BOX_FORMATS = ("xyxy", "xywh", "cxcywh")
BOX_DELTA_WEIGHTS = (10.0, 10.0, 5.0, 5.0)  # scale typical (dx, dy, dw, dh) to about 1
MAX_LOG_SCALE = math.log(1000 / 16)  # torchvision's bbox_xform_clip, so that exp cannot overflow


def box_convert(boxes: Tensor, in_fmt: str, out_fmt: str) -> Tensor:
    """Convert (..., 4) `boxes` from `in_fmt` to `out_fmt`.

    The formats are "xyxy" (two corners), "xywh" (top-left corner and size) and "cxcywh" (center
    and size).
    """
    if in_fmt not in BOX_FORMATS or out_fmt not in BOX_FORMATS:
        raise ValueError(
            f"in_fmt and out_fmt must be in {BOX_FORMATS}, got {in_fmt!r} and {out_fmt!r}."
        )
    boxes = _upcast_boxes(boxes)
    size = boxes[..., 2:] - boxes[..., :2] if in_fmt == "xyxy" else boxes[..., 2:]
    top_left = boxes[..., :2] - size / 2 if in_fmt == "cxcywh" else boxes[..., :2]
    if out_fmt == "xyxy":
        return torch.cat([top_left, top_left + size], dim=-1)
    if out_fmt == "xywh":
        return torch.cat([top_left, size], dim=-1)
    return torch.cat([top_left + size / 2, size], dim=-1)


def box_iou(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """Compute the (N, M) IoU of (N, 4) `boxes1` and (M, 4) `boxes2`; 0 for a zero-area box."""
    # Each coordinate becomes a contiguous row, which the vectorized CPU kernels need.
    coordinates1 = validate_boxes(boxes1, "boxes1").T.contiguous()  # (4, N)
    coordinates2 = validate_boxes(boxes2, "boxes2").T.contiguous()  # (4, M)
    return broadcast_box_iou(coordinates1[:, :, None], coordinates2)


def broadcast_box_iou(coordinates1: Tensor, coordinates2: Tensor) -> Tensor:
    """Compute the IoU of `coordinates1` and `coordinates2`.

    Both are broadcastable (4, ...) tensors whose rows are x1, y1, x2 and y2.
    """
    intersection = compute_intersection_area(coordinates1, coordinates2)
    union = compute_box_area(coordinates1) + compute_box_area(coordinates2)
    # In place, because allocating an (N, M) tensor takes longer than the arithmetic.
    union.sub_(intersection).clamp_(min=torch.finfo(union.dtype).tiny)
    return intersection.div_(union)


def compute_box_area(coordinates: Tensor) -> Tensor:
    """Compute the areas of (4, ...) `coordinates` whose rows are x1, y1, x2 and y2."""
    x1, y1, x2, y2 = coordinates.unbind()
    return (x2 - x1) * (y2 - y1)


def compute_intersection_area(coordinates1: Tensor, coordinates2: Tensor) -> Tensor:
    """Compute the intersection areas of `coordinates1` and `coordinates2`, each (4, ...)."""
    left1, top1, right1, bottom1 = coordinates1.unbind()
    left2, top2, right2, bottom2 = coordinates2.unbind()
    # In place, because allocating an (N, M) tensor takes longer than the arithmetic.
    width = torch.minimum(right1, right2).sub_(torch.maximum(left1, left2)).clamp_(min=0)
    height = torch.minimum(bottom1, bottom2).sub_(torch.maximum(top1, top2)).clamp_(min=0)
    return width.mul_(height)


def encode_boxes(boxes: Tensor, anchors: Tensor) -> Tensor:
    """Compute the (..., 4) deltas (dx, dy, dw, dh) that transform `anchors` into `boxes`.

    Both are (..., 4) corners. The deltas are multiplied by `BOX_DELTA_WEIGHTS`.
    """
    box_centers, box_sizes = box_convert(boxes, "xyxy", "cxcywh").split(2, dim=-1)
    anchor_centers, anchor_sizes = box_convert(anchors, "xyxy", "cxcywh").split(2, dim=-1)
    for name, sizes in (("boxes", box_sizes), ("anchors", anchor_sizes)):
        if not (sizes > 0).all():
            raise ValueError(
                f"{name} must have positive width and height, got {sizes.min().item()}."
            )
    center_offsets = (box_centers - anchor_centers) / anchor_sizes
    log_scales = (box_sizes / anchor_sizes).log()
    box_deltas = torch.cat([center_offsets, log_scales], dim=-1)
    return box_deltas * box_deltas.new_tensor(BOX_DELTA_WEIGHTS)


def decode_boxes(box_deltas: Tensor, anchors: Tensor) -> Tensor:
    """Apply (..., 4) `box_deltas` to (..., 4) `anchors`, and return the corners of the boxes.

    This inverts `encode_boxes`, except that the log scales are clamped to `MAX_LOG_SCALE`.
    """
    anchor_centers, anchor_sizes = box_convert(anchors, "xyxy", "cxcywh").split(2, dim=-1)
    delta_weights = anchor_sizes.new_tensor(BOX_DELTA_WEIGHTS)
    center_offsets, log_scales = (_upcast_boxes(box_deltas) / delta_weights).split(2, dim=-1)
    box_centers = anchor_centers + center_offsets * anchor_sizes
    box_sizes = anchor_sizes * log_scales.clamp(max=MAX_LOG_SCALE).exp()
    return box_convert(torch.cat([box_centers, box_sizes], dim=-1), "cxcywh", "xyxy")


def clip_boxes_to_image(boxes: Tensor, size: Sequence[int]) -> Tensor:
    """Clip (..., 4) `boxes` to an image whose `size` is (height, width)."""
    height, width = size
    return boxes.clamp(min=0).minimum(boxes.new_tensor([width, height, width, height]))


def validate_boxes(boxes: Tensor, name: str = "boxes") -> Tensor:
    """Return (N, 4) `boxes` as floats; raise ValueError for an inverted or non-finite box.

    `name` is the parameter that the error message names.
    """
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise ValueError(f"{name} must have shape (N, 4), got {tuple(boxes.shape)}.")
    boxes = _upcast_boxes(boxes)
    sizes = boxes[:, 2:] - boxes[:, :2]
    if len(boxes) and not (sizes.min() >= 0 and sizes.max() < math.inf):  # NaN fails both
        is_valid = ((sizes >= 0) & sizes.isfinite()).all(dim=1)
        invalid_box = boxes[~is_valid][0].tolist()
        raise ValueError(f"{name} must be finite, with x1 <= x2 and y1 <= y2, got {invalid_box}.")
    return boxes


def validate_iou_threshold(iou_threshold: float) -> None:
    """Raise ValueError unless `iou_threshold` is in [0, 1]."""
    if not 0 <= iou_threshold <= 1:
        raise ValueError(f"iou_threshold must be in [0, 1], got {iou_threshold}.")


def _upcast_boxes(boxes: Tensor) -> Tensor:
    """Cast (..., 4) `boxes` to float32 or wider: uint8 wraps, and float16 overflows at 256²."""
    if boxes.shape[-1:] != (4,):
        raise ValueError(f"boxes must have shape (..., 4), got {tuple(boxes.shape)}.")
    return boxes if boxes.dtype == torch.float64 else boxes.float()
