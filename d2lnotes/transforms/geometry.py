"""Batched affine transforms: rotation, translation and scaling."""

import torch
import torch.nn.functional as F
from torch import Tensor

from d2lnotes.transforms.parameters import BatchParameter, broadcast_parameter


def affine(
    images: Tensor,
    angle: BatchParameter = 0.0,
    translate_x: BatchParameter = 0.0,
    translate_y: BatchParameter = 0.0,
    scale: BatchParameter = 1.0,
) -> Tensor:
    """Scale and rotate each image about its center, then translate it.

    Args:
        images: float (N, C, H, W).
        angle: the clockwise rotation in degrees, as in torchvision's `affine`.
        translate_x, translate_y: the translation to the right and downward, in pixels.
        scale: a positive factor; above 1 magnifies.

    Returns:
        (N, C, H, W), interpolated bilinearly, with 0 outside the source image.
    """
    batch_size, _, height, width = images.shape
    angle_radians = broadcast_parameter(angle, images).deg2rad()
    translate_x = broadcast_parameter(translate_x, images)
    translate_y = broadcast_parameter(translate_y, images)
    scale = broadcast_parameter(scale, images)

    # grid_sample takes the source position of each output pixel, which is the inverse transform,
    # in coordinates normalized to [-1, 1].
    cos, sin = angle_radians.cos() / scale, angle_radians.sin() / scale
    x_row = torch.stack([cos, sin, -sin * translate_y - cos * translate_x], dim=1)  # (N, 3)
    y_row = torch.stack([-sin, cos, sin * translate_x - cos * translate_y], dim=1)
    inverse_matrices = torch.stack([x_row * 2 / width, y_row * 2 / height], dim=1)  # (N, 2, 3)
    source_positions = inverse_matrices @ _make_pixel_coordinates(height, width).to(images)
    grid = source_positions.view(batch_size, 2, height, width).permute(0, 2, 3, 1)
    return F.grid_sample(images, grid, align_corners=False)


def random_affine(
    images: Tensor,
    degrees: float,
    max_translation: float = 0.0,
    scale_range: tuple[float, float] = (1.0, 1.0),
    generator: torch.Generator | None = None,
) -> Tensor:
    """Apply `affine` with uniformly sampled parameters, independently for each image.

    Args:
        images: float (N, C, H, W).
        degrees: the maximum rotation in either direction.
        max_translation: the maximum translation along each axis, in pixels.
        scale_range: the minimum and maximum scale factor.
        generator: the CPU random number generator; None uses the global one.
    """
    min_scale, max_scale = scale_range
    if not 0 < min_scale <= max_scale:
        raise ValueError(f"scale_range must satisfy 0 < min <= max, got {scale_range}.")
    noise = torch.rand(4, len(images), generator=generator) * 2 - 1  # uniform in [-1, 1)
    x_noise, y_noise, angle_noise, scale_noise = noise
    mean_scale = (min_scale + max_scale) / 2
    return affine(
        images,
        angle=-degrees * angle_noise,
        translate_x=max_translation * x_noise,
        translate_y=max_translation * y_noise,
        scale=mean_scale + (max_scale - mean_scale) * scale_noise,
    )


def _make_pixel_coordinates(height: int, width: int) -> Tensor:
    """Make the centered homogeneous coordinates (x, y, 1), as (3, `height` * `width`)."""
    y_coordinates = torch.arange(height) - (height - 1) / 2
    x_coordinates = torch.arange(width) - (width - 1) / 2
    y, x = torch.meshgrid(y_coordinates, x_coordinates, indexing="ij")
    return torch.stack([x, y, torch.ones_like(x)]).flatten(1)
