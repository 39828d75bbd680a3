"""Parse Pascal VOC XML: one file for each image, with box corners in pixels."""

import re
from pathlib import Path
from xml.etree import ElementTree

from d2lnotes.datasets.files import normalize_name
from d2lnotes.datasets.formats import annotations
from d2lnotes.datasets.formats.annotations import CORNER_NAMES, ImageAnnotation, ObjectAnnotation

ENCODING_DECLARATION_PATTERN = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)["']""")
ENCODING_BY_BYTE_ORDER_MARK = {
    b"\xff\xfe": "utf-16",
    b"\xfe\xff": "utf-16",
    b"\xef\xbb": "utf-8-sig",
}


def read_voc(path: Path, encoding: str) -> ImageAnnotation:
    """Parse the file at `path`. `encoding` applies unless the XML declares its own.

    <filename> is ignored, because it is stale after a rename.
    """
    text = _decode_xml(path, encoding)
    if "<!ENTITY" in text:  # nested entities can expand until memory is exhausted
        raise ValueError(f"{path} defines XML entities, which labels never need: remove them.")
    with annotations.report_errors(f"{path} is not valid XML"):
        root = ElementTree.fromstring(text.lstrip())
    if root.tag != "annotation":
        raise ValueError(f"{path} does not start with <annotation>: export it as Pascal VOC.")
    objects = [
        _parse_object(element, location=f"{path}, object {number},")
        for number, element in enumerate(root.findall("object"), start=1)
    ]
    if not objects and root.find(".//bndbox") is not None:
        raise ValueError(f"{path} has a <bndbox> outside any <object>: export it as Pascal VOC.")
    size = annotations.parse_size(*_get_child_texts(root, "size", ("width", "height")))
    return ImageAnnotation(path, objects, size)


def _decode_xml(path: Path, encoding: str) -> str:
    """Decode `path` for the XML parser, which lacks multi-byte encodings such as GBK."""
    annotations.validate_file_size(path)
    xml_bytes = path.read_bytes()
    declaration = ENCODING_DECLARATION_PATTERN.match(xml_bytes)
    marked_encoding = ENCODING_BY_BYTE_ORDER_MARK.get(xml_bytes[:2])
    declared_encoding = declaration[1].decode() if declaration else marked_encoding
    try:
        return xml_bytes.decode(declared_encoding or encoding)
    except (UnicodeError, LookupError) as error:
        if declared_encoding is None:
            return annotations.read_label_text(path, encoding)  # raises the usual decoding error
        raise ValueError(
            f"{path} cannot be decoded as {declared_encoding}, the encoding that it declares: "
            "correct its first line, or remove that line and set the encoding parameter."
        ) from error


def _parse_object(element: ElementTree.Element, location: str) -> ObjectAnnotation:
    """Read only the direct children of `element`: a nested <part> has a name and a box too."""
    class_name = normalize_name(element.findtext("name", ""))
    if not class_name:
        raise ValueError(f"{location} has no <name>: add its class name.")
    box = annotations.parse_corners(_get_child_texts(element, "bndbox", CORNER_NAMES), location)
    return ObjectAnnotation(class_name, box, annotations.parse_flag(element.findtext("difficult")))


def _get_child_texts(
    element: ElementTree.Element, parent_tag: str, tags: tuple[str, ...]
) -> list[str]:
    """Return the text of each of `tags` below `parent_tag`, faster than a path query does."""
    parent = element.find(parent_tag)
    return ["" if parent is None else parent.findtext(tag, "") for tag in tags]
