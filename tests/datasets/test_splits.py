"""The split rule that every dataset type shares."""

from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from d2lnotes.datasets.groups import find_groups
from d2lnotes.datasets.split_names import parse_split_name
from d2lnotes.datasets.splits import SplitItem, assign_splits
from d2lnotes.datasets.summary import LoadSummary

CLASS_NAME_STRATEGY = st.sampled_from("abcde")
SINGLE_LABEL_STRATEGY = st.frozensets(CLASS_NAME_STRATEGY, min_size=1, max_size=1)
MULTI_LABEL_STRATEGY = st.frozensets(CLASS_NAME_STRATEGY, max_size=3)


def make_grouped_items(groups):
    """Return items sorted by path, and their group indices, for (classes, size) `groups`.

    Items of an odd-indexed group share a content ID; those of an even one share a name prefix.
    """
    items = [
        SplitItem(
            Path(f"{copy_index}/identical{group_index}x{copy_index}.png"),
            None,
            classes,
            group_index,
        )
        if group_index % 2
        else SplitItem(
            Path(f"{copy_index}/{group_index}_jpg.rf.{copy_index}f.jpg"), None, classes, None
        )
        for group_index, (classes, group_size) in enumerate(groups)
        for copy_index in range(group_size)
    ]
    group_indices = [
        group_index for group_index, (_, group_size) in enumerate(groups) for _ in range(group_size)
    ]
    sorted_indices = sorted(range(len(items)), key=lambda index: items[index].path)
    return [items[index] for index in sorted_indices], [
        group_indices[index] for index in sorted_indices
    ]


def split_items(items):
    summary = LoadSummary(Path("root"))
    return assign_splits(items, summary), str(summary)


def collect_classes(items, indices):
    return {name for index in indices for name in items[index].class_names}


def make_declared_items(*split_names):
    return [SplitItem(Path(f"{index}.png"), split) for index, split in enumerate(split_names)]


@given(st.lists(st.tuples(MULTI_LABEL_STRATEGY, st.integers(1, 3)), min_size=2, max_size=20))
def test_generated_splits_partition_the_groups_and_train_every_class(groups):
    all_classes = set().union(*(classes for classes, _ in groups))
    assume(len(groups) > len(all_classes))  # so some group can be held out
    items, group_indices = make_grouped_items(groups)
    indices_by_split, _ = split_items(items)

    assert indices_by_split == split_items(items)[0] and indices_by_split["test"]
    assert (
        sorted(indices_by_split["train"] + indices_by_split["val"]) == indices_by_split["trainval"]
    )
    assert sorted(indices_by_split["trainval"] + indices_by_split["test"]) == list(
        range(len(items))
    )
    groups_per_split = [
        {group_indices[index] for index in indices_by_split[name]}
        for name in ("train", "val", "test")
    ]
    assert sum(map(len, groups_per_split)) == len(groups)
    assert collect_classes(items, indices_by_split["train"]) == all_classes


@given(st.lists(st.tuples(SINGLE_LABEL_STRATEGY, st.integers(1, 3)), min_size=6, max_size=20))
def test_generated_split_tests_every_class_that_has_two_groups(groups):
    labels = [min(classes) for classes, _ in groups]
    items, _ = make_grouped_items(groups)
    indices_by_split, _ = split_items(items)
    expected_classes = {label for label in labels if labels.count(label) > 1}
    assert collect_classes(items, indices_by_split["test"]) == expected_classes


@given(st.integers(2, 50))
def test_generated_split_is_every_fourth_image(num_images):
    indices_by_split, summary = split_items(make_declared_items(*[None] * num_images))
    assert indices_by_split["test"] == list(range(0, num_images, 4)) and "generated" in summary


def test_groups_are_swapped_to_cover_every_class():
    classes = ["b", "ab", "ac", "", "c"]
    items = [SplitItem(Path(f"{i}.png"), None, frozenset(names)) for i, names in enumerate(classes)]
    indices_by_split, _ = split_items(items)
    assert collect_classes(items, indices_by_split["test"]) == set("abc")
    assert collect_classes(items, indices_by_split["trainval"]) == set("abc")


