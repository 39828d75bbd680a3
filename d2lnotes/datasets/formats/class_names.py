"""Files that name the classes of a segmentation dataset, as annotation tools write them."""

import re
from collections.abc import Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

from d2lnotes.datasets.files import normalize_name, read_lines
from d2lnotes.datasets.formats.label_csv import normalize_header, read_csv_rows

# Files with a name on each line.
CLASS_LIST_NAMES = ("class_names.txt", "classes.txt", "labels.txt", "obj.names", "label_list.txt")
# In order of preference: the first ones also give each class's color or pixel value.
CLASS_FILE_NAMES = (
    *("labelmap.txt", "label_colors.txt", "_classes.csv", "classes.csv", "class_dict.csv"),
    *("label_class_dict.csv", "class_dict_seg.csv"),
    *CLASS_LIST_NAMES,
    *("label_names.txt", "codes.txt"),
)
VOC_CLASS_NAMES = (
    *("background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat"),
    *("chair", "cow", "diningtable", "dog", "horse", "motorbike", "person", "pottedplant"),
    *("sheep", "sofa", "train", "tvmonitor"),
)
RGB_REGEX = r"(?P<red>\d+)[,\s]+(?P<green>\d+)[,\s]+(?P<blue>\d+)"
# A file is read with the first pattern that matches all of its lines.
LINE_PATTERNS = (
    re.compile(rf"(?P<name>.+?):\s*{RGB_REGEX}\s*(?::.*)?"),  # CVAT: "cat:64,0,0::"
    re.compile(rf"{RGB_REGEX}\s+(?P<name>.+)"),  # CamVid: "64 0 0 cat"
    re.compile(r"(?P<value>\d+)(?:\s*[:,]\s*|\s+)(?P<name>.+)"),  # "1: cat"
    re.compile(r"(?P<name>.+?)\s*[:,=\t]\s*(?P<value>\d+)"),  # "cat: 1"
    re.compile(r"(?P<name>.+?)(?::::)?"),  # "cat", or CVAT without a color
)
CVAT_LINE_PATTERN = re.compile(r".*[^:]::\W?$")  # with something in the color field
FIELD_BY_HEADER = {
    **dict.fromkeys(["name", "class", "classname", "classnames", "label", "category"], "name"),
    **dict.fromkeys(["pixelvalue", "value", "id", "index", "idx", "classid"], "value"),
    **{header: field for field in ("red", "green", "blue") for header in (field, field[0])},
}


class ClassFile(NamedTuple):
    """The classes that a file lists, in its order."""

    path: Path
    names: list[str]
    values: list[int]  # each class's pixel value, or empty if the file gives none
    colors: list[int]  # each class's color as 0xRRGGBB, or empty if the file gives none


def find_class_file(files: Sequence[Path], encoding: str = "utf-8") -> ClassFile | None:
    """Read the preferred class-name file in `files`, or return None if there is none.

    Raises:
        ValueError: if files of that name list different classes.
    """
    present_names = {path.name.lower() for path in files}
    file_name = next((name for name in CLASS_FILE_NAMES if name in present_names), None)
    class_files = [
        read_class_file(path, encoding) for path in files if path.name.lower() == file_name
    ]
    for previous_file, class_file in pairwise(class_files):
        if class_file._replace(path=previous_file.path) != previous_file:
            raise ValueError(
                f"{previous_file.path} and {class_file.path} list different classes: "
                "export all masks with one list of classes."
            )
    return class_files[0] if class_files else None


def read_class_file(path: Path, encoding: str = "utf-8") -> ClassFile:
    """Read `path`: class names (LabelMe), names and colors (CVAT), or a CSV file (Roboflow)."""
    is_csv = path.suffix.lower() == ".csv"
    records = _parse_csv(path, encoding) if is_csv else _parse_lines(path, encoding)
    # LabelMe lists "__ignore__" before class 0.
    records = [record for record in records if record.get("name") != "__ignore__"]
    class_names = [normalize_name(record.get("name", "")) for record in records]
    if not class_names or not all(class_names):
        raise ValueError(f"{path} is empty or has a class without a name: name every class.")
    pixel_values = _parse_integers(records, ["value"], path)
    colors = _parse_integers(records, ["red", "green", "blue"], path)
    for field, values in (("name", class_names), ("pixel value", pixel_values), ("color", colors)):
        if len(set(values)) < len(values):
            raise ValueError(f"{path} gives two classes the same {field}: change one.")
    return ClassFile(path, class_names, pixel_values, colors)


def _parse_lines(path: Path, encoding: str) -> list[dict[str, str]]:
    """Parse each non-comment line of `path` with the first of `LINE_PATTERNS` that matches all."""
    lines = [line for line in read_lines(path, encoding) if not line.startswith("#")]
    for pattern in LINE_PATTERNS:
        matches = [pattern.fullmatch(line) for line in lines]
        if all(matches):
            break
        is_cvat = any(matches) or any(map(CVAT_LINE_PATTERN.match, lines))
        if pattern is LINE_PATTERNS[0] and is_cvat:
            raise ValueError(
                f"{path} has no color in the line {lines[matches.index(None)]!r}: write every "
                "line as name:red,green,blue."
            )
    return [match.groupdict() for match in matches if match]


def _parse_csv(path: Path, encoding: str) -> list[dict[str, str]]:
    """Parse each data row of the CSV file at `path` into a dict keyed by field name."""
    header, *rows = read_csv_rows(path, encoding) or [[]]
    fields = [FIELD_BY_HEADER.get(normalize_header(column_name), "") for column_name in header]
    if fields.count("name") != 1 or any(any(row[len(header) :]) for row in rows):
        raise ValueError(
            f"{path} must have a header that fits its rows, such as "
            f'"Pixel Value, Class" or "name,r,g,b", got {",".join(header)[:80]!r}.'
        )
    return [dict(zip(fields, row, strict=False)) for row in rows]


def _parse_integers(records: list[dict[str, str]], fields: list[str], path: Path) -> list[int]:
    """Parse `fields` as the bytes of one integer in each of `records`; return [] if absent."""
    if not any(fields[0] in record for record in records):
        return []
    for record, field in product(records, fields):
        text = record.get(field, "")
        if not text.isdecimal() or int(text) > 255:
            raise ValueError(
                f"{path} gives {record['name']!r} the {field} {text!r}: use an integer in [0, 255]."
            )
    return [int.from_bytes(int(record[field]) for field in fields) for record in records]
