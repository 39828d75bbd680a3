"""Finding the images to predict on, and naming their output files."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from d2lnotes.datasets.images import find_images

OVERLAYS_DIRECTORY_NAME = "overlays"
MASKS_DIRECTORY_NAME = "masks"
COCO_FILE_NAME = "predictions.json"
LABELS_FILE_NAME = "predictions.csv"
CLASSES_FILE_NAME = "classes.csv"


class InputImage(NamedTuple):
    """An image file, and its names in the output."""

    path: Path
    file_name: str  # relative to the directory that contains all inputs, with forward slashes
    output_stem: str  # unique; the relative path, without a suffix, of each file made from it


def find_input_images(input_paths: Sequence[Path], output_directory: Path) -> list[InputImage]:
    """List the files in `input_paths` and the images below its directories, each once.

    The search skips `output_directory`, and the images that earlier predictions wrote.
    """
    image_paths: list[Path] = []
    root_directories = []
    for input_path in input_paths:
        path = Path(os.path.normpath(input_path.expanduser().absolute()))
        if not path.exists():
            raise FileNotFoundError(f"{input_path} does not exist: pass images or directories.")
        root_directories.append(path if path.is_dir() else path.parent)
        image_paths += _search_directory(path, output_directory) if path.is_dir() else [path]
    if not image_paths:
        raise FileNotFoundError(
            f"{input_paths[0]} contains only the output of predictions: pass the original images."
        )
    image_paths = list(dict.fromkeys(image_paths))
    common_directory = os.path.commonpath(root_directories)
    relative_paths = [path.relative_to(common_directory) for path in image_paths]
    file_names = [path.as_posix() for path in relative_paths]
    output_stems = _choose_output_stems(relative_paths)
    return list(map(InputImage, image_paths, file_names, output_stems, strict=True))


def _search_directory(directory: Path, output_directory: Path) -> list[Path]:
    """List the images below `directory` that are in no subdirectory of output."""
    image_paths = find_images(directory)
    subdirectories = {
        directory / parent
        for image_directory in {path.parent for path in image_paths}
        for parent in (image_directory / "image").relative_to(directory).parents[:-1]
    }
    resolved_output_directory = output_directory.resolve()
    skipped_directories = {
        subdirectory
        for subdirectory in subdirectories
        if subdirectory.resolve() == resolved_output_directory or _is_earlier_output(subdirectory)
    }
    return [path for path in image_paths if skipped_directories.isdisjoint(path.parents)]


def _is_earlier_output(directory: Path) -> bool:
    """Return whether `directory` holds the overlays or the masks of an earlier prediction."""
    index_file_names = (COCO_FILE_NAME, LABELS_FILE_NAME, CLASSES_FILE_NAME)
    return (
        directory.name in (OVERLAYS_DIRECTORY_NAME, MASKS_DIRECTORY_NAME)
        and (directory.parent / OVERLAYS_DIRECTORY_NAME).is_dir()
        and any((directory.parent / name).is_file() for name in index_file_names)
    )


def _choose_output_stems(relative_paths: Sequence[Path]) -> list[str]:
    """Give each of `relative_paths` a stem that is unique on a case-insensitive file system too.

    Images that differ only in their suffix keep it, and any remaining duplicate is numbered.
    """
    stems = [path.with_suffix("").as_posix() for path in relative_paths]
    count_by_stem = Counter(stem.casefold() for stem in stems)
    output_stem_by_key: dict[str, str] = {}
    for path, stem in zip(relative_paths, stems, strict=True):
        base_stem = stem if count_by_stem[stem.casefold()] == 1 else path.as_posix()
        output_stem, number = base_stem, 1
        while output_stem.casefold() in output_stem_by_key:
            number += 1
            output_stem = f"{base_stem}-{number}"
        output_stem_by_key[output_stem.casefold()] = output_stem
    return list(output_stem_by_key.values())
