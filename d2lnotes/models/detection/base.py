"""Torchvision's calling convention for detectors, implemented once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from d2lnotes import ops
from d2lnotes.models.backbones import Backbone, MobileNetBackbone
from d2lnotes.models.detection.transform import resize_image, resize_prediction, resize_target


class Detector(nn.Module, ABC):
    """A `backbone`, and a `head` with every other layer. Subclasses create the head.

    Labels index the class names from 0. In torchvision, label 0 is the background.

    Args:
        num_classes: the number of object classes, without the background.
        backbone: the default is a frozen `MobileNetBackbone`.
        image_size: the side, in pixels, of the square to which every image is resized.
    """

    num_levels = 2  # the number of the backbone's feature maps that the head reads

    def __init__(self, num_classes: int, backbone: Backbone | None, image_size: int) -> None:
        super().__init__()
        if num_classes < 1:
            raise ValueError(f"num_classes must be at least 1, got {num_classes}.")
        self.num_classes = num_classes
        self.backbone = backbone or MobileNetBackbone()
        self.image_size = image_size

    def forward(
        self, images: Sequence[Tensor], targets: Sequence[ops.Target] | None = None
    ) -> dict[str, Tensor] | list[ops.Prediction]:
        """Return a dict of losses in training mode, and predictions in evaluation mode.

        Args:
            images: (3, H, W) images in [0, 1], of any sizes.
            targets: for each image, (M, 4) "boxes" in its pixels and (M,) "labels".

        Returns:
            In evaluation mode, "boxes", "labels" and "scores" for each image, in its pixels.
        """
        batch, resized_targets = self.preprocess(images, targets)
        features = self.backbone(batch, self.num_levels)
        if self.training:
            return self.compute_losses(features, resized_targets)
        with torch.no_grad():
            return self.postprocess(self.detect(features), images)

    @abstractmethod
    def compute_losses(
        self, features: Sequence[Tensor], targets: Sequence[ops.Target]
    ) -> dict[str, Tensor]:
        """Compute scalar losses from the backbone's `features` and the resized `targets`."""

    @abstractmethod
    def detect(self, features: Sequence[Tensor]) -> list[ops.Prediction]:
        """Predict each image's objects from the backbone's `features`, in resized-image pixels."""

    def get_config(self) -> dict[str, Any]:
        """Return the arguments that rebuild this architecture, apart from `backbone`."""
        return {"num_classes": self.num_classes, "image_size": self.image_size}

    def forward_features(self, images: Sequence[Tensor]) -> list[Tensor]:
        """Resize (3, H, W) `images`, and return the backbone's feature maps."""
        return self.backbone(self._resize_images(images), self.num_levels)

    def preprocess(
        self, images: Sequence[Tensor], targets: Sequence[ops.Target] | None
    ) -> tuple[Tensor, list[ops.Target]]:
        """Resize `images` to one (N, 3, S, S) batch and, in training mode, `targets` with them."""
        batch = self._resize_images(images)
        if not self.training:
            return batch, []
        if targets is None or len(targets) != len(images):
            raise ValueError(
                f"In training mode, targets must contain a dict for each of {len(images)} images, "
                f"got {targets and len(targets)}. For predictions, call model.eval() first."
            )
        resized_targets = []
        for image, target in zip(images, targets, strict=True):
            self._validate_target(target)
            resized_targets.append(resize_target(target, image.shape[1:], batch.shape[2:]))
        return batch, resized_targets

    def postprocess(
        self, predictions: Sequence[ops.Prediction], images: Sequence[Tensor]
    ) -> list[ops.Prediction]:
        """Rescale `predictions` from `image_size` to the pixels of the original `images`."""
        square_size = (self.image_size, self.image_size)
        return [
            resize_prediction(prediction, square_size, image.shape[1:])
            for prediction, image in zip(predictions, images, strict=True)
        ]

    def _resize_images(self, images: Sequence[Tensor]) -> Tensor:
        square_size = (self.image_size, self.image_size)
        return torch.stack([resize_image(image, square_size) for image in images])

    def _validate_target(self, target: ops.Target) -> None:
        boxes, labels = target["boxes"], target["labels"]
        if boxes.shape != (len(labels), 4):
            raise ValueError(
                f"boxes must have shape ({len(labels)}, 4), a row for each label, "
                f"got {tuple(boxes.shape)}."
            )
        has_area = (boxes[:, 2:] > boxes[:, :2]).all(dim=1)
        if not has_area.all():
            raise ValueError(
                f"boxes must have x1 < x2 and y1 < y2, got {boxes[~has_area][0].tolist()}. "
                "After a crop, apply transforms.v2.SanitizeBoundingBoxes."
            )
        if ((labels < 0) | (labels >= self.num_classes)).any():
            raise ValueError(
                f"labels must be in [0, {self.num_classes - 1}], got {labels.unique().tolist()}. "
                "Labels start at 0, and there is no background label."
            )
