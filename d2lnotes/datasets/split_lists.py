"""Reading the splits that list files declare, and merging them with those of directories."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from d2lnotes.datasets.files import (
    Directory,
    assign_to_images,
    find_common_directory,
    normalize_name,
    read_lines,
)
from d2lnotes.datasets.split_names import (
    find_split_directories,
    parse_split_name,
    remove_split_words,
)

FOLD_PATTERN = re.compile(r"(?<!\d)\d\d?$")
IMAGE_SUFFIX_PATTERN = re.compile(r"\.(?:jpe?g|png|bmp|tiff?|webp|heic)$")
LIST_SUFFIXES = (".txt", ".lst", ".list")
# An image that several lists name belongs to the last of these.
LIST_PRECEDENCE = ("train", "val", "test")


def find_declared_splits(
    image_paths: Sequence[Path],
    files: Sequence[Path],
    encoding: str = "utf-8",
    task: str = "Main",
    class_names: Collection[str] = (),
) -> dict[Path, str]:
    """Map `image_paths` to their declared splits, from list files or else directory names.

    Args:
        image_paths: the dataset's images.
        files: all files of the dataset.
        encoding: the encoding of the list files.
        task: the subdirectory of Pascal VOC's `ImageSets` to read.
        class_names: the labels' classes. Directories that are all named after these, such as
            train/ and test_tube/, are not splits.
    """
    if not image_paths:
        return {}
    root = Directory(find_common_directory(image_paths), image_paths)
    split_by_directory = find_split_directories(root)
    are_classes = all(directory.name in class_names for directory in split_by_directory)
    split_by_path = {} if are_classes else assign_to_images(split_by_directory)
    return merge_splits(split_by_path, read_split_lists(image_paths, files, encoding, task))


def merge_splits(
    split_by_path: dict[Path, str], listed_split_by_path: dict[Path, str]
) -> dict[Path, str]:
    """Merge two mappings. `listed_split_by_path` takes precedence unless it has only "train".

    A lone `train.txt` or `train.csv` often lists every image, including those in `val/`.
    """
    if set(listed_split_by_path.values()) == {"train"}:
        return listed_split_by_path | split_by_path
    return split_by_path | listed_split_by_path


def read_split_lists(
    image_paths: Sequence[Path], files: Sequence[Path], encoding: str = "utf-8", task: str = "Main"
) -> dict[Path, str]:
    """Map `image_paths` to the splits of the list `files`, such as `val.txt`, that name them."""
    image_stems = {path.stem for path in image_paths}
    split_by_list = _find_list_files(files, image_stems, task)
    image_lookup = ImageLookup(image_paths if split_by_list else [])
    split_by_path = {}
    for list_path, split in split_by_list.items():
        for line in read_lines(list_path, encoding):
            # A label or a mask's path may follow the image's name.
            candidate_names = (line, line.rsplit(maxsplit=1)[0], re.split(r"[\s,]", line)[0])
            matches = (image_lookup.find_image(name, list_path) for name in candidate_names)
            path = next(filter(None, matches), None)
            if path:
                split_by_path[path] = split
    return split_by_path


class ImageLookup:
    """Finds the image that a list file or a CSV file names, with or without path and suffix."""

    def __init__(self, image_paths: Sequence[Path]) -> None:
        self._paths_by_name: dict[str, list[Path]] = defaultdict(list)
        for path in image_paths:
            directory_name = normalize_name(path.parent.name).lower()
            for name in {normalize_name(name).lower() for name in (path.name, path.stem)}:
                self._paths_by_name[name].append(path)
                self._paths_by_name[f"{directory_name}/{name}"].append(path)

    def find_candidates(self, name: str) -> list[Path]:
        """List the images that match the path `name`, retrying without the file suffix."""
        parts = _split_path(name)
        keys = ["/".join(parts[-2:]), "/".join(parts[-1:])]
        keys += [IMAGE_SUFFIX_PATTERN.sub("", key) for key in keys]
        return next(filter(None, map(self._paths_by_name.get, keys)), [])

    def find_image(self, name: str, list_path: Path) -> Path | None:
        """Resolve `name`, an entry of `list_path`, to an image. Several matches are an error."""
        paths = self.find_candidates(name)
        if len(paths) < 2:
            return paths[0] if paths else None
        directory_names = _split_path(name)[:-1]
        scores = {path: _score_match(path, directory_names, list_path) for path in paths}
        best_path, second_path, *_ = sorted(paths, key=scores.__getitem__, reverse=True)
        if scores[best_path] == scores[second_path]:
            raise ValueError(
                f"{list_path} names {name!r}, which matches both {best_path} and {second_path}: "
                "write the directory and the suffix too, or rename one image."
            )
        return best_path


def _split_path(name: str) -> tuple[str, ...]:
    """Split the POSIX or Windows path `name` into normalized, lowercase components."""
    return PurePosixPath(normalize_name(name).lower().replace("\\", "/")).parts


def _score_match(path: Path, directory_names: Sequence[str], list_path: Path) -> tuple[int, ...]:
    """Score `path` by its overlap with `directory_names`, then its proximity to `list_path`."""
    actual_names = [normalize_name(name).lower() for name in path.parent.parts]
    common_directory = find_common_directory([path, list_path])
    relative_names = path.parent.relative_to(common_directory).parts
    list_split = parse_split_name(list_path.stem) or "train"
    return (
        sum(name in actual_names for name in directory_names),
        len(common_directory.parts),
        any(parse_split_name(name) == list_split for name in relative_names),
        -len(relative_names),
    )


def _find_list_files(files: Sequence[Path], image_stems: set[str], task: str) -> dict[Path, str]:
    """Map the list files among `files` to their splits, in the order of `LIST_PRECEDENCE`."""
    split_by_list = {
        path: split
        for path in files
        if path.suffix.lower() in LIST_SUFFIXES and path.stem not in image_stems
        if (split := parse_split_name(path.stem))
    }
    # Pascal VOC has lists for each task, and lists such as `cat_val.txt` for each class.
    voc_paths = [path for path in split_by_list if path.parent.parent.name.lower() == "imagesets"]
    paths = [path for path in voc_paths if path.parent.name.lower() == task.lower()] or [
        path
        for path in split_by_list
        if path not in voc_paths or path.parent.name.lower() == "main"
    ]
    paths = _select_first_fold(_select_split_lists(paths))
    paths.sort(key=lambda path: LIST_PRECEDENCE.index(split_by_list[path]))
    return {path: split_by_list[path] for path in paths}


def _select_split_lists(paths: Sequence[Path]) -> list[Path]:
    """Select `paths` like "train.txt", or else pairs like "cats_train.txt" and "cats_test.txt"."""
    qualifiers = {path: remove_split_words(path.stem) for path in paths}
    splits_by_qualifier = defaultdict(set)
    for path, qualifier in qualifiers.items():
        splits_by_qualifier[qualifier].add(parse_split_name(path.stem))
    paired_paths = [path for path in paths if len(splits_by_qualifier[qualifiers[path]]) > 1]
    return [path for path in paths if not qualifiers[path]] or paired_paths


def _select_first_fold(paths: Sequence[Path]) -> list[Path]:
    """Select the `paths` of the lowest-numbered fold: "train1.txt", but not "train2.txt"."""
    folds = {path: int(match[0]) for path in paths if (match := FOLD_PATTERN.search(path.stem))}
    first_fold = min(folds.values(), default=0)
    return [path for path in paths if folds.get(path, first_fold) == first_fold]
