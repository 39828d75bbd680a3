"""Recognize detection formats that have no parser here, so that an error can name them."""

import re
from pathlib import Path

NUM_BYTES_INSPECTED = 65_536
NUMBER_REGEX = r"-?[\d.]+(?:e-?\d+)?"
CSV_CELL_END_REGEX = r"\"?\s*(?:[,;\t]|$)"
# (file suffix, pattern in the file's first bytes, format name); the first match counts.
FORMAT_SIGNATURES = (
    (".xml", r"<annotations>", "CVAT XML"),
    (".xml", r"<dataset>[\s\S]*<images>", "dlib XML"),
    (".xml", r"<polygon>[\s\S]*<pt\b", "LabelMe XML"),
    (".xml", r"<robndbox>", "roLabelImg XML"),
    (".json", r'"annotations?"[\s\S]*"coordinates"', "CreateML JSON"),
    (".json", r'"shape_attributes"|"_via_', "VGG Image Annotator JSON"),
    (".json", r'"(rectangle|polygon)labels"', "Label Studio JSON"),
    (".json", r'"exterior"', "Supervisely JSON"),
    (".json", r'"asset"[\s\S]*"regions"', "VoTT JSON"),
    (".json", r'"box2d"', "BDD100K JSON"),
    (".json", r'"imgHeight"', "Cityscapes JSON"),
    (".json", r'"categories"\s*:\s*\{\s*"label"', "Datumaro JSON"),
    (".csv", r"region_shape_attributes", "VGG Image Annotator CSV"),
    (".csv", r"(rectangle|polygon)labels", "Label Studio CSV"),
    (".csv", rf"\A.*(bbox\w*|\bx|x_?center|\bcx){CSV_CELL_END_REGEX}", "a CSV without corners"),
    (".csv", rf"\A.*\.\w{{3,4}}(,[^,\n]*)?(,\s*{NUMBER_REGEX}){{4}}", "a CSV without a header"),
    (".txt", r"PASCAL Annotation Version 1", "PASCAL Annotation 1.00 text"),
    (".txt", rf"^[a-z_]+( +{NUMBER_REGEX}){{14,15}}\s*$", "KITTI text"),
    (".txt", rf"^({NUMBER_REGEX} +){{8}}[a-z]\S*( \d)?\s*$", "DOTA text"),
    (".txt", rf"^({NUMBER_REGEX},){{7,9}}{NUMBER_REGEX},?\s*$", "VisDrone or MOT text"),
    (".txt", rf"^[a-z][a-z_ ]*( {NUMBER_REGEX}){{4}}\s*$", "OIDv4 text"),
    (".txt", rf"^\S+\.\w+ ({NUMBER_REGEX},){{4}}\d", "Keras YOLO text"),
    (".txt", r"\A\S+\.jpg\s+\d+\s+(\d+ ){4}", "WIDER FACE text"),
    (".jsonl", r"", "JSON Lines"),
    (".ndjson", r"", "JSON Lines"),
    (".manifest", r'"source-ref"', "SageMaker Ground Truth"),
)
BINARY_FORMAT_NAME_BY_SUFFIX = {
    **dict.fromkeys([".tfrecord", ".tfrecords", ".record"], "TFRecord"),
    ".mat": "MATLAB",
    ".parquet": "Parquet",
    ".xlsx": "Excel",
}
TEXT_SUFFIXES = tuple({suffix for suffix, _, _ in FORMAT_SIGNATURES})
SUPPORTED_FORMATS = (
    "Pascal VOC XML, YOLO text, COCO JSON, LabelMe JSON, or a CSV with the header "
    "filename,class,xmin,ymin,xmax,ymax"
)


def reject_unsupported_formats(files: list[Path], parsed_paths: set[Path]) -> None:
    """Raise ValueError if one of `files`, other than `parsed_paths`, is in a known format."""
    for path in files:
        # A binary file beside readable labels is normally a converted copy.
        if path in parsed_paths or (parsed_paths and path.suffix.lower() not in TEXT_SUFFIXES):
            continue
        if format_name := _identify_format(path):
            raise ValueError(
                f"{path} is {format_name}, a label format that is not supported: convert it to "
                f"{SUPPORTED_FORMATS}."
            )


def _identify_format(path: Path) -> str | None:
    file_suffix = path.suffix.lower()
    if file_suffix not in TEXT_SUFFIXES:
        return BINARY_FORMAT_NAME_BY_SUFFIX.get(file_suffix)
    with path.open("rb") as file:
        text = file.read(NUM_BYTES_INSPECTED).decode("ascii", errors="ignore")
    for suffix, pattern, format_name in FORMAT_SIGNATURES:
        if suffix == file_suffix and re.search(pattern, text, re.IGNORECASE | re.MULTILINE):
            return format_name
    return None
