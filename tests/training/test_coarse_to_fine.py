"""The stages of coarse-to-fine style transfer."""

import pytest
import torch

from d2lnotes.training.recipes.coarse_to_fine import CoarseToFineStylizer, plan_stages
from d2lnotes.training.recipes.style_transfer import StyleTransferConfig
from tests.helpers.style_transfer import make_narrow_vgg


@pytest.fixture
def stylizer():
    vgg = make_narrow_vgg()
    content_image, style_image = torch.rand(3, 64, 400), torch.rand(3, 50, 50) / 2
    return CoarseToFineStylizer(vgg, content_image, style_image, StyleTransferConfig(num_steps=5))


def test_stages_double_in_size_and_take_fewer_steps():
    stages = plan_stages((1024, 744), StyleTransferConfig())
    assert [stage.size for stage in stages] == [(128, 93), (256, 186), (512, 372), (1024, 744)]
    assert stages[0].num_steps > stages[1].num_steps > stages[2].num_steps


def test_run_completes_every_step_at_content_size(stylizer):
    stylizer.run_stages()
    assert stylizer.num_completed_steps == sum(stage.num_steps for stage in stylizer.stages)
    assert stylizer.to_image().shape == (3, 64, 400)


@pytest.mark.parametrize("interrupted_call", [5, 8])
def test_interrupt_ends_all_stages_and_keeps_image(stylizer, interrupted_call):
    """Call 5 of the network is within the first `fit`; call 8 computes the next targets."""
    initial_image = stylizer.to_image()
    call_count = 0

    def interrupt_once(*_arguments):
        nonlocal call_count
        call_count += 1
        if call_count == interrupted_call:
            raise KeyboardInterrupt

    stylizer.vgg[0].register_forward_hook(interrupt_once)
    stylizer.run_stages()
    assert call_count == interrupted_call
    assert 0 < stylizer.num_completed_steps < len(stylizer.step_costs)
    assert stylizer.to_image().shape == initial_image.shape
    assert not torch.allclose(stylizer.to_image(), initial_image, atol=0.01)
