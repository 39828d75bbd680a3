import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torchvision.transforms import v2

from d2lnotes import transforms
from tests.helpers.operator_inputs import SEEDS


@given(SEEDS, st.sampled_from(["brightness", "contrast", "saturation"]), st.floats(0, 2))
def test_each_color_adjustment_matches_torchvision(seed, parameter_name, factor):
    images = torch.rand(2, 3, 5, 4, generator=torch.Generator().manual_seed(seed))
    expected = getattr(v2.functional, f"adjust_{parameter_name}")(images, factor)
    actual = transforms.adjust_color(images, **{parameter_name: factor})
    assert_close(actual, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("hue", [-1 / 3, 0, 1 / 3])
def test_hue_matches_torchvision_at_multiples_of_one_third(hue):
    images = torch.rand(2, 3, 5, 4)
    expected = v2.functional.adjust_hue(images, hue)
    assert_close(transforms.adjust_color(images, hue=hue), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("parameter_name", ["brightness", "contrast", "saturation", "hue"])
def test_color_jitter_differs_between_images(parameter_name):
    identical_images = torch.rand(1, 3, 8, 8).expand(9, -1, -1, -1)
    generator = torch.Generator().manual_seed(0)
    jittered_images = transforms.color_jitter(
        identical_images, **{parameter_name: 0.3}, generator=generator
    )
    assert len(jittered_images.flatten(1).unique(dim=0)) == 9


def test_default_color_jitter_is_identity():
    images = torch.rand(2, 3, 5, 4)
    assert_close(transforms.color_jitter(images), images)
