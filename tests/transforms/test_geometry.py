from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torchvision.transforms import v2

from d2lnotes import transforms

assert_images_close = partial(assert_close, atol=1e-5, rtol=0)


@pytest.mark.parametrize("angle", [-130, 0, 20])
def test_affine_matches_torchvision(angle):
    images = torch.rand(2, 3, 12, 17)
    expected = v2.functional.affine(
        images, angle, [2, -3], 1.1, shear=[0, 0], interpolation=v2.InterpolationMode.BILINEAR
    )
    assert_images_close(transforms.affine(images, angle, 2, -3, 1.1), expected)


def test_affine_rotates_clockwise_translates_and_scales():
    images = torch.rand(2, 1, 9, 9)
    assert_images_close(transforms.affine(images, angle=90), images.rot90(-1, dims=(2, 3)))
    translated_images = transforms.affine(images[..., :5], translate_x=2, translate_y=-1)
    assert_images_close(translated_images, F.pad(images[..., :5], (2, -2, -1, 1)))
    assert_images_close(transforms.affine(images, scale=2)[..., ::2, ::2], images[..., 2:7, 2:7])


def test_affine_accepts_one_parameter_per_image():
    images = torch.rand(2, 1, 9, 9)
    translated_images = transforms.affine(images, translate_x=torch.tensor([0.0, 1]))
    assert_images_close(translated_images[0], images[0])
    assert_images_close(translated_images[1, ..., 1:], images[1, ..., :-1])


def test_random_affine_is_reproducible_and_differs_between_images():
    identical_images = torch.rand(1, 1, 8, 8).expand(4, -1, -1, -1)
    augment_fn = partial(transforms.random_affine, identical_images, 10, 2, (0.9, 1.1))
    augmented_images = augment_fn(torch.Generator().manual_seed(1))
    assert torch.equal(augmented_images, augment_fn(torch.Generator().manual_seed(1)))
    assert len(augmented_images.flatten(1).unique(dim=0)) == 4


def test_random_affine_rejects_non_positive_scale():
    with pytest.raises(ValueError, match=r"scale_range.*got \(0, 1\)"):
        transforms.random_affine(torch.rand(1, 1, 4, 4), 0, scale_range=(0, 1))
