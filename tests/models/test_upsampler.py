"""The upsampling networks of chapter 09."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from d2lnotes.models.upsampler import Upsampler, build_bilinear_upsampler


@pytest.mark.parametrize("scale_factor", [2, 3, 4])
def test_bilinear_upsampler_matches_interpolation_inside_border(scale_factor):
    images = torch.rand(2, 3, 6, 7)
    output = build_bilinear_upsampler(3, scale_factor)(images)
    expected = F.interpolate(images, scale_factor=scale_factor, mode="bilinear")
    interior_slice = slice(scale_factor, -scale_factor)
    assert output.shape == expected.shape
    assert_close(
        output[..., interior_slice, interior_slice], expected[..., interior_slice, interior_slice]
    )


def test_untrained_upsampler_equals_bilinear_upsampler():
    images = torch.rand(2, 1, 6, 7)
    assert_close(Upsampler()(images), build_bilinear_upsampler(1, 2)(images))
