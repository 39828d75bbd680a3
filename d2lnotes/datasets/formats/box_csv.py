"""Parse a CSV file with a header, and one row of box corners for each object."""

import re
from pathlib import Path

from d2lnotes.datasets.files import normalize_name
from d2lnotes.datasets.formats import annotations
from d2lnotes.datasets.formats.annotations import CORNER_NAMES, ImageAnnotation, ObjectAnnotation
from d2lnotes.datasets.formats.label_csv import normalize_header, read_csv_rows
from d2lnotes.datasets.split_names import parse_split_name

# Header names, in lower case and without separators. An earlier name takes precedence.
CORNER_COLUMN_NAMES = (
    CORNER_NAMES,
    ("minx", "miny", "maxx", "maxy"),
    ("x0", "y0", "x1", "y1"),
    ("x1", "y1", "x2", "y2"),
    ("xtl", "ytl", "xbr", "ybr"),
    ("left", "top", "right", "bottom"),
)
COLUMN_ALIASES_BY_FIELD = {
    "filename": "filepath imagepath imgpath path filename imagename imgname imagefile fname file "
    "image img imageid imgid frame name",
    "class": "classname labelname categoryname class label category classes labels celltype "
    "species object type name classid categoryid labelid",
    "width": "imagewidth imgwidth width",
    "height": "imageheight imgheight height",
    "split": "split subset set",
    "difficult": "difficult",
    "iscrowd": "iscrowd isgroupof",
}
INDEX_COLUMN_NAMES = {"", "id", "index", "unnamed0"}
DEFAULT_CLASS_NAME = "object"
MISSING_VALUES = ("", "nan", "na", "n/a", "null", "none")
MAX_TITLE_ROWS = 10
DECIMAL_COMMA_PATTERN = re.compile(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))")  # 1,234 would be ambiguous


def read_box_csv(path: Path, encoding: str) -> list[ImageAnnotation] | None:
    """Parse the file at `path`, or return None if it has no header that names four corners."""
    annotations.validate_file_size(path)
    rows = read_csv_rows(path, encoding)
    for index, header in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        if column_by_field := _find_columns(header, path):
            return _parse_rows(rows[index + 1 :], header, column_by_field, path)
    return None


def read_image_names(path: Path, encoding: str) -> list[str]:
    """Return the distinct cells of the file-name column at `path`, which defaults to the first."""
    rows = read_csv_rows(path, encoding)
    column_names = list(map(normalize_header, rows[0])) if rows else []
    column = _match_aliases(column_names).get("filename", 0)
    return list(dict.fromkeys(row[column] for row in rows if column < len(row)))


def _match_aliases(column_names: list[str]) -> dict[str, int]:
    """Map each field to the index of its preferred alias in `column_names`, if it has one."""
    column_by_field: dict[str, int] = {}
    for field, aliases in COLUMN_ALIASES_BY_FIELD.items():
        for alias in aliases.split():
            if alias in column_names and column_names.index(alias) not in column_by_field.values():
                column_by_field.setdefault(field, column_names.index(alias))
    return column_by_field


def _find_columns(header: list[str], path: Path) -> dict[str, int]:
    """Map each field to its column index. The result is empty if `header` names no corners."""
    column_names = list(map(normalize_header, header))
    corner_names = next(
        (group for group in CORNER_COLUMN_NAMES if set(group) <= set(column_names)), None
    )
    if corner_names is None or "x3" in column_names:  # x3 belongs to a quadrilateral
        return {}
    column_by_field = _match_aliases(column_names)
    column_by_field.update(zip(CORNER_NAMES, map(column_names.index, corner_names), strict=True))
    other_names = {
        name for index, name in enumerate(column_names) if index not in column_by_field.values()
    }
    # An unknown column may hold the classes.
    required_fields = ["filename", "class"] if other_names - INDEX_COLUMN_NAMES else ["filename"]
    for field in required_fields:
        if field not in column_by_field:
            raise ValueError(
                f"{path} has no {field} column among {', '.join(header)}: name one column {field}."
            )
    return column_by_field


def _parse_rows(
    rows: list[list[str]], header: list[str], column_by_field: dict[str, int], path: Path
) -> list[ImageAnnotation]:
    """Group `rows` by image. A row with empty corners declares an image without objects."""
    image_by_key: dict[tuple[str, str | None], ImageAnnotation] = {}
    file_split, corner_cells = parse_split_name(path.stem), []
    for row in rows:
        if row == header:  # concatenated files repeat their header
            continue
        location = f"{path}, row {','.join(row)[:80]!r},"
        if any(row[len(header) :]):
            raise ValueError(f"{location} has more cells than the header: quote its commas.")
        padded_row = row + [""] * (len(header) - len(row))
        cells = {field: padded_row[column] for field, column in column_by_field.items()}
        name, split = cells["filename"], parse_split_name(cells.get("split", "")) or file_split
        size = annotations.parse_size(cells.get("width"), cells.get("height"))
        image = image_by_key.setdefault((name, split), ImageAnnotation(path, [], size, name, split))
        corners = [cells[field] for field in CORNER_NAMES]
        corner_cells += corners
        if not all(corner.lower() in MISSING_VALUES for corner in corners):
            image.objects.append(_parse_object(cells, location))
            x1, y1, x2, y2 = image.objects[-1].box
            if size == (round(x2 - x1), round(y2 - y1)):
                image.stated_size = (0, 0)  # the width and height columns describe the box
    decimal_cells = [cell for cell in corner_cells if "." in cell]
    if decimal_cells and all(re.fullmatch(r"[1-9]\.\d{3}", cell) for cell in decimal_cells):
        raise ValueError(
            f"{path} has corners such as {decimal_cells[0]}, in which the point may separate "
            "thousands: export it without thousands separators, or with more decimals."
        )
    return list(image_by_key.values())


def _parse_object(cells: dict[str, str], location: str) -> ObjectAnnotation:
    """Convert a row's `cells`, by field. A decimal comma is accepted where it is unambiguous."""
    class_name = normalize_name(cells.get("class", DEFAULT_CLASS_NAME))
    if not cells["filename"] or not class_name:
        raise ValueError(f"{location} has no file name or no class: fill in every cell.")
    corners = [cells[field] for field in CORNER_NAMES]
    corners = [
        cell.replace(",", ".") if DECIMAL_COMMA_PATTERN.fullmatch(cell) else cell
        for cell in corners
    ]
    flags = [annotations.parse_flag(cells.get(field)) for field in ("difficult", "iscrowd")]
    return ObjectAnnotation(class_name, annotations.parse_corners(corners, location), *flags)
