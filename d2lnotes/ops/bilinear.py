"""Bilinear interpolation as the weight of a transposed convolution."""

import torch
from torch import Tensor


def make_bilinear_kernel(
    num_channels: int, scale_factor: int, kernel_size: int | None = None
) -> Tensor:
    """Make the weight with which a transposed convolution interpolates (Long et al., 2015).

    Use it with stride `scale_factor` and padding `scale_factor // 2`. Except at the border, the
    output equals that of `F.interpolate(..., mode="bilinear")`.

    Args:
        num_channels: C. Each output channel depends on one input channel.
        scale_factor: the upsampling factor s, at least 1.
        kernel_size: K; by default 2s, or 2s - 1 for odd s. With K = 2s - 1 and padding s - 1,
            input pixel i is copied to output pixel s * i.

    Returns:
        (C, C, K, K).
    """
    if scale_factor < 1:
        raise ValueError(f"scale_factor must be at least 1, got {scale_factor}.")
    kernel_size = kernel_size or 2 * scale_factor - scale_factor % 2
    center = (kernel_size - 1) / 2
    distances = (torch.arange(kernel_size) - center).abs()  # in output pixels
    linear_kernel = (1 - distances / scale_factor).relu()  # (K,)
    bilinear_kernel = torch.outer(linear_kernel, linear_kernel)  # (K, K)
    return torch.eye(num_channels)[:, :, None, None] * bilinear_kernel
