"""Convolution and transposed convolution, with the arguments of `torch.nn.functional`."""

import torch.nn.functional as F
from torch import Tensor

from d2lnotes.ops.sliding_window import IntPair, effective_kernel_size, extract_patches, to_pair


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntPair = 1,
    padding: IntPair | str = 0,
    dilation: IntPair = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate `input` with each filter, as one matrix product (im2col).

    Args:
        input: (N, C_in, H, W), or (C_in, H, W) for one image.
        weight: (C_out, C_in / groups, kH, kW), one kernel per filter and input channel.
        bias: (C_out,).
        stride, dilation: in pixels.
        padding: the number of zeros on each side; "valid" for none, "same" to keep the size.
        groups: the number of independent convolutions into which the channels are split.

    Returns:
        (N, C_out, H_out, W_out), with the sizes given by `compute_output_size`.
    """
    _validate_shapes(input, weight, bias, groups, is_transposed=False)
    if isinstance(padding, str):
        input = _apply_padding_mode(input, weight, padding, stride, dilation)
        padding = 0
    patches = extract_patches(input, weight.shape[2:], stride, padding, dilation)
    batch_shape = input.shape[:-3]  # (N,), or () for one image
    output_height, output_width = patches.shape[-4:-2]

    filters = weight.flatten(1).unflatten(0, (groups, -1))  # one row per filter
    patch_size = filters.shape[-1]
    columns = patches.movedim((-2, -1), (-4, -3))  # (N, C_in, kH, kW, H_out, W_out)
    columns = columns.reshape(*batch_shape, groups, patch_size, output_height * output_width)
    output = (filters @ columns).reshape(*batch_shape, len(weight), output_height, output_width)
    return output if bias is None else output + bias[:, None, None]


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntPair = 1,
    padding: IntPair = 0,
    output_padding: IntPair = 0,
    groups: int = 1,
    dilation: IntPair = 1,
) -> Tensor:
    """Upsample `input`: insert zeros, pad, flip the kernel, convolve (Dumoulin and Visin, 2016).

    Args:
        input: (N, C_in, H, W), or (C_in, H, W) for one image.
        weight: (C_in, C_out / groups, kH, kW). Input channels come first, unlike in `conv2d`.
        bias: (C_out,).
        stride, padding, groups, dilation: those of the convolution that is transposed.
        output_padding: the number of extra rows at the bottom and columns on the right.

    Returns:
        (N, C_out, H_out, W_out), with
        H_out = (H - 1) * stride - 2 * padding + effective_kernel_size + output_padding.
    """
    _validate_shapes(input, weight, bias, groups, is_transposed=True)
    dilated = insert_zeros(input, stride)
    margins = _compute_margins(dilated, weight, stride, padding, output_padding, dilation)
    padded = F.pad(dilated, margins)  # a negative margin crops
    flipped = weight.flip(-2, -1)
    filters = flipped.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)  # C_out first
    return conv2d(padded, filters, bias, dilation=dilation, groups=groups)


def insert_zeros(input: Tensor, stride: IntPair) -> Tensor:
    """Insert `stride` - 1 zeros between the rows and between the columns of (..., H, W) `input`."""
    stride_y, stride_x = to_pair(stride, "stride", 1)
    output_height = (input.shape[-2] - 1) * stride_y + 1
    output_width = (input.shape[-1] - 1) * stride_x + 1
    output = input.new_zeros(*input.shape[:-2], output_height, output_width)
    output[..., ::stride_y, ::stride_x] = input
    return output


def _compute_margins(
    dilated_input: Tensor,
    weight: Tensor,
    stride: IntPair,
    padding: IntPair,
    output_padding: IntPair,
    dilation: IntPair,
) -> list[int]:
    """Compute the (left, right, top, bottom) padding of `dilated_input` for kernel `weight`."""
    strides = to_pair(stride, "stride", 1)
    dilations = to_pair(dilation, "dilation", 1)
    paddings = to_pair(padding, "padding", 0)
    output_paddings = to_pair(output_padding, "output_padding", 0)
    margins = []
    for axis in (-1, -2):  # F.pad takes the last axis first
        if output_paddings[axis] >= max(strides[axis], dilations[axis]):
            raise ValueError(
                f"output_padding must be less than stride {strides} or dilation {dilations}, "
                f"got {output_paddings}."
            )
        kernel_extent = effective_kernel_size(weight.shape[axis], dilations[axis])
        leading_margin = kernel_extent - 1 - paddings[axis]
        trailing_margin = leading_margin + output_paddings[axis]
        if leading_margin + dilated_input.shape[axis] + trailing_margin < kernel_extent:
            raise ValueError(
                f"padding must not crop the whole output of a kernel of shape "
                f"{tuple(weight.shape[2:])}, got {paddings}."
            )
        margins += [leading_margin, trailing_margin]
    return margins


def _apply_padding_mode(
    input: Tensor, weight: Tensor, mode: str, stride: IntPair, dilation: IntPair
) -> Tensor:
    """Pad `input` for `mode` "valid" or "same"; odd padding adds 1 at the right or bottom."""
    if mode == "valid":
        return input
    if mode != "same" or to_pair(stride, "stride", 1) != (1, 1):
        raise ValueError(
            f'padding must be "valid", or "same" with stride 1, got {mode!r} with stride {stride}.'
        )
    dilation_y, dilation_x = to_pair(dilation, "dilation", 1)
    total_padding_y = dilation_y * (weight.shape[2] - 1)
    total_padding_x = dilation_x * (weight.shape[3] - 1)
    left, top = total_padding_x // 2, total_padding_y // 2
    return F.pad(input, (left, total_padding_x - left, top, total_padding_y - top))


def _validate_shapes(
    input: Tensor, weight: Tensor, bias: Tensor | None, groups: int, is_transposed: bool
) -> None:
    """Raise ValueError unless the shapes of `input`, `weight` and `bias` agree with `groups`."""
    shape_description = f"input {tuple(input.shape)} and weight {tuple(weight.shape)}"
    if input.ndim not in (3, 4) or weight.ndim != 4:
        raise ValueError(f"input must be (N, C, H, W) and weight 4-D, got {shape_description}.")
    if groups < 1 or len(weight) % groups:
        raise ValueError(
            f"groups={groups} must divide weight's first dimension, got {shape_description}."
        )
    if is_transposed:
        in_channels, out_channels = weight.shape[0], weight.shape[1] * groups
    else:
        in_channels, out_channels = weight.shape[1] * groups, weight.shape[0]
    if input.shape[-3] != in_channels:
        raise ValueError(f"input must have {in_channels} channels, got {shape_description}.")
    if bias is not None and bias.shape != (out_channels,):
        raise ValueError(f"bias must have shape {(out_channels,)}, got {tuple(bias.shape)}.")
