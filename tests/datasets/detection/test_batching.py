"""Augmented copies of detection samples."""

import torch

from d2lnotes.datasets import (
    oversample_with_augmentation,
)


def test_augmented_boxes_and_masks_align_with_the_image():
    masks = torch.zeros(2, 64, 64, dtype=torch.bool)
    masks[0, :10, :10] = True
    masks[1, 20:60, 30:50] = True
    boxes = torch.tensor([[0.0, 0, 10, 10], [30, 20, 50, 60]])
    original_image = masks.any(dim=0).expand(3, -1, -1).byte() * 255
    original_target = {"boxes": boxes, "labels": torch.tensor([0, 1]), "masks": masks}
    torch.manual_seed(0)
    samples = oversample_with_augmentation([(original_image, original_target)], 30)
    assert len(samples) == 30 and samples[0][0] is original_image
    assert {len(target["boxes"]) for _, target in samples} == {1, 2}
    for image, target in samples:
        assert image.dtype == torch.uint8 and len(target["labels"]) == len(target["boxes"])
        for box, mask in zip(target["boxes"], target["masks"], strict=True):
            x1, y1, x2, y2 = box.round().long().tolist()
            assert (image / 255)[:, y1:y2, x1:x2].mean() > 0.5
            assert mask[y1:y2, x1:x2].float().mean() > 0.8


def test_sample_without_objects_can_be_augmented():
    target = {
        "boxes": torch.zeros(0, 4),
        "labels": torch.zeros(0, dtype=torch.long),
        "masks": torch.zeros(0, 16, 16, dtype=torch.bool),
    }
    image = torch.zeros(3, 16, 16, dtype=torch.uint8)
    _, (_, augmented_target) = oversample_with_augmentation([(image, target)], 2)
    assert augmented_target["boxes"].shape == (0, 4) and augmented_target["masks"].shape == (
        0,
        16,
        16,
    )
