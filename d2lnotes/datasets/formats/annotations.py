"""The format-independent result of parsing a detection label file."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from d2lnotes.datasets.files import read_text

type Size = tuple[int, int]  # (width, height) in pixels

MAX_LABEL_FILE_BYTES = 100_000_000
MAX_NORMALIZED_COORDINATE = 1.5  # allows out-of-bounds boxes; a larger value is in pixels
OVERHANG_TOLERANCE = 0.05  # as a fraction of the image's size
PARSE_ERRORS = (TypeError, ValueError, AttributeError, OverflowError, RecursionError, SyntaxError)
CORNER_NAMES = ("xmin", "ymin", "xmax", "ymax")


@dataclass
class ObjectAnnotation:
    """The class name, box, flags and segmentation of one object in a label file."""

    class_name: str
    box: list[float]  # (x1, y1, x2, y2)
    is_difficult: bool = False
    iscrowd: bool = False
    segmentation: Any = None  # a list of polygons or a run-length encoding (RLE), as in COCO

    @property
    def is_ignored(self) -> bool:
        """Return whether a detection of this object is neither a true nor a false positive."""
        return self.is_difficult or self.iscrowd

    @property
    def has_area(self) -> bool:
        """Return whether the box has a width and a height."""
        return self.box[0] != self.box[2] and self.box[1] != self.box[3]


@dataclass
class ImageAnnotation:
    """The objects of one image."""

    label_path: Path
    objects: list[ObjectAnnotation] = field(default_factory=list)
    stated_size: Size = (0, 0)  # the image's size according to the label file; (0, 0) if unknown
    image_name: str = ""  # a file name or stem, which may include directories
    split: str | None = None
    is_normalized: bool = False  # whether coordinates are fractions of the image's size
    # `infer_coordinate_frames` sets these two, which describe the image that was labeled.
    frame_size: Size = (1, 1)  # (1, 1) for normalized coordinates
    orientation: int = 1  # the EXIF orientation that makes it upright


@contextmanager
def report_errors(problem: str) -> Iterator[None]:
    """Convert the errors that malformed labels cause to a ValueError that starts with `problem`."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{problem} (it lacks {error}): export it again.") from error
    except PARSE_ERRORS as error:
        raise ValueError(f"{problem} ({error}): export it again.") from error


def parse_floats(values: Iterable[Any]) -> list[float]:
    """Convert `values` to floats, and raise ValueError for a NaN or an infinity."""
    floats = [float(value) for value in values]
    if not all(map(math.isfinite, floats)):
        raise ValueError("a number is not finite")
    return floats


def parse_corners(cells: list[str], location: str) -> list[float]:
    """Convert the four `cells` of a box to floats. An error names their `location`."""
    try:
        return parse_floats(cells)
    except ValueError as error:
        raise ValueError(
            f"{location} has the corners {cells}: write each of {', '.join(CORNER_NAMES)} as a "
            "number such as 12.5."
        ) from error


def parse_size(width: Any, height: Any) -> Size:
    """Round `width` and `height` to pixels, or return (0, 0) if either is not a number."""
    try:
        width, height = parse_floats([width, height])
    except TypeError, ValueError:
        return (0, 0)
    return round(width), round(height)


def parse_flag(value: Any) -> bool:
    """Return whether `value` is 1, 1.0 or true, ignoring case and surrounding whitespace."""
    return str(value).strip().lower() in ("1", "1.0", "true")


def is_polygon(coordinates: Any) -> bool:
    """Return whether `coordinates` is a flat list of at least three x, y pairs."""
    return isinstance(coordinates, list) and len(coordinates) >= 3 * 2


def compute_enclosing_box(coordinates: list[float]) -> list[float]:
    """Return the (x1, y1, x2, y2) box around `coordinates`, a flat list of x, y, x, y..."""
    xs, ys = coordinates[0::2], coordinates[1::2]
    return [min(xs), min(ys), max(xs), max(ys)]


def validate_file_size(path: Path) -> None:
    """Raise ValueError if the label file at `path` is too large to parse in memory."""
    if path.stat().st_size > MAX_LABEL_FILE_BYTES:
        raise ValueError(
            f"{path} is over {MAX_LABEL_FILE_BYTES // 10**6} MB: export a subset of the dataset."
        )


def read_label_text(path: Path, encoding: str) -> str:
    """Decode the label file at `path` with `encoding`, after checking its size."""
    validate_file_size(path)
    return read_text(path, encoding)


def read_json(path: Path, encoding: str) -> Any:
    """Parse the JSON file at `path`, decoded with `encoding`."""
    text = read_label_text(path, encoding)
    with report_errors(f"{path} is not valid JSON"):
        return json.loads(text)
