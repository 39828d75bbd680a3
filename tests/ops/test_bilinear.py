import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from d2lnotes import ops
from tests.helpers.operator_inputs import SEEDS, make_pair_strategy


@given(SEEDS, st.integers(1, 6), make_pair_strategy(3, 6))
def test_bilinear_kernel_matches_interpolate_except_at_border(seed, scale_factor, image_size):
    torch.manual_seed(seed)
    images = torch.rand(1, 2, *image_size)
    weight = ops.make_bilinear_kernel(2, scale_factor)
    actual = F.conv_transpose2d(images, weight, stride=scale_factor, padding=scale_factor // 2)
    expected = F.interpolate(images, scale_factor=scale_factor, mode="bilinear")
    interior_slice = slice(scale_factor, -scale_factor)
    assert_close(
        actual[..., interior_slice, interior_slice], expected[..., interior_slice, interior_slice]
    )
