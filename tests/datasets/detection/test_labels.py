"""Merging label files, decoding them, and rejecting invalid ones."""

import json
import re

import pytest

from d2lnotes.datasets import (
    files,
    read_detection,
)
from d2lnotes.datasets.formats import annotations
from tests.helpers.detection_files import (
    BOX,
    COCO_CAT,
    CSV_CAT,
    IMAGE,
    LABELME_CAT,
    VOC_CAT,
    YOLO_BOX,
    YOLO_CAT,
    expand_template,
    format_voc,
    format_voc_object,
    get_class_names,
    make_coco,
    make_labelme,
    write_files,
)

NESTED_ENTITIES_XML = (
    '<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><annotation>&b;</annotation>'
)
COCO_CATEGORIES = [{"id": 90, "name": "c"}, {"id": 1, "name": "a"}, {"id": 7, "name": "b"}]
LABEL_TEXT_BY_FILE_NAME = {
    "a.xml": format_voc(format_voc_object("杯子")),
    "a.json": json.dumps(make_labelme({"label": "杯子"}), ensure_ascii=False),
    "coco.json": json.dumps(COCO_CAT).replace('"cat"', '"杯子"'),
    "boxes.csv": CSV_CAT.replace("cat", "杯子"),
    "classes.txt": "杯子",
    "data.yaml": "names: [杯子]",
}


def test_mixed_label_formats_are_merged_per_image(tmp_path):
    label_files = {
        "coco.json": COCO_CAT,
        "b.xml": VOC_CAT,
        "c.txt": f"1 {YOLO_BOX}",
        "classes.txt": "dog\ncat",
        "d.json": LABELME_CAT,
        "boxes.csv": CSV_CAT.replace("a.jpg", "e.jpg"),
        "f.xml": format_voc(),
        "f.txt": f"1 {YOLO_BOX}",
    }
    image_files = expand_template({"*.jpg": IMAGE}, "abcdef")
    samples = read_detection(write_files(tmp_path, image_files | label_files))
    assert [sample.boxes.tolist() for sample in samples] == [[BOX]] * 6
    assert list(map(get_class_names, samples)) == [["cat"]] * 6


def test_majority_format_takes_precedence(tmp_path, capsys):
    content_by_path = expand_template({"*.jpg": IMAGE, "*.txt": YOLO_CAT}, "ab") | {
        "a.xml": VOC_CAT
    }
    samples = read_detection(write_files(tmp_path, content_by_path))
    assert list(map(get_class_names, samples)) == [["class 0"]] * 2
    assert "repeat those of another file: 1 (a.xml)" in capsys.readouterr().out


def test_converted_copy_may_omit_difficult_objects(tmp_path):
    difficult_object = format_voc_object(extra_tags="<difficult>1</difficult>")
    label_files = {"a.xml": format_voc(format_voc_object(), difficult_object), "a.txt": YOLO_CAT}
    (sample,) = read_detection(write_files(tmp_path, {"a.jpg": IMAGE} | label_files))
    assert sample.difficult.tolist() == [False, True]


@pytest.mark.parametrize(
    "label_files",
    [
        {
            "train/a.xml": format_voc(*map(format_voc_object, "abc")),
            "test/a.xml": format_voc(format_voc_object("c")),
        },
        {
            "train/a.txt": f"0 {YOLO_BOX}\n1 {YOLO_BOX}\n2 {YOLO_BOX}",
            "train/classes.txt": "a\nb\nc",
            "test/a.txt": f"0 {YOLO_BOX}",
            "test/classes.txt": "c",
        },
        {
            "train/x.json": make_coco(
                {"a.jpg": [{"category_id": n} for n in (1, 7, 90)]}, COCO_CATEGORIES
            ),
            "test/x.json": make_coco({"a.jpg": [{}]}, [{"id": 1, "name": "c"}]),
        },
    ],
)
def test_class_indices_are_consistent_across_splits(tmp_path, label_files):
    image_files = expand_template({"*/a.jpg": IMAGE}, ("train", "test"))
    test, train = read_detection(write_files(tmp_path, image_files | label_files))
    assert (get_class_names(train), get_class_names(test)) == (["a", "b", "c"], ["c"])
    assert test.labels[0] == train.labels[2] and len(train.classes) == 3


def test_class_names_are_compared_after_unicode_normalization(tmp_path):
    label_files = {
        "a.xml": format_voc(format_voc_object("cafe\u0301")),
        "b.json": make_labelme({"label": "caf\u00e9"}),
    }
    write_files(tmp_path, {"a.jpg": IMAGE, "b.jpg": IMAGE} | label_files)
    assert read_detection(tmp_path).classes == ["caf\u00e9"]


@pytest.mark.parametrize("file_name", LABEL_TEXT_BY_FILE_NAME)
def test_encoding_parameter_applies_to_every_format(tmp_path, file_name):
    write_files(
        tmp_path, {"a.jpg": IMAGE, file_name: LABEL_TEXT_BY_FILE_NAME[file_name].encode("gbk")}
    )
    if file_name in ("classes.txt", "data.yaml"):
        write_files(tmp_path, {"a.txt": YOLO_CAT})
    with pytest.raises(ValueError, match=f"{file_name} .*encoding parameter"):
        read_detection(tmp_path)
    assert read_detection(tmp_path, encoding="gb18030").classes == ["杯子"]
    write_files(tmp_path, {file_name: LABEL_TEXT_BY_FILE_NAME[file_name].encode("utf-8-sig")})
    assert read_detection(tmp_path).classes == ["杯子"]


