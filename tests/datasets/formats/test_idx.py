"""Reading IDX directories with varying file names, nesting and compression."""

import gzip
import struct

import pytest
import torch

from d2lnotes.datasets import read_idx, read_idx_directory
from tests.helpers.images import encode_idx, write_idx_split

GENERATOR = torch.Generator().manual_seed(0)
TRAIN_IMAGES, TEST_IMAGES = torch.randint(256, (2, 8, 28, 28), generator=GENERATOR).byte()
LABELS = torch.tensor([0, 1, 2, 0, 1, 2, 0, 1]).byte()


def write_dataset(root, **options):
    write_idx_split(root, "train", TRAIN_IMAGES, LABELS, **options)
    return write_idx_split(root, "t10k", TEST_IMAGES, LABELS, **options)


def test_bundled_dataset_is_all_of_mnist():
    train, test = read_idx_directory()
    assert train.images.shape == (60_000, 1, 28, 28) and test.images.shape == (10_000, 1, 28, 28)
    assert (train.images.min(), train.images.max()) == (0, 1)
    assert train.labels[:5].tolist() == [5, 0, 4, 1, 9] and test.labels[:3].tolist() == [7, 2, 1]


@pytest.mark.parametrize(
    ("name", "compress_fn"),
    [
        ("{}-{}-idx{}-ubyte", bytes),
        ("{}-{}-idx{}-ubyte.gz", gzip.compress),
        ("{}-{}-idx{}-ubyte.gz", bytes),  # a browser decompressed it
        ("{}-{}-idx{}-ubyte", gzip.compress),
        ("{}-{}.idx{}-ubyte", bytes),  # the name inside the original archives
        ("{0}-{1}-idx{2}-ubyte/{0}-{1}.idx{2}-ubyte", bytes),
        ("FashionMNIST/raw/{}-{}-idx{}-ubyte", bytes),
        ("我的 数据/kmnist-{}-{}-idx{}-ubyte", bytes),
    ],
)
def test_file_layouts_load_identical_datasets(tmp_path, name, compress_fn):
    (tmp_path / "._train-images-idx3-ubyte").write_bytes(b"resource fork")
    train, test = read_idx_directory(write_dataset(tmp_path, name=name, compress_fn=compress_fn))
    assert torch.equal(train.images[:, 0], TRAIN_IMAGES / 255)
    assert torch.equal(test.images[:, 0], TEST_IMAGES / 255)
    assert train.labels.tolist() == test.labels.tolist() == LABELS.tolist()


def test_emnist_is_transposed_upright(tmp_path, capsys):
    images = torch.zeros(8, 28, 28, dtype=torch.uint8)
    images[:, 4:24, 10:17] = 255
    name_template = "emnist-digits-{}-{}-idx{}-ubyte"
    write_idx_split(tmp_path, "train", images.mT.contiguous(), torch.ones(8).byte(), name_template)
    train, _ = read_idx_directory(tmp_path)
    assert torch.equal(train.images[0, 0], images[0] / 255)
    assert "Transposed" in capsys.readouterr().out


def test_generated_split_holds_out_every_fourth_image(tmp_path):
    labels = torch.tensor([0, 0, 0, 0, 1, 1, 1, 1]).byte()
    train, test = read_idx_directory(write_idx_split(tmp_path, "train", TRAIN_IMAGES, labels))
    assert torch.equal(test.images[:, 0], TRAIN_IMAGES[::4] / 255) and len(train.labels) == 6


def test_generated_split_tests_every_class(tmp_path):
    train, test = read_idx_directory(write_idx_split(tmp_path, "train", TRAIN_IMAGES, LABELS))
    assert set(train.labels.tolist()) == set(test.labels.tolist()) == {0, 1, 2}


def test_training_copies_of_test_images_are_dropped(tmp_path, capsys):
    write_idx_split(write_dataset(tmp_path), "t10k", TRAIN_IMAGES[:2], LABELS[:2])
    train, _ = read_idx_directory(tmp_path)
    assert torch.equal(train.images[:, 0], TRAIN_IMAGES[2:] / 255)
    assert "identical to test images: 2" in capsys.readouterr().out


def test_other_sizes_are_resized(tmp_path):
    gray_levels = torch.arange(248, 256).byte().view(8, 1, 1)
    write_idx_split(tmp_path, "train", gray_levels.repeat(1, 16, 16), torch.zeros(8).byte())
    _, test = read_idx_directory(tmp_path)
    torch.testing.assert_close(test.images, (gray_levels[::4, None] / 255).expand(2, 1, 28, 28))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "truncated"),
        (encode_idx(TRAIN_IMAGES)[:-1], "declared shape"),
        (gzip.compress(encode_idx(TRAIN_IMAGES))[:-50], "truncated"),
        (b"<!DOCTYPE html><title>404</title>", "not an IDX file"),
        (struct.pack(">HBB3I", 0, 8, 3, 2**31, 28, 28), "use a file with"),
        (encode_idx(TRAIN_IMAGES[:5]), r"\(5, 28, 28\) and its labels \(8,\)"),
    ],
    ids=["empty", "truncated", "truncated gzip", "web page", "oversized", "wrong count"],
)
def test_invalid_file_error_includes_its_name(tmp_path, content, message):
    (write_dataset(tmp_path) / "train-images-idx3-ubyte").write_bytes(content)
    with pytest.raises(ValueError, match=f"train-images-idx3-ubyte.*{message}"):
        read_idx_directory(tmp_path)


def test_missing_file_error_includes_its_name(tmp_path):
    (write_dataset(tmp_path) / "t10k-labels-idx1-ubyte").unlink()
    with pytest.raises(FileNotFoundError, match="t10k-labels-idx1-ubyte"):
        read_idx_directory(tmp_path)


def test_two_datasets_in_one_directory_are_an_error(tmp_path):
    write_dataset(tmp_path / "digits")
    write_dataset(tmp_path / "clothes")
    with pytest.raises(ValueError, match=r"several datasets.*clothes.*digits"):
        read_idx_directory(tmp_path)


def test_class_only_in_the_test_split_is_an_error(tmp_path):
    (write_dataset(tmp_path) / "t10k-labels-idx1-ubyte").write_bytes(encode_idx(LABELS + 1))
    with pytest.raises(ValueError, match="only in its held-out split: 3 "):
        read_idx_directory(tmp_path)
    assert read_idx(tmp_path / "t10k-labels-idx1-ubyte").max() == 3
