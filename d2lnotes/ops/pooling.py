"""Pooling and unpooling, with the leading arguments of `torch.nn.functional`."""

import torch
from torch import Tensor

from d2lnotes.ops.sliding_window import IntPair, extract_patches, to_pair


def max_pool2d(
    input: Tensor,
    kernel_size: IntPair,
    stride: IntPair | None = None,
    padding: IntPair = 0,
    dilation: IntPair = 1,
) -> Tensor:
    """Take the maximum of each window of (N, C, H, W) `input`, separately for each channel.

    `stride` defaults to `kernel_size`. The pad value is the dtype's lowest value. In a tie, the
    first maximum receives the whole gradient.
    """
    _validate_padding(kernel_size, padding)
    stride = kernel_size if stride is None else stride
    pad_value = -torch.inf if input.is_floating_point() else torch.iinfo(input.dtype).min
    patches = extract_patches(input, kernel_size, stride, padding, dilation, pad_value)
    return patches.flatten(-2).max(dim=-1).values  # (N, C, H_out, W_out)


def avg_pool2d(
    input: Tensor, kernel_size: IntPair, stride: IntPair | None = None, padding: IntPair = 0
) -> Tensor:
    """Average each window of float (N, C, H, W) `input`, separately for each channel.

    `stride` defaults to `kernel_size`. The zeros of `padding` are included in the mean.
    """
    _validate_padding(kernel_size, padding)
    stride = kernel_size if stride is None else stride
    patches = extract_patches(input, kernel_size, stride, padding)
    return patches.mean(dim=(-2, -1))  # (N, C, H_out, W_out)


def max_unpool2d(input: Tensor, indices: Tensor, kernel_size: IntPair) -> Tensor:
    """Scatter each maximum to its index in a tensor of zeros.

    The pooling windows must tile the image: no overlap, no padding and no remainder.

    Args:
        input: (N, C, H, W) maxima.
        indices: (N, C, H, W) flat indices into the unpooled image (row * width + column), as
            returned by `F.max_pool2d(..., return_indices=True)`.
        kernel_size: the size (kH, kW) of the pooling window.

    Returns:
        (N, C, H * kH, W * kW).
    """
    if indices.shape != input.shape:
        raise ValueError(
            f"indices must have the input's shape {tuple(input.shape)}, got {tuple(indices.shape)}."
        )
    zero_output = avg_unpool2d(torch.zeros_like(input), kernel_size)
    flat_output = zero_output.flatten(-2).scatter(-1, indices.flatten(-2), input.flatten(-2))
    return flat_output.view_as(zero_output)


def avg_unpool2d(input: Tensor, kernel_size: IntPair) -> Tensor:
    """Repeat each value of (N, C, H, W) `input` over a window of `kernel_size` pixels."""
    kernel_height, kernel_width = to_pair(kernel_size, "kernel_size", 1)
    return input.repeat_interleave(kernel_height, dim=-2).repeat_interleave(kernel_width, dim=-1)


def _validate_padding(kernel_size: IntPair, padding: IntPair) -> None:
    """Raise ValueError if `padding` exceeds half of `kernel_size`, as PyTorch does."""
    kernel_height, kernel_width = to_pair(kernel_size, "kernel_size", 1)
    padding_y, padding_x = to_pair(padding, "padding", 0)
    if padding_y > kernel_height // 2 or padding_x > kernel_width // 2:
        raise ValueError(
            f"padding must be at most half of kernel_size {(kernel_height, kernel_width)}, "
            f"got {(padding_y, padding_x)}."
        )
