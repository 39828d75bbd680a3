"""Batched color transforms, with separate parameters for each image."""

import torch
from torch import Tensor

from d2lnotes.transforms.parameters import BatchParameter, broadcast_parameter

LUMA_WEIGHTS = (0.299, 0.587, 0.114)  # of red, green and blue, from ITU-R BT.601


def adjust_color(
    images: Tensor,
    brightness: BatchParameter = 1.0,
    contrast: BatchParameter = 1.0,
    saturation: BatchParameter = 1.0,
    hue: BatchParameter = 0.0,
) -> Tensor:
    """Adjust the colors of each image with one 3×3 matrix and an offset.

    torchvision clamps to [0, 1] after each adjustment, and this clamps once. torchvision shifts
    the hue in HSV space, and this rotates about the gray axis; they agree at multiples of 1/3.

    Args:
        images: (N, 3, H, W) in [0, 1].
        brightness, contrast, saturation: non-negative factors, where 1 is the identity. A factor
            of 0 gives a black, a uniformly gray and a grayscale image, respectively.
        hue: the rotation, as a fraction of the color wheel.
    """
    if images.ndim != 4 or images.shape[1] != 3:
        raise ValueError(f"images must have shape (N, 3, H, W), got {tuple(images.shape)}.")
    brightness = broadcast_parameter(brightness, images)[:, None, None]
    contrast = broadcast_parameter(contrast, images)[:, None, None]
    saturation = broadcast_parameter(saturation, images)[:, None, None]
    hue_matrices = _make_hue_matrices(broadcast_parameter(hue, images))

    grayscale_matrix = images.new_tensor(LUMA_WEIGHTS).expand(3, 3)
    saturation_matrices = torch.lerp(grayscale_matrix, torch.eye(3).to(images), saturation)
    color_matrices = brightness * contrast * hue_matrices @ saturation_matrices  # (N, 3, 3)
    pixels = images.flatten(2)  # (N, 3, H * W)
    mean_luma = grayscale_matrix @ pixels.mean(dim=2, keepdim=True)
    offsets = brightness * (1 - contrast) * mean_luma
    return torch.baddbmm(offsets, color_matrices, pixels).clamp_(0, 1).view(images.shape)


def color_jitter(
    images: Tensor,
    brightness: float = 0.0,
    contrast: float = 0.0,
    saturation: float = 0.0,
    hue: float = 0.0,
    generator: torch.Generator | None = None,
) -> Tensor:
    """Apply `adjust_color` with uniformly sampled parameters, independently for each image.

    Args:
        images: (N, 3, H, W) in [0, 1].
        brightness, contrast, saturation: the maximum deviation of each factor from 1, in [0, 1].
        hue: the maximum rotation in either direction, in [0, 0.5].
        generator: the CPU random number generator; None uses the global one.
    """
    noise = torch.rand(4, len(images), generator=generator) * 2 - 1  # uniform in [-1, 1)
    return adjust_color(
        images,
        brightness=(1 + brightness * noise[0]).clamp(min=0),
        contrast=(1 + contrast * noise[1]).clamp(min=0),
        saturation=(1 + saturation * noise[2]).clamp(min=0),
        hue=hue * noise[3],
    )


def _make_hue_matrices(hue: Tensor) -> Tensor:
    """Make the (N, 3, 3) rotations about the gray axis by (N,) fractions `hue` of a full circle."""
    channel_indices = torch.arange(3).to(hue)
    # Red, green and blue are one third of the color wheel apart.
    hue_differences = (channel_indices - channel_indices[:, None]) / 3
    angles = 2 * torch.pi * (hue[:, None, None] + hue_differences)
    return (1 + 2 * angles.cos()) / 3
