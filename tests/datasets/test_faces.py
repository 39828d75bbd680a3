"""Reading directories of identities, splitting them, and PK sampling."""

import shutil
from itertools import islice

import pytest
import torch
from PIL import ExifTags, Image

from d2lnotes.datasets import faces
from d2lnotes.datasets.faces import ORL_DIRECTORY, preload_faces, read_face, sample_pk_batches
from tests.helpers.images import write_class_directories, write_images


def write_identities(root, identity_names, num_images=2):
    return write_class_directories(root, list(map(str, identity_names)), num_images, size=(30, 20))


def read_identity_names_per_split(root):
    """Return the concatenated identity names of each split of the dataset at `root`."""
    *datasets, identity_names = preload_faces(root)
    return [
        "".join(identity_names[label] for label in dataset.labels.unique()) for dataset in datasets
    ]


def count_images_per_split(root):
    *datasets, _ = preload_faces(root)
    return [len(dataset.labels) for dataset in datasets]


def test_orl_is_split_by_identity_in_natural_order(capsys):
    train_set, val_set, test_set, identity_names = preload_faces()
    assert identity_names == [f"s{number}" for number in range(1, 41)]
    assert [len(dataset.labels) for dataset in (train_set, val_set, test_set)] == [228, 70, 100]
    assert test_set.labels.unique().tolist() == list(range(30, 40))
    assert torch.equal(test_set.images[9], read_face(ORL_DIRECTORY / "s31/10.png"))
    output = capsys.readouterr().out
    assert output.count("Dataset ") == 1
    assert "test: 100 images of 10 identities, s31 to s40" in output
    assert "Skipped" not in output


def test_hidden_unlabeled_and_singleton_images_are_skipped(tmp_path, capsys):
    root = tmp_path / "我的 照片/faces"
    expected_names = ["Ada", "bo", "p9", "p10", "Val", "小明"]
    write_identities(root, [*expected_names, "bo/holiday", ".ipynb_checkpoints"])
    write_identities(root, ["alone"], num_images=1)
    Image.new("RGBA", (9, 9)).save(root / "group.PNG")
    for metadata_name in (".DS_Store", "Ada/._0.jpg", "Ada/Thumbs.db"):
        (root / metadata_name).write_bytes(b"\0")
    train_set, val_set, test_set, identity_names = preload_faces(tmp_path)
    assert identity_names == expected_names
    assert train_set.labels.tolist() == [0, 0, 1, 1, 1, 1]
    assert test_set.labels.tolist() == [4, 4, 5, 5]
    assert val_set.images.shape == (4, 1, 112, 92)
    output = capsys.readouterr().out
    assert "no identity's directory: 1 (我的 照片/faces/group.PNG)" in output
    assert "only one: 1 (我的 照片/faces/alone/0.png)" in output


