import pytest
import torch
import torch.nn.functional as F
from hypothesis import assume, given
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

STRATEGY_BY_PARAMETER = {
    "seed": SEEDS,
    "batch_shape": BATCH_SHAPES,
    "image_size": make_pair_strategy(1, 11),
    "kernel_size": make_int_or_pair_strategy(1, 4),
    "stride": st.none() | make_int_or_pair_strategy(1, 3),
    "padding": make_int_or_pair_strategy(0, 2),
}


@given(**STRATEGY_BY_PARAMETER, dilation=make_int_or_pair_strategy(1, 3), has_ties=st.booleans())
def test_max_pool2d_matches_torch(
    seed, batch_shape, image_size, kernel_size, stride, padding, dilation, has_ties
):
    torch.manual_seed(seed)
    images = sample_float64_leaf(*batch_shape, 2, *image_size)
    if has_ties:
        images = images.detach().round().requires_grad_()
    pool_args = (kernel_size, stride, padding, dilation)
    try:
        # A dilated window can contain only padding, and torch's gradient is then undefined.
        assume(ops.max_pool2d(images, *pool_args).isfinite().all())
    except ValueError:
        assume(dilation in (1, (1, 1)))  # with dilation, torch's padding limit varies by version
    assert_matches_reference(ops.max_pool2d, F.max_pool2d, [images], *pool_args)


@given(**STRATEGY_BY_PARAMETER)
def test_avg_pool2d_matches_torch(seed, batch_shape, image_size, kernel_size, stride, padding):
    torch.manual_seed(seed)
    images = sample_float64_leaf(*batch_shape, 2, *image_size)
    assert_matches_reference(ops.avg_pool2d, F.avg_pool2d, [images], kernel_size, stride, padding)


@given(SEEDS, make_pair_strategy(1, 4), make_pair_strategy(1, 3))
def test_unpooling_matches_torch(seed, pooled_size, kernel_size):
    torch.manual_seed(seed)
    images = torch.randn(2, 3, pooled_size[0] * kernel_size[0], pooled_size[1] * kernel_size[1])
    pooled_values, indices = F.max_pool2d(images, kernel_size, return_indices=True)
    expected = F.max_unpool2d(pooled_values, indices, kernel_size)
    assert_close(ops.max_unpool2d(pooled_values, indices, kernel_size), expected)
    expected = F.interpolate(pooled_values, scale_factor=kernel_size)
    assert_close(ops.avg_unpool2d(pooled_values, kernel_size), expected)


def test_max_pool2d_rejects_kernel_larger_than_input():
    with pytest.raises(ValueError, match=r"kernel_size \(3, 3\).*\(1, 1, 2, 2\)"):
        ops.max_pool2d(torch.ones(1, 1, 2, 2), 3)
