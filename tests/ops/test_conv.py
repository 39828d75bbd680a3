import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from d2lnotes import ops
from tests.helpers.operator_inputs import (
    BATCH_SHAPES,
    SEEDS,
    make_int_or_pair_strategy,
    make_pair_strategy,
    sample_float64_leaf,
)
from tests.helpers.parity import assert_matches_reference


@given(
    seed=SEEDS,
    batch_shape=BATCH_SHAPES,
    image_size=make_pair_strategy(1, 11),
    kernel_size=make_pair_strategy(1, 4),
    stride=make_int_or_pair_strategy(1, 3),
    padding=make_int_or_pair_strategy(0, 3) | st.sampled_from(["same", "valid"]),
    dilation=make_int_or_pair_strategy(1, 3),
    groups=st.integers(1, 3),
    channels_per_group=make_pair_strategy(1, 3),
    has_bias=st.booleans(),
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_conv2d_matches_torch(
    seed,
    batch_shape,
    image_size,
    kernel_size,
    stride,
    padding,
    dilation,
    groups,
    channels_per_group,
    has_bias,
):
    torch.manual_seed(seed)
    in_channels, out_channels = channels_per_group
    images = sample_float64_leaf(*batch_shape, groups * in_channels, *image_size)
    weight = sample_float64_leaf(groups * out_channels, in_channels, *kernel_size)
    bias = sample_float64_leaf(groups * out_channels) if has_bias else None
    conv_args = (stride, padding, dilation, groups)
    assert_matches_reference(ops.conv2d, F.conv2d, [images, weight, bias], *conv_args)


@given(
    seed=SEEDS,
    batch_shape=BATCH_SHAPES,
    image_size=make_pair_strategy(1, 7),
    kernel_size=make_pair_strategy(1, 4),
    stride=make_int_or_pair_strategy(1, 3),
    padding=make_int_or_pair_strategy(0, 4),
    dilation=make_int_or_pair_strategy(1, 3),
    groups=st.integers(1, 2),
    channels_per_group=make_pair_strategy(1, 2),
    data=st.data(),
)
def test_conv_transpose2d_matches_torch(
    seed,
    batch_shape,
    image_size,
    kernel_size,
    stride,
    padding,
    dilation,
    groups,
    channels_per_group,
    data,
):
    torch.manual_seed(seed)
    in_channels, out_channels = channels_per_group
    upper_bounds = torch.maximum(torch.tensor(stride), torch.tensor(dilation)).expand(2).tolist()
    output_padding = tuple(data.draw(st.integers(0, bound - 1)) for bound in upper_bounds)
    images = sample_float64_leaf(*batch_shape, groups * in_channels, *image_size)
    weight = sample_float64_leaf(groups * in_channels, out_channels, *kernel_size)
    bias = sample_float64_leaf(groups * out_channels)
    conv_args = (stride, padding, output_padding, groups, dilation)
    assert_matches_reference(
        ops.conv_transpose2d, F.conv_transpose2d, [images, weight, bias], *conv_args
    )


@pytest.mark.parametrize("padding", [3, 4, (0, 4)])
def test_conv_transpose2d_crops_when_padding_exceeds_kernel(padding):
    inputs = [sample_float64_leaf(2, 3, 6, 6), sample_float64_leaf(3, 2, 3, 3)]
    assert F.conv_transpose2d(*inputs, None, 2, padding).numel() > 0
    assert_matches_reference(ops.conv_transpose2d, F.conv_transpose2d, inputs, None, 2, padding, 1)


@pytest.mark.slow
def test_conv2d_matches_d2l():
    d2l = pytest.importorskip("d2l.torch", reason="d2l is not installed: see CONTRIBUTING.md")
    image, kernel = torch.rand(9, 12), torch.rand(3, 2)
    assert_close(ops.conv2d(image[None], kernel[None, None])[0], d2l.corr2d(image, kernel))


@pytest.mark.parametrize(
    ("input_shape", "options", "message"),
    [
        ((1, 1, 2, 2), {}, r"kernel_size \(3, 3\).*\(1, 1, 2, 2\)"),
        ((1, 2, 5, 5), {}, r"1 channels.*\(1, 2, 5, 5\).*\(1, 1, 3, 3\)"),
        ((5, 5), {}, r"\(N, C, H, W\).*\(5, 5\)"),
        ((1, 5, 5), {"bias": torch.ones(2)}, r"bias.*\(1,\).*\(2,\)"),
        ((1, 5, 5), {"stride": 0}, "stride.*got 0"),
        ((1, 5, 5), {"padding": 1.5}, "padding.*got 1.5"),
        ((1, 5, 5), {"groups": 2}, "groups=2"),
    ],
)
def test_conv2d_rejects_invalid_arguments(input_shape, options, message):
    with pytest.raises(ValueError, match=message):
        ops.conv2d(torch.ones(input_shape), torch.ones(1, 1, 3, 3), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stride": 2, "output_padding": 2}, r"output_padding.*got \(2, 2\)"),
        ({"padding": 2}, r"crop the whole output.*got \(2, 2\)"),
    ],
)
def test_conv_transpose2d_rejects_invalid_padding(options, message):
    with pytest.raises(ValueError, match=message):
        ops.conv_transpose2d(torch.ones(1, 1, 2, 2), torch.ones(1, 1, 3, 3), **options)
