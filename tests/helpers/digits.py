"""A tiny fake MNIST dataset."""

import torch

from tests.helpers.images import write_idx_split


def write_digit_dataset(directory):
    """Write an IDX dataset of eight training and eight test images to `directory`."""
    generator = torch.Generator().manual_seed(0)
    labels = torch.arange(8, dtype=torch.uint8) % 4
    for split in ("train", "t10k"):
        images = torch.randint(256, (8, 28, 28), dtype=torch.uint8, generator=generator)
        write_idx_split(directory, split, images, labels)
