"""An image classifier: a pretrained backbone and one linear layer."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.transforms.v2.functional import center_crop

from d2lnotes.models.backbones import Backbone, MobileNetBackbone
from d2lnotes.models.detection.transform import resize_image


class Classifier(nn.Module):
    """A `backbone`, frozen by default, and a linear `head` on its embedding of each image.

    Args:
        image_size: the side, in pixels, of the square that the backbone receives.
        crop_fraction: the side of the center crop, as a fraction of the image's shorter side.
    """

    def __init__(
        self,
        num_classes: int,
        *,
        backbone: Backbone | None = None,
        image_size: int = 224,
        crop_fraction: float = 0.875,
    ) -> None:
        super().__init__()
        if num_classes < 2:
            raise ValueError(f"num_classes must be at least 2, got {num_classes}.")
        if not 0 < crop_fraction <= 1:
            raise ValueError(f"crop_fraction must be in (0, 1], got {crop_fraction}.")
        self.num_classes = num_classes
        self.image_size = image_size
        self.crop_fraction = crop_fraction
        self.backbone = backbone or MobileNetBackbone()
        self.head = nn.Linear(self.backbone.embedding_size, num_classes)

    def forward(self, images: Sequence[Tensor] | Tensor) -> Tensor:
        """Map N (3, H, W) `images` in [0, 1], of any sizes, to (N, num_classes) logits."""
        batch = torch.stack([self.preprocess(image) for image in images])
        return self.head(self.backbone.embed_images(batch))

    def preprocess(self, image: Tensor) -> Tensor:
        """Crop the center of a (3, H, W) `image`, and resize it to a square of `image_size`."""
        crop_size = max(1, round(self.crop_fraction * min(image.shape[-2:])))
        cropped_image = center_crop(image, [crop_size, crop_size])
        return resize_image(cropped_image, (self.image_size, self.image_size))

    def get_config(self) -> dict[str, Any]:
        """Return the arguments that rebuild this architecture, apart from `backbone`."""
        return {
            "num_classes": self.num_classes,
            "image_size": self.image_size,
            "crop_fraction": self.crop_fraction,
        }
