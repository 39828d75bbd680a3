"""Solutions for chapter 09."""

import torch
from torch import Tensor


def stamp1d(signal: Tensor, kernel: Tensor, stride: int) -> Tensor:
    """Compute the transposed convolution of a 1-D `signal` with a 1-D `kernel` at `stride`."""
    output = torch.zeros((len(signal) - 1) * stride + len(kernel))
    for index, value in enumerate(signal):
        start = index * stride
        output[start : start + len(kernel)] += value * kernel
    return output


def output_padding_for(input_size: int, kernel_size: int, stride: int, padding: int) -> int:
    """Return the output padding with which a transposed convolution restores `input_size`."""
    # It is the remainder that the floor in the convolution's size formula discards.
    return (input_size + 2 * padding - kernel_size) % stride


def nearest_kernel(num_channels: int, scale_factor: int) -> Tensor:
    """Return the weight for nearest-neighbor upsampling of `num_channels` by `scale_factor`."""
    is_same_channel = torch.eye(num_channels)[:, :, None, None]
    return is_same_channel * torch.ones(scale_factor, scale_factor)


def conv_matrix1d(kernel: Tensor, input_size: int, stride: int) -> Tensor:
    """Return the (outputs, `input_size`) matrix of the convolution with `kernel` at `stride`."""
    window_starts = range(0, input_size - len(kernel) + 1, stride)
    matrix = torch.zeros(len(window_starts), input_size)
    for row, start in enumerate(window_starts):
        matrix[row, start : start + len(kernel)] = kernel
    return matrix