def test_declared_splits_are_kept_and_training_on_val_is_reported():
    indices_by_split, summary = split_items(
        make_declared_items("train", "val", "test", None, "train")
    )
    assert indices_by_split == {"train": [0, 4], "val": [1], "trainval": [0, 1, 4], "test": [2]}
    assert "validation split is trained on" in summary
    assert "none of the dataset's splits: 1 (3.png)" in summary


def test_val_is_held_out_when_test_is_unlabeled():
    items = make_declared_items("train", "train", "val", "test")
    items[3] = items[3]._replace(is_labeled=False)
    indices_by_split, summary = split_items(items)
    assert (indices_by_split["trainval"], indices_by_split["test"]) == ([0, 1], [2])
    assert "unlabeled test split: 1" in summary and "trained on" not in summary


@pytest.mark.parametrize("held_out_split", ["val", "test"])
def test_training_duplicates_of_held_out_images_are_dropped(held_out_split):
    items = make_declared_items("train", "train", held_out_split)
    items = [
        item._replace(content_id=content_id) for item, content_id in zip(items, "aba", strict=True)
    ]
    indices_by_split, summary = split_items(items)
    assert indices_by_split["trainval"] == [1] and "identical to test images: 1 (0.png)" in summary


def test_augmented_copies_across_declared_splits_are_reported():
    items = [SplitItem(Path("train/a1_flip.png"), "train"), SplitItem(Path("test/a1.png"), "test")]
    assert "augmented copies of test images: 1" in split_items(items)[1]


@pytest.mark.parametrize(
    ("file_names", "expected_groups"),
    [
        (["a_jpg.rf.01.jpg", "a_jpg.rf.02.jpg", "b_jpg.rf.03.jpg"], [[0, 1], [2]]),
        (["cat.jpg", "cat_flip.jpg", "cat_rot90.jpg", "cat - Copy (2).jpg"], [[0, 1, 2, 3]]),
        (["7_aug_0.png", "7_aug_1.png", "8_aug_0.png", "aug_8.png"], [[0, 1], [2, 3]]),
        (["raw/im1.png", "more/im1_hflip.png", "raw/im2.png"], [[0, 1], [2]]),
        (["cup/1.png", "cup/1_flip.png", "pen/1.png"], [[0, 1], [2]]),
        (["cat (1).jpg", "cat (2).jpg", "car_1.jpg", "car_2.jpg"], [[0], [1], [2], [3]]),
        (["a1.jpg", "a1_dark.jpg", "a2.jpg", "sepia_a2.jpg", "a2_0.jpg"], [[0, 1], [2, 3, 4]]),
        (["leaf7_90deg.jpg", "leaf7_flipTB.jpg", "leaf8_new30degFlipLR.jpg"], [[0, 1], [2]]),
        (["class1.jpg", "class1_1.jpg", "class1_2.jpg"], [[0], [1], [2]]),
        (["1.jpg", "2.jpg", "cat_1.jpg", "cat_2.jpg"], [[0], [1], [2], [3]]),
        (["street_noise_1.jpg", "street_noise_2.jpg", "carrot.jpg"], [[0], [1], [2]]),
    ],
)
def test_augmented_copies_are_grouped_by_name(file_names, expected_groups):
    assert (
        find_groups([Path(name) for name in file_names], [None] * len(file_names))
        == expected_groups
    )


@pytest.mark.parametrize(
    ("expected_split", "names"),
    [
        (
            "train",
            "train Training_Set seg_train trainset train2017 obj_train_data 训练集 train_val",
        ),
        ("val", "val valid Validation instances_val2017 valData 验证集"),
        ("test", "test TestImages test_images seg_test TEST test1 测试集 測試"),
        (None, "invalid contest valley trainers train_test_split images"),
    ],
)
def test_parse_split_name_recognizes_variants(expected_split, names):
    assert {parse_split_name(name) for name in names.split()} == {expected_split}
