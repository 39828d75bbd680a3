"""Reading class labels from directory names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from d2lnotes.datasets.files import (
    Directory,
    assign_to_images,
    find_common_directory,
    normalize_name,
)
from d2lnotes.datasets.split_names import (
    GENERIC_WORDS,
    find_split_directories,
    parse_split_name,
    remove_split_words,
    tokenize_name,
)

# Split names that are also plausible class names, as in car/ and train/.
AMBIGUOUS_SPLIT_NAMES = ("train", "training", "valid")
# Directories of unlabeled images. "unknown" counts only where it has no sibling.
UNLABELED_DIRECTORY_PATTERN = re.compile(
    r"unlabell?ed|(?:to|single)?[-_ ]?predict(?:ions?)?|inference|待预测|未标注", re.IGNORECASE
)
# Words for a part or a version of a dataset, or of a class.
BATCH_WORDS = (
    *("part", "batch", "fold", "archive", "copy", "raw", "processed", "original", "augmented"),
    *("aug", "resized", "cropped"),
)
# Words for a rendering of the same images, as in PlantVillage's color/, grayscale/ and segmented/.
VARIANT_WORDS = (
    *("color", "colour", "colored", "coloured", "rgb", "gray", "grey", "grayscale", "greyscale"),
    *("scale", "segmented"),
)


def read_directory_labels(paths: Sequence[Path]) -> tuple[dict[Path, str], dict[Path, str]]:
    """Return (class names, splits) by path, inferred from the directories of `paths`.

    The layout is `class/image`, `split/class/image`, `class/split/image` or `class_split/image`.
    A training directory without classes, such as runs/classify/train, is ignored if a deeper one
    has classes.
    """
    label_by_path, split_by_path = _read_outermost_labels(paths)
    train_paths = {path for path, split in split_by_path.items() if split == "train"}
    if 0 < len(train_paths) < len(paths) and train_paths.isdisjoint(label_by_path):
        other_paths = [path for path in paths if path not in train_paths]
        nested_label_by_path, nested_split_by_path = _read_outermost_labels(other_paths)
        if "train" in map(nested_split_by_path.get, nested_label_by_path):
            return nested_label_by_path, nested_split_by_path
    return label_by_path, split_by_path


def find_shared_subdirectories(label_by_path: dict[Path, str]) -> list[str]:
    """List the subdirectory names, other than splits, that all classes in `label_by_path` have."""
    names_by_class: dict[str, set[str]] = defaultdict(set)
    for directory, class_name in {(path.parent, name) for path, name in label_by_path.items()}:
        child_by_parent = dict(pairwise([*map(normalize_name, directory.parts), ""]))
        names_by_class[class_name].add(child_by_parent.get(class_name, ""))
    shared_names = set.intersection(*names_by_class.values() or [set()])
    return sorted(name for name in shared_names if name and not parse_split_name(name))


def _read_outermost_labels(paths: Sequence[Path]) -> tuple[dict[Path, str], dict[Path, str]]:
    """Return (class names, splits) of `paths`, taking the outermost directories as the splits."""
    root = Directory(find_common_directory(paths), paths)
    split_by_directory = _remove_class_directories(find_split_directories(root))
    split_by_path = assign_to_images(split_by_directory)
    # Training images go first, so that their classes identify the class level of the others.
    parents = sorted(split_by_directory, key=lambda parent: split_by_directory[parent] != "train")
    if "train" not in split_by_directory.values():  # otherwise, images in no split are skipped
        other_paths = [path for path in paths if path not in split_by_path]
        parents.insert(0, Directory(root.path, other_paths))
    class_by_directory: dict[Directory, str] = {}
    for parent in parents:
        directories = _find_class_directories(parent, set(class_by_directory.values()))
        class_by_directory |= {directory: directory.name for directory in directories}
    class_by_directory = class_by_directory or _find_outer_classes(split_by_directory)
    return assign_to_images(class_by_directory), split_by_path


def _remove_class_directories(split_by_directory: dict[Directory, str]) -> dict[Directory, str]:
    """Remove the keys of `split_by_directory` that are classes, such as train/ beside car/."""
    leaves = [directory for directory in split_by_directory if not directory.children]
    qualifiers = {remove_split_words(leaf.name) for leaf in leaves}
    # Unlike cats_train/ and cats_test/, the classes bullet_train/ and test_tube/ differ in more.
    if (
        len(qualifiers) == len(split_by_directory)
        and len({leaf.path.parent for leaf in leaves}) == 1
        and all(
            remove_split_words(leaf.name) or leaf.name.lower() in AMBIGUOUS_SPLIT_NAMES
            for leaf in leaves
        )
    ):
        return {}
    # train/ is also a class if it has no subdirectory, and test/train/ exists.
    nested_names = {
        name
        for directory in split_by_directory
        if directory.children
        for name in {path.parent.name for path in directory.image_paths} - {directory.name}
    }
    return {
        directory: split
        for directory, split in split_by_directory.items()
        if directory.children or directory.name not in nested_names
    }


def _find_outer_classes(split_by_directory: dict[Directory, str]) -> dict[Directory, str]:
    """Name the class of each key of `split_by_directory`: cats/train and cats_train give "cats"."""
    parents = {directory: directory.path.parent for directory in split_by_directory}
    if len(set(parents.values())) > 1:
        return {directory: normalize_name(parent.name) for directory, parent in parents.items()}
    names = {directory: remove_split_words(directory.name) for directory in split_by_directory}
    names = {directory: name for directory, name in names.items() if name}
    train_names = {names[key] for key in names if split_by_directory[key] == "train"}
    return names if len(train_names) > 1 else {}


def _find_class_directories(parent: Directory, known_classes: set[str]) -> list[Directory]:
    """List the class directories below `parent`. Any of `known_classes` identifies their level."""
    children = [
        child for child in parent.children if not UNLABELED_DIRECTORY_PATTERN.fullmatch(child.name)
    ]
    names = {child.name for child in children}
    if names.isdisjoint(known_classes):
        wrapper = _find_wrapper_directory(children, parent)
        if wrapper:
            return _find_class_directories(wrapper, known_classes)
        if _are_batch_directories(children, parent, known_classes):
            return [grandchild for child in children for grandchild in child.children]
    # A directory that repeats its siblings is a nested copy of the dataset.
    return [
        child
        for child in children
        if len(child.child_names) < 2 or not child.child_names <= names - {child.name}
    ]


def _find_wrapper_directory(children: list[Directory], parent: Directory) -> Directory | None:
    """Return the one of the `children` of `parent` that wraps the class directories, or None."""
    if len(children) == 1:
        name = children[0].name
        is_placeholder = _is_generic_name(name) or name.lower() in ("unknown", parent.name.lower())
        return children[0] if children[0].children or is_placeholder else None
    branches = [child for child in children if len(child.child_names) > 1]
    if len(branches) != 1 or branches[0].child_names <= {child.name for child in children}:
        return None
    return branches[0] if _is_generic_name(branches[0].name) else None


def _are_batch_directories(
    children: list[Directory], parent: Directory, known_classes: set[str]
) -> bool:
    """Return whether the `children` of `parent` contain the classes, as part_1/ and part_2/ do.

    Raises:
        ValueError: if their shared subdirectories outnumber them, or if they may be variants
            (color, gray) or a wrapper. Either level could then name the classes.
    """
    names = {child.name for child in children}
    # A directory with images of its own is a class.
    nested_names = [child.child_names for child in children if not child.has_own_images]
    shared_names = set.intersection(*nested_names or [set()])
    if len(shared_names) < 2 or shared_names <= names:
        return False
    are_batches = all(
        _is_batch_name(name) and len(name) > 1 and not name.isdigit() for name in names
    )
    if are_batches or not shared_names.isdisjoint(known_classes):
        return True
    distinct_names = {re.sub(r"\d+", "", name) for name in shared_names if not _is_batch_name(name)}
    are_variants = len(distinct_names) > 1 and all(map(_is_variant_name, names))
    # flower_photos/{cup,pen} beside samples/1.jpg is more likely a wrapper than a class.
    is_wrapper = len(nested_names) == 1 and len(distinct_names) == len(names)
    if len(distinct_names) > len(names) or are_variants or is_wrapper:
        raise ValueError(
            f"The classes in {parent.path} could be {', '.join(sorted(names))}, or their "
            f"subdirectories {', '.join(sorted(shared_names)[:5])}: pass the directory that "
            "directly contains the classes, name split directories train and test, or move each "
            "class's images directly into its directory."
        )
    return False


def _is_batch_name(name: str) -> bool:
    """Return whether `name`, such as "batch_a" or "2024", contains no possible class name."""
    return all(
        word in BATCH_WORDS or word in GENERIC_WORDS or re.fullmatch("[a-z]", word)
        for word in tokenize_name(name)
    )


def _is_variant_name(name: str) -> bool:
    """Return whether `name`, such as "grayscale" or "raw", denotes a dataset variant."""
    words = [word for word in tokenize_name(name) if word not in GENERIC_WORDS]
    return bool(words) and all(word in VARIANT_WORDS or word in BATCH_WORDS for word in words)


def _is_generic_name(name: str) -> bool:
    """Return whether `name`, such as "images" or "test", has only generic or split words."""
    return bool(tokenize_name(name)) and not remove_split_words(name)
