"""Sample arguments for the explorers of chapter 11."""

import torch

from d2lnotes.datasets import get_sample_image_path
from d2lnotes.lessons import style_transfer
from d2lnotes.lessons.style_transfer.session import Session
from d2lnotes.training import History
from d2lnotes.training.recipes.style_transfer import StyleTransferConfig
from tools.gallery import ExplorerArguments
from tools.gallery.inputs import load_sample_image

NUM_FRAMES = 30


def make_input_arguments() -> tuple[object, ...]:
    """Return a session with a synthetic run of one step, and the default configuration."""
    session = Session()
    history = History("total", num_steps=1, losses=[1.0], seconds=0.3)
    paths = get_sample_image_path("china"), get_sample_image_path("starry_night")
    session.record_chapter_run(*paths, torch.rand(3, 163, 245), history)
    return session, StyleTransferConfig()


def make_step_arguments() -> tuple[object, ...]:
    """Return frames of increasing brightness, and random values for three loss terms."""
    image = load_sample_image()
    frames = [image * step / NUM_FRAMES for step in range(NUM_FRAMES)]
    term_names = ("content", "style", "total variation")
    return frames, {name: torch.rand(NUM_FRAMES - 1).tolist() for name in term_names}


def make_loss_weight_arguments() -> tuple[object, ...]:
    """Return an image of a different brightness for each pair of loss weights."""
    image = load_sample_image()
    image_by_loss_weights = {
        (10.0**exponent, tv_weight): image * exponent / (6 + tv_weight)
        for exponent in range(3, 7)
        for tv_weight in (1, 30)
    }
    return (image_by_loss_weights,)


EXPLORER_ARGUMENTS: ExplorerArguments = {
    style_transfer.explore_input_images: make_input_arguments,
    style_transfer.explore_loss_weights: make_loss_weight_arguments,
    style_transfer.explore_steps: make_step_arguments,
}
