"""Grouping the images that derive from one source image."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path

ROBOFLOW_COPY_PATTERN = re.compile(r"(.+?)\.rf\.\w+")
AUGMENTOR_COPY_PATTERN = re.compile(r".*_original_(.+)\.\w+_[0-9a-f-]{36}")
AUGMENTATION_WORD_REGEX = (
    r"(?:aug(?:ment(?:ed|ation)?)?|[hv]?flip(?:ped)?(?:[-_]?(?:lr|ud|h|v))?|mirror(?:ed)?"
    r"|rot(?:ated?|ation)?|blur(?:red)?|nois[ey]|bright(?:ness)?|contrast|crop(?:ped)?"
    r"|zoom(?:ed)?|shift(?:ed)?|orig(?:inal)?|copy|副本|shear(?:ed)?|scaled|translated|resized"
    r"|(?:horizontal|vertical)[-_ ]?flip|flip(?:ped)?[-_ ]?(?:horizontal|vertical|tb)"
    r"|(?:new)?\d{1,3}deg|翻转|旋转|镜像|增强)"
)
AUGMENTATION_AFFIX_PATTERN = re.compile(
    rf"^(?:aug(?:mented)?|[hv]?flip(?:ped)?|rot(?:ated)?|copy of)\d*[-_ ]+"
    rf"|[-_ .]+{AUGMENTATION_WORD_REGEX}(?:[-_ .\d()]|{AUGMENTATION_WORD_REGEX})*$",
    re.IGNORECASE,
)
SEPARATOR_PATTERN = re.compile(r"[-_ .(]+|(?<=\d)(?=[^\W\d_])")  # also between a digit and a letter


def find_groups(paths: Sequence[Path], content_ids: Sequence[Hashable]) -> list[list[int]]:
    """Group the indices of identical images and of augmented copies, in order of first index.

    Args:
        paths: the images' files.
        content_ids: equal for identical images; None where unknown.
    """
    parent_indices = list(range(len(paths)))  # a union-find forest

    def find_root(index: int) -> int:
        while parent_indices[index] != index:
            parent_indices[index] = parent_indices[parent_indices[index]]
            index = parent_indices[index]
        return index

    for keys in (content_ids, find_source_keys(paths)):
        first_index_by_key: dict[Hashable, int] = {}
        for index, key in enumerate(keys):
            if key is not None:
                first_index = first_index_by_key.setdefault(key, index)
                parent_indices[find_root(index)] = find_root(first_index)
    indices_by_root = defaultdict(list)
    for index in range(len(paths)):
        indices_by_root[find_root(index)].append(index)
    return list(indices_by_root.values())


def find_source_keys(paths: Sequence[Path]) -> list[Hashable]:
    """Return a key for each of `paths`, equal for an image and its augmented copies, or None.

    A copy belongs to the source in its own directory, or else to any source of that name.
    """
    source_stem_by_path = _find_source_stems(paths)
    source_stems = [_remove_affixes(source_stem_by_path.get(path, path.stem)) for path in paths]
    if source_stems == [path.stem for path in paths]:
        return [None] * len(paths)
    all_stems = {path.stem for path in paths}
    local_pairs = {(path.parent, path.stem) for path in paths}
    source_pairs = [(path.parent, stem) for path, stem in zip(paths, source_stems, strict=True)]
    # "street_noise_12" has no source, since "street" has no digit and names no image.
    global_stems = {
        stem
        for path, (parent, stem) in zip(paths, source_pairs, strict=True)
        if (parent, stem) not in local_pairs
        if ".rf." in path.stem or stem in all_stems or re.search(r"\d", stem)
    }
    key_by_pair: dict[tuple[Path, str], Hashable] = {pair: pair for pair in local_pairs}
    return [
        stem if stem in global_stems else key_by_pair.get((parent, stem))
        for parent, stem in source_pairs
    ]


def _find_source_stems(paths: Sequence[Path]) -> dict[Path, str]:
    """Map each of `paths` like "cat7_dark" or "dark_cat7" to "cat7", if an image has that stem.

    The source's stem must have a digit, since "images (2)" is not a copy of "images". A
    directory needs two such sources, since "class1_2" is not a copy of "class1". A numeric stem
    such as "7" is a source only in its own directory.
    """
    paths_by_directory = defaultdict(list)
    for path in paths:
        paths_by_directory[path.parent].append(path)
    numbered_stems = {path.stem for path in paths if re.search(r"\d", path.stem)}
    source_stem_by_path: dict[Path, str] = {}
    for sibling_paths in paths_by_directory.values():
        sibling_stems = {path.stem for path in sibling_paths}
        source_stem_by_sibling = {}
        for path in sibling_paths:
            candidate_stems = [
                stem
                for stem in _list_stem_parts(path.stem)
                if stem in numbered_stems and (stem in sibling_stems or not stem.isdigit())
            ]
            if candidate_stems:
                source_stem_by_sibling[path] = min(candidate_stems, key=len)
        if len(set(source_stem_by_sibling.values())) > 1:
            source_stem_by_path |= source_stem_by_sibling
    return source_stem_by_path


def _list_stem_parts(stem: str) -> list[str]:
    """List the parts of `stem` before and after each separator, without a trailing counter."""
    separators = list(SEPARATOR_PATTERN.finditer(stem))
    prefixes = [stem[: separator.start()] for separator in separators]
    suffixes = [stem[separator.end() :] for separator in separators]
    return prefixes + [suffix for suffix in suffixes if not suffix.isdigit()]


def _remove_affixes(stem: str) -> str:
    """Remove the augmentation affixes from `stem`: "cat7_flip" gives "cat7"."""
    match = ROBOFLOW_COPY_PATTERN.match(stem) or AUGMENTOR_COPY_PATTERN.fullmatch(stem)
    if match:
        stem = re.sub(r"_(jpe?g|png|webp|bmp)$", "", match[1], flags=re.IGNORECASE)
    return AUGMENTATION_AFFIX_PATTERN.sub("", stem) or stem
