"""The sliding window of convolution and pooling."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor

type IntPair = int | Sequence[int]  # one value for both axes, or (vertical, horizontal)


def to_pair(value: IntPair, name: str, min_value: int) -> tuple[int, int]:
    """Expand `value` to two integers of at least `min_value`. `name` is for the error message."""
    values = tuple(value) if isinstance(value, Sequence) else (value, value)
    is_valid = all(hasattr(item, "__index__") and item >= min_value for item in values)
    if len(values) != 2 or not is_valid:
        raise ValueError(f"{name} must be one or two integers >= {min_value}, got {value!r}.")
    return values[0], values[1]


def effective_kernel_size(kernel_size: int, dilation: int = 1) -> int:
    """Return the extent in pixels of a kernel of `kernel_size` taps, `dilation` pixels apart."""
    return dilation * (kernel_size - 1) + 1


def compute_output_size(
    input_size: int, kernel_size: int, stride: int = 1, padding: int = 0, dilation: int = 1
) -> int:
    """Count the kernel positions along an axis of `input_size` pixels; 0 if none fits."""
    padded_size = input_size + 2 * padding
    return max(0, (padded_size - effective_kernel_size(kernel_size, dilation)) // stride + 1)


def extract_patches(
    input: Tensor,
    kernel_size: IntPair,
    stride: IntPair = 1,
    padding: IntPair = 0,
    dilation: IntPair = 1,
    pad_value: float = 0,
) -> Tensor:
    """Extract the patch under the kernel at each output position, as a view of the padded input.

    Args:
        input: (..., H, W).
        kernel_size, stride, padding, dilation: in pixels, as in `F.unfold`.
        pad_value: the value of the padding pixels.

    Returns:
        (..., H_out, W_out, kernel_height, kernel_width).
    """
    kernel_height, kernel_width = to_pair(kernel_size, "kernel_size", 1)
    stride_y, stride_x = to_pair(stride, "stride", 1)
    padding_y, padding_x = to_pair(padding, "padding", 0)
    dilation_y, dilation_x = to_pair(dilation, "dilation", 1)
    padded_input = input
    if padding_y or padding_x:
        padded_input = F.pad(input, (padding_x, padding_x, padding_y, padding_y), value=pad_value)
    window_height = effective_kernel_size(kernel_height, dilation_y)
    window_width = effective_kernel_size(kernel_width, dilation_x)
    if window_height > padded_input.shape[-2] or window_width > padded_input.shape[-1]:
        raise ValueError(
            f"kernel_size {(kernel_height, kernel_width)}, with effective size "
            f"{(window_height, window_width)}, must fit the input of shape {tuple(input.shape)} "
            f"with padding {(padding_y, padding_x)}. Increase padding or reduce kernel_size."
        )
    rows = padded_input.unfold(-2, window_height, stride_y)  # (..., H_out, W, window_height)
    windows = rows.unfold(-2, window_width, stride_x)  # (..., H_out, W_out, height, width)
    return windows[..., ::dilation_y, ::dilation_x]
