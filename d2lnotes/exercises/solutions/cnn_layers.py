"""Solutions for chapter 01."""

import torch
from torch import Tensor

from d2lnotes import ops


def same_padding(kernel_size: int, dilation: int) -> int:
    """Compute the padding that preserves the size, for stride 1 and an odd `kernel_size`."""
    # Each side of the center has (kernel_size - 1) / 2 weights, `dilation` pixels apart.
    return dilation * (kernel_size - 1) // 2


def conv1d(signal: Tensor, kernel: Tensor, stride: int) -> Tensor:
    """Cross-correlate a 1-D `signal` with a 1-D `kernel`, at `stride` and without padding."""
    kernel_size = len(kernel)
    starts = range(0, len(signal) - kernel_size + 1, stride)
    return torch.stack([(signal[start : start + kernel_size] * kernel).sum() for start in starts])


def min_pool(image: Tensor, kernel_size: int) -> Tensor:
    """Compute the minimum of each `kernel_size` window of an (H, W) `image`."""
    # min(x) = -max(-x)
    return -ops.max_pool2d(-image, kernel_size)


def separable_parameters(in_channels: int, out_channels: int, kernel_size: int) -> int:
    """Count the weights and biases of a depthwise separable convolution."""
    num_depthwise_parameters = in_channels * kernel_size**2 + in_channels
    num_pointwise_parameters = in_channels * out_channels + out_channels
    return num_depthwise_parameters + num_pointwise_parameters


def fold_batch_norm(
    weight: Tensor,
    bias: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    gamma: Tensor,
    beta: Tensor,
) -> tuple[Tensor, Tensor]:
    """Merge a batch norm into the `weight` and `bias` of the convolution before it."""
    # gamma * (w * x + b - mean) / std + beta = (scale * w) * x + scale * (b - mean) + beta
    scale = gamma / (running_var + 1e-5).sqrt()  # (out_channels,)
    folded_weight = weight * scale[:, None, None, None]
    folded_bias = scale * (bias - running_mean) + beta
    return folded_weight, folded_bias