@pytest.mark.parametrize(
    ("content_by_path", "message"),
    [
        ({}, "no image with a label"),
        ({"other.xml": VOC_CAT}, "no image with a label .*other.xml"),
        ({"a.xml": VOC_CAT[:40]}, "a.xml is not valid XML"),
        ({"a.xml": "<svg/>"}, "a.xml .* Pascal VOC"),
        ({"a.xml": VOC_CAT.replace("object", "item")}, "a.xml has a <bndbox> outside"),
        ({"a.xml": NESTED_ENTITIES_XML}, "a.xml defines XML entities"),
        ({"a.xml": NESTED_ENTITIES_XML.encode("utf-16")}, "a.xml defines XML entities"),
        (
            {"a.xml": format_voc(format_voc_object(), format_voc_object(box=[1, "nan", 2, 3]))},
            "a.xml, object 2, has the corners",
        ),
        ({"a.xml": format_voc(format_voc_object(""))}, "a.xml, object 1, has no <name>"),
        ({"a.xml": VOC_CAT, "a.png": IMAGE}, "a.xml matches both .*a.jpg and .*a.png"),
        ({"x/a.xml": VOC_CAT, "y/a.xml": VOC_CAT}, "a.jpg is labeled twice"),
        ({"a.xml": VOC_CAT, "a.txt": YOLO_CAT * 2}, "1 objects in .*a.xml, but 2 in .*a.txt"),
        ({"a.xml": VOC_CAT, "b.jpg": IMAGE, "b.txt": YOLO_CAT}, "b.txt gives class indices"),
        ({"a.xml": VOC_CAT, "a.jpg": b"not an image"}, "a.jpg is not an? "),
        ({"a.txt": f"{YOLO_CAT}\n0 16 8 16 8"}, "a.txt, line 3, is in pixels"),
        ({"a.txt": "0 0,5 0,5 0,1 0,1"}, "a.txt, line 1, reads"),
        ({"a.txt": "0 0.5 0.5 0.1"}, "a.txt, line 1, reads"),
        ({"a.txt": f"-1 {YOLO_BOX}"}, "a.txt, line 1, reads"),
        ({"a.txt": f"1 {YOLO_BOX}", "classes.txt": "cat"}, "a.txt, line 1, has class 1"),
        ({"a.txt": YOLO_CAT, "data.yaml": "nc: 1\nnames: a: b"}, "data.yaml .* line 2"),
        ({"a.txt": YOLO_CAT, "data.yaml": "names: " + "[" * 2000}, "data.yaml is not valid"),
        ({"x.json": json.dumps(COCO_CAT)[:50]}, "x.json is not valid JSON"),
        ({"x.json": make_coco({"a.jpg": [{"category_id": 5}]})}, "x.json .*category 5"),
        ({"x.json": make_coco({"a.jpg": [{"bbox": None}]})}, "x.json is not COCO with boxes"),
        ({"x.json": {"images": [], "annotations": []}}, "x.json .*lacks 'categories'"),
        ({"a.json": make_labelme({"points": []})}, "a.json is not valid LabelMe"),
        ({"x.csv": CSV_CAT.replace("class", "animal")}, "x.csv has no class column"),
        ({"x.csv": CSV_CAT.replace("24", '"1,234"')}, "x.csv, row .* has the corners"),
        ({"x.csv": CSV_CAT.replace("24", "1.234")}, "x.csv has corners such as 1.234"),
        ({"x.csv": CSV_CAT[:-4]}, "x.csv, row .* has the corners"),
        ({"x.csv": CSV_CAT.replace("cat", "1,2")}, "x.csv, row .* more cells than the header"),
    ],
)
def test_error_names_the_file_the_cause_and_the_fix(tmp_path, content_by_path, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message) as error_info:
        read_detection(write_files(tmp_path, {"a.jpg": IMAGE} | content_by_path))
    assert re.fullmatch(r"[^\n]+: [^\n]+\.", str(error_info.value))


def test_directory_without_images_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="contains no images"):
        read_detection(write_files(tmp_path, {"a.xml": VOC_CAT}))


@pytest.mark.parametrize(
    ("module", "limit_name", "label_files"),
    [
        (files, "MAX_FILES", {"a.xml": VOC_CAT}),
        (annotations, "MAX_LABEL_FILE_BYTES", {"a.xml": VOC_CAT}),
        (annotations, "MAX_LABEL_FILE_BYTES", {"a.txt": YOLO_CAT}),
        (annotations, "MAX_LABEL_FILE_BYTES", {"x.json": COCO_CAT}),
        (annotations, "MAX_LABEL_FILE_BYTES", {"x.csv": CSV_CAT}),
    ],
)
def test_exceeding_a_limit_is_an_error(tmp_path, monkeypatch, module, limit_name, label_files):
    monkeypatch.setattr(module, limit_name, 1)
    with pytest.raises(ValueError, match=r" over \d"):
        read_detection(write_files(tmp_path, {"a.jpg": IMAGE} | label_files))
