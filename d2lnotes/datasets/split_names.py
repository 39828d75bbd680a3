"""Recognizing splits in the names of directories and files."""

import re
from collections.abc import Iterator
from functools import lru_cache

from d2lnotes.datasets.files import Directory

SPLIT_BY_WORD = {
    **dict.fromkeys(["train", "training", "trainval", "训练", "訓練"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "验证", "驗證"], "val"),
    **dict.fromkeys(["dev", "eval", "evaluation", "评估", "validacion", "validacao"], "val"),
    **dict.fromkeys(["test", "testing", "holdout", "heldout", "测试", "測試"], "test"),
    **dict.fromkeys(["trn", "entrenamiento", "entrainement", "treino", "treinamento"], "train"),
    **dict.fromkeys(["tst", "prueba", "teste"], "test"),
}
# Words that describe a directory's or a file's content, and name neither a split nor a class.
GENERIC_WORDS = (
    *("set", "sets", "data", "dataset", "datasets", "split", "list", "files", "dir", "and"),
    *("image", "images", "img", "imgs", "photos", "pictures", "label", "labels", "mask", "masks"),
    *("annot", "annotation", "annotations", "seg", "obj"),
    *("集", "数据", "数据集", "图片", "图像", "样本", "資料"),
)
# Abbreviations that are too short to name a split unless both occur: DUTS-TR and DUTS-TE.
SPLIT_ABBREVIATION_PATTERN = re.compile(r"(?<=[-_])T[RES]$|(?<=[a-z])T[res]$")
WORD_PATTERN = re.compile(
    r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|训练|訓練|验证|驗證|评估|测试|測試|[^\W\d_A-Za-z]"
)


@lru_cache(maxsize=4096)
def tokenize_name(name: str) -> tuple[str, ...]:
    """Split `name` into lowercase words: "TrainSet_2017" and "trainset" give ("train", "set")."""
    words: list[str] = []
    name = re.sub(r"(?i)\b(hold|held)[-_ ]out", r"\1out", name)
    for word in map(str.lower, WORD_PATTERN.findall(name)):
        prefixes = [prefix for prefix in SPLIT_BY_WORD if word.startswith(prefix)]
        prefix = max(prefixes, key=len, default="")
        remainder = word.removeprefix(prefix)
        words += [prefix, remainder] if prefix and remainder in GENERIC_WORDS else [word]
    return tuple(words)


def parse_split_name(name: str) -> str | None:
    """Return the split that `name` mentions, "train", "val" or "test", or None."""
    splits = {SPLIT_BY_WORD[word] for word in tokenize_name(name) if word in SPLIT_BY_WORD}
    if splits == {"train", "val"}:
        return "train"
    return splits.pop() if len(splits) == 1 else None


def remove_split_words(name: str) -> str:
    """Remove the split words and generic words from `name`: "cats_train_images" gives "cats"."""
    words = [word for word in tokenize_name(name) if word not in SPLIT_BY_WORD]
    remainder = "".join(word for word in words if word not in GENERIC_WORDS)
    return "" if remainder in GENERIC_WORDS else remainder


def find_split_directories(root: Directory) -> dict[Directory, str]:
    """Map the split directories below `root` to "train", "val" or "test".

    Only the shallowest directories of each split count, and the siblings of the training
    directory: other, deeper ones belong to a nested copy.
    """
    candidates = sorted(_walk_to_splits(root), key=lambda pair: len(pair[0].path.parts))
    abbreviated_splits = _find_abbreviated_splits(root)
    if abbreviated_splits and len({split for _, split in candidates}) < 2:
        return abbreviated_splits
    min_depth_by_split: dict[str, int] = {}
    outermost_directories, train_parents = set(), set()
    for directory, split in candidates:
        depth = len(directory.path.parts)
        if min_depth_by_split.setdefault(split, depth) == depth:
            outermost_directories.add(directory)
            if split == "train":
                train_parents.add(directory.path.parent)
    return {
        directory: split
        for directory, split in candidates
        if directory in outermost_directories or directory.path.parent in train_parents
    }


def _walk_to_splits(parent: Directory) -> Iterator[tuple[Directory, str]]:
    """Yield (directory, split) for the first split directory on each path down from `parent`."""
    has_several_splits = _count_child_splits(parent) > 1
    for child in parent.children:
        split = parse_split_name(child.name)
        # A qualified name, such as cats_train, needs a sibling of another split.
        is_split = has_several_splits or not remove_split_words(child.name)
        # The children of a directory such as train_val/ are the splits themselves.
        contains_splits = _count_child_splits(child) > 1 and not any(
            map(remove_split_words, child.child_names)
        )
        if split and is_split and not contains_splits:
            yield child, split
        else:
            yield from _walk_to_splits(child)


def _count_child_splits(directory: Directory) -> int:
    """Count the different splits that the names of the children of `directory` mention."""
    return len(set(map(parse_split_name, directory.child_names)) - {None})


def _find_abbreviated_splits(root: Directory) -> dict[Directory, str]:
    """Return the splits of `root` if it contains only a pair such as imagesTr and imagesTs."""
    base_names = {name[:-2] for name in root.child_names}
    if root.has_own_images or len(root.children) != 2 or len(base_names) != 1:
        return {}
    split_by_directory = {
        child: "train" if child.name.lower().endswith("tr") else "test"
        for child in root.children
        if SPLIT_ABBREVIATION_PATTERN.search(child.name)
    }
    return split_by_directory if len(set(split_by_directory.values())) == 2 else {}
