"""Parse YOLO text: one file for each image, with a row of normalized coordinates for each object.

A row is a class index followed by a box (center x, center y, width, height), by a box and
keypoints, or by the vertices of a polygon.
"""

from pathlib import Path
from typing import NamedTuple

from d2lnotes.datasets.formats.annotations import (
    MAX_NORMALIZED_COORDINATE,
    OVERHANG_TOLERANCE,
    ImageAnnotation,
    ObjectAnnotation,
    compute_enclosing_box,
    parse_floats,
    read_label_text,
)
from d2lnotes.datasets.formats.yolo_config import YoloConfig, is_class_list
from d2lnotes.datasets.split_names import parse_split_name

DOCUMENT_PREFIXES = ("readme", "license", "licence", "requirements")
MAX_BOX_VALUES = 5  # a fifth value is a confidence score or a track id
MIN_PLAUSIBLE_FRACTION = 0.8  # of the rows, for keypoints to be a possible reading


class YoloRow(NamedTuple):
    """One line of a label file."""

    location: str  # the file and the line number, for error messages
    class_index: int
    values: list[float]

    @property
    def box(self) -> list[float]:
        """Convert the first four values to (x1, y1, x2, y2)."""
        x, y, width, height = self.values[:4]
        return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def select_label_files(text_paths: list[Path], image_paths: list[Path]) -> list[Path]:
    """Return the `text_paths` that are named like an image, or are no document or list."""
    image_stems = {path.stem for path in image_paths}

    def is_metadata(path: Path) -> bool:
        is_split_list = "ImageSets" in path.parts or parse_split_name(path.stem) is not None
        return (
            is_split_list or is_class_list(path) or path.name.lower().startswith(DOCUMENT_PREFIXES)
        )

    return [path for path in text_paths if path.stem in image_stems or not is_metadata(path)]


def read_yolo(paths: list[Path], config: YoloConfig, encoding: str) -> list[ImageAnnotation]:
    """Parse the label files at `paths`, to all of which `config` applies."""
    rows_by_path = {path: _read_rows(path, encoding) for path in paths}
    has_keypoints = _has_keypoints([row for rows in rows_by_path.values() for row in rows], config)
    return [
        ImageAnnotation(
            path, [_parse_object(row, config, has_keypoints) for row in rows], is_normalized=True
        )
        for path, rows in rows_by_path.items()
    ]


def _read_rows(path: Path, encoding: str) -> list[YoloRow]:
    """Parse the non-blank lines of the label file at `path`."""
    rows = []
    for line_number, line in enumerate(read_label_text(path, encoding).splitlines(), start=1):
        if not line.strip():
            continue
        location = f"{path}, line {line_number},"
        try:
            numbers = parse_floats(line.split())
        except ValueError:
            numbers = []
        if len(numbers) < 5 or numbers[0] < 0 or not numbers[0].is_integer():
            raise ValueError(
                f"{location} reads {line[:60]!r}: write class, center x, center y, width and "
                "height, as in '0 0.5 0.5 0.2 0.1'."
            )
        if max(numbers[1:5]) > MAX_NORMALIZED_COORDINATE:
            raise ValueError(f"{location} is in pixels: divide by the image's width and height.")
        rows.append(YoloRow(location, int(numbers[0]), numbers[1:]))
    return rows


def _parse_object(row: YoloRow, config: YoloConfig, has_keypoints: bool) -> ObjectAnnotation:
    """Convert `row` to an object with a normalized box, and a class name from `config`."""
    if config.class_names and row.class_index not in config.class_names:
        raise ValueError(
            f"{row.location} has class {row.class_index}, which is not among the "
            f"{len(config.class_names)} in {config.path}: count from 0, or add its name."
        )
    class_name = config.class_names.get(row.class_index, f"class {row.class_index}")
    if has_keypoints or len(row.values) <= MAX_BOX_VALUES:
        return ObjectAnnotation(class_name, row.box)
    if len(row.values) % 2 or max(row.values) > MAX_NORMALIZED_COORDINATE:
        raise ValueError(
            f"{row.location} is neither a box nor a polygon of normalized x, y pairs: if it has "
            "keypoints, write `task: pose` in data.yaml."
        )
    return ObjectAnnotation(class_name, compute_enclosing_box(row.values))


def _has_keypoints(rows: list[YoloRow], config: YoloConfig) -> bool:
    """Return whether the `rows` with over `MAX_BOX_VALUES` values are keypoints, not polygons.

    Raises:
        ValueError: if `config.task` is None, and the rows are valid as both.
    """
    rows = [row for row in rows if len(row.values) > MAX_BOX_VALUES]
    if config.task is not None or not rows:
        return config.task == "pose"
    lengths = {len(row.values) for row in rows}
    if all((length - 4) % 3 == 0 for length in lengths):  # a box, then (x, y, visibility) triplets
        visibilities = {value for row in rows for value in row.values[6::3]}
        if visibilities <= {0, 1, 2} and (
            2 in visibilities or any(length % 2 for length in lengths)
        ):
            return True
    num_classes = len({row.class_index for row in rows})
    if len({(row.class_index, len(row.values)) for row in rows}) > num_classes:
        return False  # the number of keypoints is fixed within a class
    plausible_rows = [row for row in rows if _contains_points([0, 0, 1, 1], row.box)]
    if config.is_yaml:  # a pose dataset's YAML normally has kpt_shape, so require more evidence
        plausible_rows = [
            row for row in plausible_rows if _contains_points(row.box, row.values[4:])
        ]
    if len(plausible_rows) < MIN_PLAUSIBLE_FRACTION * len(rows):
        return False
    raise ValueError(
        f"{plausible_rows[0].location} may be a box with keypoints, or a polygon: in a "
        "data.yaml beside the labels, write `task: pose` (or kpt_shape) for keypoints, or "
        "`task: segment` for polygons."
    )


def _contains_points(box: list[float], coordinates: list[float]) -> bool:
    """Return whether `box` contains the x, y pairs in `coordinates`, except unlabeled (0, 0)."""
    x1, y1, x2, y2 = box
    margin = OVERHANG_TOLERANCE
    return all(
        x1 - margin <= x <= x2 + margin and y1 - margin <= y <= y2 + margin
        for x, y in zip(coordinates[0::2], coordinates[1::2], strict=False)
        if (x, y) != (0, 0)
    )
