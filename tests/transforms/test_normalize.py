import pytest
import torch
from torch.testing import assert_close
from torchvision.transforms import v2

from d2lnotes import transforms


def test_normalize_matches_torchvision_and_is_invertible():
    images = torch.rand(2, 3, 4, 5)
    normalize = transforms.Normalize()
    expected = v2.Normalize(transforms.IMAGENET_MEAN, transforms.IMAGENET_STD)(images)
    assert_close(normalize(images), expected)
    assert_close(normalize.denormalize(expected), images)


def test_normalize_rejects_uint8():
    with pytest.raises(ValueError, match=r"got torch\.uint8"):
        transforms.Normalize()(torch.zeros(3, 2, 2, dtype=torch.uint8))


def test_to_float_scales_only_uint8():
    image = transforms.to_float(torch.tensor([0, 51, 255], dtype=torch.uint8))
    assert_close(image, torch.tensor([0, 0.2, 1]))
    assert transforms.to_float(image) is image
    with pytest.raises(ValueError, match=r"got torch\.int64"):
        transforms.to_float(torch.tensor([0, 255]))
