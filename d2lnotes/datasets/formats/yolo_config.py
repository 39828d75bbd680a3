"""Find the configuration of a YOLO label file: an Ultralytics YAML file, or a class list."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from d2lnotes.datasets.files import find_common_directory, normalize_name, read_lines
from d2lnotes.datasets.formats.annotations import read_label_text, validate_file_size
from d2lnotes.datasets.formats.class_names import CLASS_LIST_NAMES
from d2lnotes.datasets.segmentation.directories import IMAGE_DIRECTORY_NAMES
from d2lnotes.datasets.split_names import parse_split_name

type PathParts = tuple[str, ...]  # far faster to slice and hash than a Path

YAML_SUFFIXES = (".yaml", ".yml")


class SplitMatch(NamedTuple):
    """A YAML path that resolves to an image."""

    split: str
    quality: tuple[bool, int]  # whether it resolves as written, and its number of matching parts


@dataclass(eq=False)
class YoloConfig:
    """The class names, task and splits that one file declares."""

    path: Path
    class_names: dict[int, str] = field(default_factory=dict)
    task: str | None = None  # "pose", "segment" or "obb"
    split_by_entry: dict[str, str] = field(default_factory=dict)  # of directories and list files
    match_by_image: dict[Path, SplitMatch] = field(default_factory=dict)

    @property
    def is_yaml(self) -> bool:
        """Return whether the configuration was read from a YAML file."""
        return self.path.suffix.lower() in YAML_SUFFIXES


def read_configs(files: list[Path], image_paths: list[Path], encoding: str) -> list[YoloConfig]:
    """Read the YAML `files`, and the class lists too unless a YAML describes `image_paths`.

    Without either, the result is one empty configuration.
    """
    yaml_paths = [path for path in files if path.suffix.lower() in YAML_SUFFIXES]
    yaml_paths.sort(key=lambda path: path.stem != "data")
    configs = list(filter(None, (_read_yaml(path, encoding) for path in yaml_paths)))
    known_paths = {parts for path in files for parts in _list_ancestors(path)}
    for config in configs:
        config.match_by_image = _match_images(config, image_paths, known_paths, encoding)
    if not any(config.class_names and config.match_by_image for config in configs):
        task = next((config.task for config in configs if not config.class_names), None)
        for path in filter(is_class_list, files):
            configs.append(YoloConfig(path, _read_class_list(path, encoding), task))
    return configs or [YoloConfig(Path())]


def select_config(configs: list[YoloConfig], image_path: Path, label_path: Path) -> YoloConfig:
    """Return the one of `configs` that is most specific to `image_path` and its `label_path`.

    Raises:
        ValueError: if two apply equally well, and their class names differ.
    """

    def compute_rank(config: YoloConfig) -> tuple[Any, ...]:
        match = config.match_by_image.get(image_path)
        describes_other_images = bool(config.split_by_entry) and not config.match_by_image
        directory = config.path.parts[:-1]
        ancestor_depth = len(directory) if label_path.parts[: len(directory)] == directory else -1
        quality = match.quality if match else (False, -1)
        return (
            bool(config.class_names),
            quality,
            not describes_other_images,
            ancestor_depth,
            config.is_yaml,
        )

    best_config = max(configs, key=compute_rank)
    for config in configs:
        if config.class_names != best_config.class_names and compute_rank(config) == compute_rank(
            best_config
        ):
            raise ValueError(
                f"{best_config.path} and {config.path} give different class names for "
                f"{label_path}: remove the one that does not describe this dataset."
            )
    return best_config


def is_class_list(path: Path) -> bool:
    """Return whether `path` is named like classes.txt or obj.names."""
    return path.name.lower() in CLASS_LIST_NAMES or path.suffix.lower() in (".names", ".labels")


def _read_class_list(path: Path, encoding: str) -> dict[int, str]:
    """Map each index to its class name in the file at `path`, which has one on each line."""
    validate_file_size(path)
    lines = read_lines(path, encoding)
    matches = [re.fullmatch(rf"{index}[\s:,]+(.+)", line) for index, line in enumerate(lines)]
    if all(matches):  # each name follows its own index, as in "0: cat"
        lines = [match[1] for match in matches if match]
    return dict(enumerate(map(normalize_name, lines)))


def _read_yaml(path: Path, encoding: str) -> YoloConfig | None:
    """Parse the YAML file at `path`, or return None if it does not describe a dataset."""
    try:
        # BaseLoader builds only strings, lists and dicts, so a class named `no` is not False.
        document = yaml.load(read_label_text(path, encoding), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        problem_mark = getattr(error, "problem_mark", None)
        line_hint = f" at line {problem_mark.line + 1}" if problem_mark else ""
        raise ValueError(f"{path} is not valid YAML{line_hint}: correct it.") from error
    if not isinstance(document, dict):
        return None
    task = "pose" if document.get("kpt_shape") else document.get("task")
    task = task if task in ("pose", "segment", "obb") else None
    is_training_log = "epochs" in document  # Ultralytics' args.yaml has `task` too
    if not document.get("names") and (task is None or is_training_log):
        return None
    config = YoloConfig(path, _parse_class_names(document.get("names") or [], path), task)
    base_path = document["path"] if isinstance(document.get("path"), str) else ""
    for split in ("train", "val", "test"):  # the first split that names a path keeps it
        for value in (value for key, value in document.items() if parse_split_name(key) == split):
            for entry in value if isinstance(value, list) else [value]:
                if entry and isinstance(entry, str):
                    config.split_by_entry.setdefault(f"{base_path}/{entry}", split)
    return config


def _parse_class_names(names: Any, path: Path) -> dict[int, str]:
    """Convert `names`, a list or a mapping from index to name, to a dict in index order."""
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        key.isdecimal() and isinstance(names[key], str) for key in names
    ):
        raise ValueError(f"{path} has no list of classes: write `names: [cat, dog]`.")
    return {
        int(key): normalize_name(names[key]) or f"class {key}" for key in sorted(names, key=int)
    }


def _match_images(
    config: YoloConfig, image_paths: list[Path], known_paths: set[PathParts], encoding: str
) -> dict[Path, SplitMatch]:
    """Find the `image_paths` that `config` names: by their directory, or in a list file."""
    bases = [config.path.parts[:-1], *_list_ancestors(find_common_directory(image_paths)), ()]
    match_by_parts: dict[PathParts, SplitMatch] = {}
    for entry, split in config.split_by_entry.items():
        parts, quality = _resolve_path(entry, bases, known_paths)
        targets = [parts]
        if parts and parts[-1].lower().endswith(".txt"):
            lines = read_lines(Path(*parts), encoding)
            targets = [_resolve_path(line, [parts[:-1], *bases], known_paths)[0] for line in lines]
        for target in targets:
            match_by_parts.setdefault(target, SplitMatch(split, quality))
    return {
        path: match_by_parts[parts]
        for path in image_paths
        for parts in reversed(_list_ancestors(path))  # the innermost match comes last, and counts
        if parts in match_by_parts
    }


def _resolve_path(
    path: str, bases: Sequence[PathParts], known_paths: set[PathParts]
) -> tuple[PathParts, tuple[bool, int]]:
    """Find the longest suffix of `path` that is in `known_paths` below one of the `bases`.

    The prefix is stale once a dataset has moved. Returns the resolved parts, which are empty if no
    suffix exists, and their `SplitMatch.quality`.
    """
    parts = tuple(part for part in path.replace("\\", "/").split("/") if part.strip("."))
    # "train/images" must not be reduced to "images", which contains the other splits too.
    has_split_parent = len(parts) > 1 and parse_split_name(parts[-2]) is not None
    keeps_parent = has_split_parent and parts[-1].lower() in IMAGE_DIRECTORY_NAMES
    for start_index in range(len(parts) - keeps_parent):
        for base in bases:
            if base + parts[start_index:] in known_paths:
                return base + parts[start_index:], (start_index == 0, len(parts) - start_index)
    return (), (False, 0)


def _list_ancestors(path: Path) -> list[PathParts]:
    """List `path` and the directories above it, innermost first."""
    parts = path.parts
    return [parts[:end_index] for end_index in range(len(parts), 0, -1)]
