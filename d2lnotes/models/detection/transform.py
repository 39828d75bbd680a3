"""Resizing a detector's inputs to its input size, and its predictions to the original sizes."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor

from d2lnotes import ops
from d2lnotes.transforms import to_float

TRAINING_TARGET_KEYS = {"boxes", "labels", "masks"}


def resize_image(image: Tensor, size: Sequence[int]) -> Tensor:
    """Resize a (3, H, W) `image`, uint8 or in [0, 1], to floats of (height, width) `size`."""
    if image.ndim != 3 or len(image) != 3:
        raise ValueError(f"images must be a list of (3, H, W) tensors, got {tuple(image.shape)}.")
    image = to_float(image.as_subclass(Tensor))
    if image.shape[1:] == tuple(size):
        return image
    return F.interpolate(image[None], size, mode="bilinear", antialias=True)[0]


def resize_boxes(boxes: Tensor, original_size: Sequence[int], new_size: Sequence[int]) -> Tensor:
    """Scale (M, 4) `boxes` from an image of (height, width) `original_size` to `new_size`."""
    scale_y = new_size[0] / original_size[0]
    scale_x = new_size[1] / original_size[1]
    boxes = boxes.as_subclass(Tensor).float()
    return boxes * boxes.new_tensor([scale_x, scale_y, scale_x, scale_y])


def resize_target(
    target: ops.Target, original_size: Sequence[int], new_size: Sequence[int]
) -> ops.Target:
    """Resize the boxes and any masks of `target` to `new_size`. Crowd regions are excluded."""
    if "iscrowd" in target:
        is_object = target["iscrowd"] == 0
        target = {key: target[key][is_object] for key in target.keys() & TRAINING_TARGET_KEYS}
    boxes = resize_boxes(target["boxes"], original_size, new_size)
    resized_target = {"boxes": boxes, "labels": target["labels"]}
    if "masks" in target:
        masks = target["masks"].as_subclass(Tensor).byte()[:, None]  # (M, 1, H, W)
        resized_target["masks"] = F.interpolate(masks, new_size, mode="nearest-exact")[:, 0].bool()
    return resized_target


def resize_prediction(
    prediction: ops.Prediction, original_size: Sequence[int], new_size: Sequence[int]
) -> ops.Prediction:
    """Scale the boxes of `prediction` to `new_size`, and paste any (M, 1, h, w) masks into them."""
    boxes = resize_boxes(prediction["boxes"], original_size, new_size)
    boxes = ops.clip_boxes_to_image(boxes, tuple(new_size))
    resized_prediction = prediction | {"boxes": boxes}
    if "masks" in prediction:
        resized_prediction["masks"] = ops.paste_masks_in_image(prediction["masks"], boxes, new_size)
    return resized_prediction
