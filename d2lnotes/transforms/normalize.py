"""Conversion of pixel values to the ranges that models expect."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

IMAGENET_MEAN = (0.485, 0.456, 0.406)  # red, green, blue
IMAGENET_STD = (0.229, 0.224, 0.225)


def to_float(image: Tensor) -> Tensor:
    """Convert a uint8 `image` or batch to float32 in [0, 1]; return a float one unchanged."""
    if image.is_floating_point():
        return image
    if image.dtype != torch.uint8:
        raise ValueError(f"image must have a uint8 or floating-point dtype, got {image.dtype}.")
    return image.float().div_(255)


class Normalize(nn.Module):
    """Standardize each channel with its `mean` and `std`, by default those of ImageNet."""

    def __init__(
        self, mean: Sequence[float] = IMAGENET_MEAN, std: Sequence[float] = IMAGENET_STD
    ) -> None:
        super().__init__()
        self.mean = mean
        self.std = std

    def forward(self, images: Tensor) -> Tensor:
        """Standardize float (..., C, H, W) `images` in [0, 1]."""
        mean, std = self._get_statistics(images)
        return (images - mean) / std

    def denormalize(self, images: Tensor) -> Tensor:
        """Invert `forward` for (..., C, H, W) `images`, and clamp the result to [0, 1]."""
        mean, std = self._get_statistics(images)
        return (images * std + mean).clamp(0, 1)

    def _get_statistics(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (C, 1, 1) mean and standard deviation in the dtype and device of `images`."""
        if not images.is_floating_point():
            raise ValueError(f"images must be floating-point, got {images.dtype}. Apply to_float.")
        mean = images.new_tensor(self.mean)[:, None, None]
        std = images.new_tensor(self.std)[:, None, None]
        return mean, std
