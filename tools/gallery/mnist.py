"""Sample arguments for the explorers of chapter 02."""

import torch

from d2lnotes.datasets import LabeledImages
from d2lnotes.lessons import mnist
from d2lnotes.models.mnist import build_compact_cnn
from tools.gallery import ExplorerArguments


def make_random_digits() -> LabeledImages:
    """Return one image of uniform noise for each of ten classes."""
    return LabeledImages(torch.rand(10, 1, 28, 28), torch.arange(10))


EXPLORER_ARGUMENTS: ExplorerArguments = {
    mnist.explore_affine: lambda: (build_compact_cnn(padding=1), make_random_digits()),
    mnist.explore_drawing: lambda: (build_compact_cnn(padding=1),),
    mnist.explore_loss: lambda: (),
}
