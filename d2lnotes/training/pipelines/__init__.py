"""From a dataset on disk to a trained model: what `d2lnotes train` runs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from d2lnotes.datasets import ClassificationDataset, DetectionDataset, SegmentationDataset
from d2lnotes.datasets.base import ImageDataset
from d2lnotes.models.backbones import create_backbone
from d2lnotes.training.device import select_device
from d2lnotes.training.pipelines.classification import train_classifier
from d2lnotes.training.pipelines.detection import train_faster_rcnn, train_mask_rcnn, train_yolo
from d2lnotes.training.pipelines.segmentation import train_fcn

DATASET_CLASSES: dict[str, type[ImageDataset[Any]]] = {
    "classifier": ClassificationDataset,
    "yolo": DetectionDataset,
    "faster-rcnn": DetectionDataset,
    "mask-rcnn": DetectionDataset,
    "fcn": SegmentationDataset,
}
TRAIN_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "classifier": train_classifier,
    "yolo": train_yolo,
    "faster-rcnn": train_faster_rcnn,
    "mask-rcnn": train_mask_rcnn,
    "fcn": train_fcn,
}


def train_model(
    model_name: str,
    dataset: ImageDataset[Any],
    *,
    backbone_name: str = "dinov2",
    seed: int = 0,
    device: str | torch.device = "auto",
    num_steps: int | None = None,
) -> nn.Module:
    """Train the head of a new model on all of `dataset`. The backbone stays frozen.

    Args:
        model_name: a key of `DATASET_CLASSES`, which gives the class that `dataset` must have.
        backbone_name: a key of `BACKBONES`.
        num_steps: optimizer steps. By default, the recipe's number for the size of `dataset`.

    Returns:
        The model on the CPU, in evaluation mode, with the dataset's `class_names`.
    """
    if model_name not in DATASET_CLASSES:
        raise ValueError(
            f"model_name must be one of {', '.join(DATASET_CLASSES)}, got {model_name!r}."
        )
    if not isinstance(dataset, DATASET_CLASSES[model_name]):
        raise TypeError(
            f"For {model_name}, dataset must be a {DATASET_CLASSES[model_name].__name__}, "
            f"got {type(dataset).__name__}."
        )
    if num_steps is not None and num_steps < 1:
        raise ValueError(f"num_steps must be at least 1, got {num_steps}.")
    backbone = create_backbone(backbone_name).to(select_device(device))
    torch.manual_seed(seed)
    model = TRAIN_FUNCTIONS[model_name](dataset, backbone, num_steps)
    model.class_names = list(dataset.class_names)
    return model.cpu().eval()
