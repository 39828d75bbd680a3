"""Directories of unlabeled images, and their tiles."""

import pytest
import torch
from PIL import Image

from d2lnotes.datasets import extract_tiles, preload_unlabeled_images, unlabeled
from tests.helpers.images import save_image, write_images


@pytest.mark.parametrize(
    ("path_stems", "expected_test_indices"),
    [
        (["a", "b", "c", "d", "e", "f"], [0, 4]),
        (["train/a", "valid/b", "valid/c"], [1, 2]),
        (["train/a", "val/b", "Test/c"], [2]),
        (["test/a", "test/b"], [0]),
    ],
)
def test_held_out_images_match_declared_or_generated_split(
    tmp_path, path_stems, expected_test_indices
):
    for index, name in enumerate(path_stems):
        save_image(Image.new("L", (4, 4), index), tmp_path / f"{name}.png")
    train_indices, test_indices = (
        [round(image.max().item() * 255) for image in images]
        for images in preload_unlabeled_images(tmp_path, 9)
    )
    assert test_indices == expected_test_indices and sorted(train_indices + test_indices) == list(
        range(len(path_stems))
    )


def test_subsampling_is_reported(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(unlabeled, "MAX_TRAIN_IMAGES", 3)
    monkeypatch.setattr(unlabeled, "MAX_TEST_IMAGES", 1)
    write_images(tmp_path, *range(12))
    assert [len(images) for images in preload_unlabeled_images(tmp_path, 48)] == [3, 1]
    summary = capsys.readouterr().out
    assert "3 of the 9 trainval" in summary and "1 of the 3 test" in summary


def test_too_few_images_are_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="contains no images"):
        preload_unlabeled_images(tmp_path, 48)
    with pytest.raises(ValueError, match="too few distinct images"):
        preload_unlabeled_images(write_images(tmp_path, "a"), 48)


def test_tiles_do_not_overlap_and_small_images_are_reported(capsys):
    image = torch.rand(3, 32, 48)
    tiles = extract_tiles([image, image[:, :5]], 16)
    assert tiles.shape == (6, 3, 16, 16) and torch.equal(tiles[5], image[:, 16:, 32:])
    assert "smaller than a tile: 1" in capsys.readouterr().out
    with pytest.raises(ValueError, match="40 pixels"):
        extract_tiles([image], 40)
