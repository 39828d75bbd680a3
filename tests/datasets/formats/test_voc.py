"""Pascal VOC XML files."""

import pytest

from d2lnotes.datasets import (
    read_detection,
)
from tests.helpers.detection_files import (
    BOX,
    IMAGE,
    format_voc,
    format_voc_object,
    write_files,
)


def test_fractional_corners_parts_and_zero_size_are_parsed(tmp_path):
    part_xml = format_voc_object("hand", [1, 1, 2, 2]).replace("object", "part")
    object_xml = format_voc_object(
        " 猫 ", [8.5, 4.25, 24, 12], part_xml + "<difficult>1</difficult>"
    )
    inverted_box_xml = format_voc_object(
        "&lt;b&gt;", [24, 12, 8, 4], "<difficult>Unspecified</difficult>"
    )
    write_files(
        tmp_path, {"a.jpg": IMAGE, "a.xml": format_voc(object_xml, inverted_box_xml, size=(0, 0))}
    )
    (sample,) = read_detection(tmp_path)
    assert sample.boxes.tolist() == [[8.5, 4.25, 24, 12], BOX]
    assert sample.classes == ["<b>", "猫"] and sample.labels.tolist() == [1, 0]
    assert sample.difficult.tolist() == [True, False]


@pytest.mark.parametrize("declared_encoding", ["GB2312", "gbk", "UTF-16", "utf-8"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_xml_declaration_overrides_the_encoding(tmp_path, declared_encoding, encoding):
    declaration = f"<?xml version='1.0' encoding='{declared_encoding}'?>\n"
    xml_text = declaration + format_voc(format_voc_object("杯子"))
    write_files(tmp_path, {"a.jpg": IMAGE, "a.xml": xml_text.encode(declared_encoding)})
    assert read_detection(tmp_path, encoding=encoding).classes == ["杯子"]


@pytest.mark.parametrize("declared_encoding", ["utf-8", "ANSI-1"])
def test_wrong_declaration_is_an_error(tmp_path, declared_encoding):
    declaration = f'<?xml version="1.0" encoding="{declared_encoding}"?>'
    xml_text = declaration + format_voc(format_voc_object("杯子"))
    write_files(tmp_path, {"a.jpg": IMAGE, "a.xml": xml_text.encode("gbk")})
    with pytest.raises(ValueError, match=r"a\.xml cannot be decoded as .* that it declares"):
        read_detection(tmp_path)
