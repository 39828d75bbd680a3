"""The sample type that is common to all detection formats."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from pycocotools import mask as coco_mask
from torch import Tensor

from d2lnotes.datasets.formats.annotations import ImageAnnotation, Size, report_errors
from d2lnotes.datasets.images import MAX_PIXELS, ORIENTATION_TRANSPOSES
from d2lnotes.ops import Target


@dataclass(eq=False)
class DetectionSample:
    """An image file and the ground truth of its M objects."""

    path: Path
    size: Size  # of the upright image
    boxes: Tensor  # (M, 4) pixel (x1, y1, x2, y2) in the upright image
    labels: Tensor  # (M,) indices into `classes`, which has no background class
    difficult: Tensor  # (M,) bool: not scored, because it is difficult (VOC) or a crowd (COCO)
    iscrowd: Tensor  # (M,) bool
    classes: list[str]
    split: str | None  # "train", "val" or "test", if the dataset declares one
    # The polygons or RLEs, which are decoded on demand; None unless every object has one.
    mask_annotation: ImageAnnotation | None = field(default=None, repr=False)

    @property
    def masks(self) -> Tensor | None:
        """Return bool (M, H, W) masks, or None unless every object of the dataset has one."""
        return _decode_masks(self.mask_annotation, self.size) if self.mask_annotation else None

    def build_target(self, size: Size, with_masks: bool, with_crowds: bool) -> Target:
        """Build the target for this image resized to `size`, which is (width, height).

        Args:
            size: the size that the boxes and masks refer to.
            with_masks: whether to include "masks", if the dataset has them.
            with_crowds: whether to keep crowd regions, which are for scoring and not for training.
        """
        boxes = self.boxes
        if size != self.size:
            boxes = boxes / torch.tensor(self.size).repeat(2) * torch.tensor(size).repeat(2)
        target = {
            "boxes": boxes,
            "labels": self.labels,
            "difficult": self.difficult & ~self.iscrowd,
            "iscrowd": self.iscrowd,
        }
        if with_masks and self.mask_annotation:
            target["masks"] = _decode_masks(self.mask_annotation, size)
        is_kept = ~self.iscrowd | with_crowds
        return {key: values[is_kept] for key, values in target.items()}


class DetectionSamples(list[DetectionSample]):
    """A list of samples, with their class names as `classes`."""

    def __init__(self, samples: Iterable[DetectionSample], classes: list[str]) -> None:
        super().__init__(samples)
        self.classes = classes


def is_transposed(orientation: int) -> bool:
    """Return whether the EXIF `orientation` (1 to 8) swaps width and height."""
    return orientation > 4


def orient_size(size: Size, orientation: int) -> Size:
    """Swap the width and height of `size` if the EXIF `orientation` transposes the image."""
    width, height = size
    return (height, width) if is_transposed(orientation) else (width, height)


def _decode_masks(annotation: ImageAnnotation, size: Size) -> Tensor:
    """Return the bool (M, H, W) masks of `annotation`, upright and resized to `size` (W, H)."""
    masks = np.empty((len(annotation.objects), size[1], size[0]), dtype=bool)
    stored_size = orient_size(size, annotation.orientation)
    for index, item in enumerate(annotation.objects):
        with report_errors(f"{annotation.label_path} has an invalid segmentation"):
            rle = _convert_to_rle(item.segmentation, annotation.frame_size, stored_size)
            image = Image.fromarray(coco_mask.decode(rle))
        image = image.resize(stored_size, Image.Resampling.NEAREST)
        if annotation.orientation in ORIENTATION_TRANSPOSES:
            image = image.transpose(ORIENTATION_TRANSPOSES[annotation.orientation])
        masks[index] = np.asarray(image) > 0
    return torch.from_numpy(masks)


def _convert_to_rle(segmentation: Any, frame_size: Size, mask_size: Size) -> Any:
    """Validate `segmentation`, rasterizing polygons in `frame_size` to an RLE of `mask_size`."""
    if isinstance(segmentation, list):
        polygons = []
        for polygon in segmentation:
            vertices = np.array(polygon, dtype=float).reshape(-1, 2) / frame_size
            vertices = np.nan_to_num(vertices).clip(-1, 2)  # bounds the rasterizer's memory
            polygons.append((vertices * mask_size).ravel().tolist())
        return coco_mask.merge(coco_mask.frPyObjects(polygons, mask_size[1], mask_size[0]))
    height, width = segmentation["size"]
    is_uncompressed = isinstance(segmentation["counts"], list)
    has_wrong_length = is_uncompressed and sum(segmentation["counts"]) != height * width
    if has_wrong_length or not 0 < int(height) * int(width) <= MAX_PIXELS:
        raise ValueError(f"its run lengths do not cover {width}×{height} pixels")
    return coco_mask.frPyObjects(segmentation, height, width) if is_uncompressed else segmentation
