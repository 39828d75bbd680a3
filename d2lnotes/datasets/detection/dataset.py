"""The `Dataset` class for object detection."""

from functools import cached_property
from pathlib import Path
from typing import Any

from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms import v2

from d2lnotes.datasets.base import DatasetIndex, ImageDataset
from d2lnotes.datasets.detection.sample import DetectionSample
from d2lnotes.datasets.detection.scanning import scan_detection
from d2lnotes.datasets.images import read_image
from d2lnotes.ops import Target

FLAG_KEYS = ("difficult", "iscrowd")


class DetectionDataset(ImageDataset[DetectionSample]):
    """Images with boxes, in Pascal VOC, YOLO, COCO, LabelMe, CSV or Penn-Fudan format.

    An item is a (3, H, W) image in [0, 1] and a target with "boxes" (M, 4) in pixel (x1, y1, x2,
    y2) and "labels" (M,). The target also has bool "difficult" (M,), "iscrowd" (M,) and "masks"
    (M, H, W), each if the dataset has any. Only the "val" and "test" splits include crowd regions.
    The arguments are those of `ImageDataset`. Give `DataLoader` `collate_fn=collate_detection`.
    """

    def scan_directory(self, root: Path, encoding: str) -> DatasetIndex[DetectionSample]:
        """Index the samples, classes and splits below `root`, decoding labels with `encoding`."""
        return scan_detection(root, encoding)

    def load_sample(self, sample: DetectionSample) -> tuple[Tensor, Target]:
        """Decode `sample` as tv_tensors, which `transforms.v2` transforms together."""
        image = tv_tensors.Image(read_image(sample.path))
        height, width = image.shape[1:]  # smaller than sample.size for a huge image
        with_crowds = self.split in ("val", "test")
        target = sample.build_target((width, height), with_masks=True, with_crowds=with_crowds)
        target["boxes"] = tv_tensors.BoundingBoxes(
            target["boxes"], format="XYXY", canvas_size=(height, width)
        )
        if "masks" in target:
            target["masks"] = tv_tensors.Mask(target["masks"])
        for key in self._unused_flag_keys:
            del target[key]
        return image, target

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        image, target = self.load_sample(self.samples[index])
        if self.transforms is None:
            return image, target
        image, target = _add_flags_to_sanitizers(self.transforms)(image, target)
        _validate_flag_lengths(target)
        return image, target

    @cached_property
    def _unused_flag_keys(self) -> list[str]:
        """List the `FLAG_KEYS` that are false for every object of the dataset."""
        samples = self.index.samples
        is_used_by_key = {
            "difficult": any((sample.difficult & ~sample.iscrowd).any() for sample in samples),
            "iscrowd": any(sample.iscrowd.any() for sample in samples),
        }
        return [key for key in FLAG_KEYS if not is_used_by_key[key]]


def _add_flags_to_sanitizers(transform: Any) -> Any:
    """Return `transform` with each `SanitizeBoundingBoxes` set to filter `FLAG_KEYS` too.

    By default it removes a box's label and mask, but would leave its flags in the target.
    """
    if type(transform) is v2.Compose:
        return v2.Compose(
            [_add_flags_to_sanitizers(child_transform) for child_transform in transform.transforms]
        )
    if type(transform) is v2.SanitizeBoundingBoxes and transform.labels_getter == "default":
        return v2.SanitizeBoundingBoxes(
            transform.min_size, transform.min_area, labels_getter=_get_labels_and_flags
        )
    return transform


def _get_labels_and_flags(sample: tuple[Any, Target]) -> list[Tensor]:
    _, target = sample
    return [target[key] for key in ("labels", *FLAG_KEYS) if key in target]


def _validate_flag_lengths(target: Any) -> None:
    """Raise ValueError if a transform removed boxes from `target` without their flags."""
    if not isinstance(target, dict) or "boxes" not in target:
        return
    for key in FLAG_KEYS:
        if key in target and len(target[key]) != len(target["boxes"]):
            raise ValueError(
                f"transforms left {len(target['boxes'])} boxes but {len(target[key])} values in "
                f"target[{key!r}]: remove the same rows from both, as with labels_getter."
            )
