"""The image pyramid and the style transfer loss."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from d2lnotes.models.style import ImagePyramid, StyleTransferLoss, TiledStyleTransferLoss
from d2lnotes.training import fit
from tests.helpers.style_transfer import make_narrow_vgg


@pytest.fixture
def loss_fn():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Conv2d(4, 4, 3), nn.ReLU())
    network.requires_grad_(False)
    return StyleTransferLoss(network, 1, 1e3, 0, content_layer=2, style_layers=[0, 2])


def test_pyramid_is_initialized_to_initial_image():
    image = torch.rand(3, 5, 18)
    pyramid = ImagePyramid(image)
    residual_sizes = [tuple(residual.shape[2:]) for residual in pyramid.residuals]
    assert residual_sizes == [(5, 18), (2, 9), (1, 4), (1, 2)]
    assert_close(pyramid.to_image(), image)


def test_each_loss_is_zero_on_its_target_image(loss_fn):
    content_image, style_image = torch.rand(3, 16, 16), torch.rand(3, 16, 16) / 2
    targets = loss_fn.compute_targets(content_image, style_image)
    content_loss_terms = loss_fn(ImagePyramid(content_image)(), targets)
    style_loss_terms = loss_fn(ImagePyramid(style_image)(), targets)
    assert content_loss_terms["content"] == 0 < content_loss_terms["style"]
    assert style_loss_terms["style"] == 0 < style_loss_terms["content"]


def test_fit_reduces_loss_with_style_image_of_another_size(loss_fn):
    content_image = torch.rand(3, 16, 16)
    targets = loss_fn.compute_targets(content_image, torch.rand(3, 20, 24) / 2)
    pyramid = ImagePyramid(content_image)
    optimizer = torch.optim.Adam(pyramid.parameters(), 0.02)
    history = fit(pyramid, [(targets,)], loss_fn, optimizer, 20, device="cpu")
    assert history.losses[-1] < history.losses[0] / 2


@pytest.mark.parametrize("height", [97, 256, 333])
@pytest.mark.parametrize(("content_layer", "style_layers"), [(10, (0, 5, 10)), (21, (0, 17, 24))])
def test_tiled_loss_has_same_value_and_gradient(height, content_layer, style_layers):
    arguments = make_narrow_vgg().double(), 1, 1e3, 1, content_layer, style_layers
    content_image, style_image, image = torch.rand(3, 3, height, 20, dtype=torch.float64)
    image = image[None].requires_grad_()

    def compute_loss_and_gradient(loss_fn):
        loss_terms = loss_fn(image, loss_fn.compute_targets(content_image, style_image))
        return loss_terms, torch.autograd.grad(sum(loss_terms.values()), image)

    tiled_loss_fn = TiledStyleTransferLoss(*arguments, max_untiled_pixels=0, tile_pixels=600)
    assert_close(
        compute_loss_and_gradient(tiled_loss_fn),
        compute_loss_and_gradient(StyleTransferLoss(*arguments)),
    )