@pytest.mark.parametrize(
    ("train_name", "test_name"),
    [
        ("train", "test"),
        ("training_set", "test_set"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("Train Images", "valid"),
        ("训练集", "测试集"),
    ],
)
def test_declared_test_split_is_kept(tmp_path, capsys, train_name, test_name):
    write_identities(tmp_path / train_name, "defgh")
    write_identities(tmp_path / test_name, "abc")
    assert read_identity_names_per_split(tmp_path) == ["def", "gh", "abc"]
    assert "Test is the dataset's own" in capsys.readouterr().out


def test_declared_val_split_is_kept_beside_test_split(tmp_path):
    for split, identity_names in {"train": "fg", "val": "cde", "test": "ab"}.items():
        write_identities(tmp_path / split, identity_names)
    assert read_identity_names_per_split(tmp_path) == ["fg", "cde", "ab"]


def test_list_files_declare_splits(tmp_path):
    write_identities(tmp_path, "abcdef")
    for split, identity_names in {"train": "cdef", "test": "ab"}.items():
        lines = [f"{name}/{index}.png" for name in identity_names for index in range(2)]
        (tmp_path / f"{split}.txt").write_text("\n".join(lines))
    assert read_identity_names_per_split(tmp_path) == ["cd", "ef", "ab"]


@pytest.mark.parametrize("path_template", ["{split}/{name}/0", "{name}/{split}/0"])
def test_split_by_image_is_replaced_and_reported(tmp_path, capsys, path_template):
    for split in ("training_set", "test_set"):
        write_images(
            tmp_path, *(path_template.format(split=split, name=name) for name in "abcdefgh")
        )
    assert read_identity_names_per_split(tmp_path) == ["abcd", "ef", "gh"]
    assert "own split is not used: 8 of its 8" in capsys.readouterr().out


def test_identity_in_both_splits_is_removed_from_training(tmp_path, capsys):
    write_identities(tmp_path / "train", "cdefg")
    write_identities(tmp_path / "test", "abc")
    assert read_identity_names_per_split(tmp_path) == ["de", "fg", "abc"]
    assert "also held out: 1 (c)" in capsys.readouterr().out


def test_test_split_with_one_identity_is_replaced_and_reported(tmp_path, capsys):
    write_identities(tmp_path / "train", "bcdef")
    write_identities(tmp_path / "test", "a")
    assert read_identity_names_per_split(tmp_path) == ["bc", "de", "fa"]
    assert "own split is not used: it has 1 held-out" in capsys.readouterr().out


@pytest.mark.parametrize("parent_name", ["train", "."])
def test_unlabeled_test_directory_is_not_an_identity(tmp_path, capsys, parent_name):
    write_identities(tmp_path / parent_name, "abcdef")
    write_images(tmp_path, "test_images/0", "test_images/1")
    assert read_identity_names_per_split(tmp_path) == ["ab", "cd", "ef"]
    assert "no identity's directory: 2 (test_images/0.png" in capsys.readouterr().out


def test_unreadable_image_is_skipped_and_reported(tmp_path, capsys):
    write_identities(tmp_path, "abcdef")
    (tmp_path / "a/empty.jpg").touch()
    assert count_images_per_split(tmp_path) == [4, 4, 4]
    assert "unreadable images: 1 (a/empty.jpg)" in capsys.readouterr().out


def test_copies_count_as_one_image(tmp_path, capsys):
    write_identities(tmp_path, "abcdef")
    write_images(tmp_path, "f/0_flip", "g/0")
    shutil.copy(tmp_path / "e/0.png", tmp_path / "e/2.png")
    shutil.copy(tmp_path / "g/0.png", tmp_path / "g/1.png")
    assert count_images_per_split(tmp_path) == [4, 4, 4]
    output = capsys.readouterr().out
    assert "copies of other images: 3" in output
    assert "only one: 1 (g/0.png)" in output


def test_training_copy_of_test_image_is_dropped(tmp_path, capsys):
    write_identities(tmp_path, "abcdef")
    shutil.copy(tmp_path / "f/0.png", tmp_path / "a/2.png")
    assert count_images_per_split(tmp_path) == [4, 4, 4]
    assert "copies of other images: 1 (a/2.png)" in capsys.readouterr().out


@pytest.mark.parametrize(("num_identities", "num_images"), [(9, 1), (5, 3), (1, 9)])
def test_too_few_identities_raises(tmp_path, num_identities, num_images):
    write_identities(tmp_path, range(num_identities), num_images)
    with pytest.raises(
        ValueError, match="too few identities with two or more distinct"
    ) as error_info:
        preload_faces(tmp_path)
    assert str(tmp_path) in str(error_info.value)


@pytest.mark.parametrize(
    ("limit_name", "limit", "expected_count"),
    [("MAX_IDENTITIES", 6, 24), ("MAX_IMAGES_PER_IDENTITY", 3, 36), ("MAX_IMAGES", 30, 24)],
)
def test_large_dataset_is_subsampled(
    tmp_path, monkeypatch, capsys, limit_name, limit, expected_count
):
    write_identities(tmp_path, range(12), num_images=4)
    monkeypatch.setattr(faces, limit_name, limit)
    assert sum(count_images_per_split(tmp_path)) == expected_count
    assert f"{expected_count} of 48 images" in capsys.readouterr().out


def test_read_face_returns_upright_center_crop(tmp_path):
    image = Image.new("RGB", (3000, 1000), "red")
    image.paste("white", (1000, 0, 2000, 500))
    image.paste("black", (1000, 500, 2000, 1000))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # stored rotated by 90 degrees
    image.rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif)
    face = read_face(tmp_path / "a.jpg")
    assert face[0, :50].min() > 0.95 and face[0, 62:].max() < 0.05


def test_pk_batches_pair_each_view_with_its_identity():
    labels = torch.tensor([0, 0, 0, 0, 3, 3, 7, 7, 7])
    features = torch.arange(18).view(2, 9)
    loader = sample_pk_batches(features, labels, num_identities=2, num_instances=3)
    batches = list(islice(loader, 100))
    for batch_features, batch_labels in batches:
        image_indices = batch_features % 9
        assert torch.equal(labels[image_indices], batch_labels)
        assert len(image_indices.unique()) == len(image_indices)
        assert len(batch_labels.unique()) == 2 and batch_labels.bincount().max() == 3
    assert len(torch.cat([batch_features for batch_features, _ in batches]).unique()) == 18
