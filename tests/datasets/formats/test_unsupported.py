"""Label formats that are recognized, but not read."""

import pytest

from d2lnotes.datasets import (
    read_detection,
)
from tests.helpers.detection_files import (
    BOX,
    COCO_CAT,
    IMAGE,
    VOC_CAT,
    write_files,
)

UNSUPPORTED_FORMAT_CASES = [
    (
        "CVAT XML",
        "annotations.xml",
        '<annotations><image name="a.jpg"><box/></image></annotations>',
    ),
    ("dlib XML", "training.xml", "<dataset><images><image file='a.jpg'/></images></dataset>"),
    ("LabelMe XML", "a.xml", "<annotation><object><polygon><pt/></polygon></object></annotation>"),
    ("CreateML", "a.json", [{"image": "a.jpg", "annotations": [{"coordinates": {}}]}]),
    ("VGG Image Annotator", "via.json", {"a.jpg1": {"regions": [{"shape_attributes": {}}]}}),
    ("Label Studio", "export.json", [{"result": [{"type": "rectanglelabels"}]}]),
    ("Supervisely", "ann/a.jpg.json", {"objects": [{"points": {"exterior": []}}]}),
    ("without corners", "boxes.csv", "image,label,x,y,width,height\na.jpg,cat,8,4,16,8"),
    ("without corners", "boxes.csv", 'image_id,bbox,source\na,"[8, 4, 16, 8]",x'),
    ("without a header", "boxes.csv", "a.jpg,8,4,24,12,cat"),
    ("KITTI", "label_2/a.txt", "Car 0.0 0 -1.5 8 4 24 12 1.6 1.6 3.6 -0.6 1.7 46.7 -1.5\n"),
    ("DOTA", "labelTxt/a.txt", "gsd:0.1\n8 4 24 4 24 12 8 12 plane 0\n"),
    ("VisDrone", "annotations/a.txt", "8,4,16,8,1,4,0,0\r\n"),
    ("OIDv4", "Label/a.txt", "Traffic light 8.0 4.0 24.0 12.0\n"),
    ("Keras YOLO", "_annotations.txt", "a.jpg 8,4,24,12,0\n"),
    ("TFRecord", "boxes.tfrecord", b"\0\xff"),
]


@pytest.mark.parametrize(("format_name", "file_name", "content"), UNSUPPORTED_FORMAT_CASES)
def test_error_names_the_format(tmp_path, format_name, file_name, content):
    write_files(tmp_path, {"a.jpg": IMAGE, file_name: content})
    with pytest.raises(ValueError, match=f"{format_name}.* not supported: convert it to Pascal"):
        read_detection(tmp_path)


@pytest.mark.parametrize(("format_name", "file_name", "content"), UNSUPPORTED_FORMAT_CASES[:-1])
def test_images_with_unsupported_labels_are_not_background(
    tmp_path, format_name, file_name, content
):
    write_files(tmp_path, {"a.jpg": IMAGE, file_name: content, "b.jpg": IMAGE, "b.xml": VOC_CAT})
    with pytest.raises(ValueError, match=format_name):
        read_detection(tmp_path)


@pytest.mark.parametrize(("file_name", "content"), [case[1:] for case in UNSUPPORTED_FORMAT_CASES])
def test_unsupported_format_is_ignored_if_every_image_has_other_labels(
    tmp_path, file_name, content
):
    write_files(tmp_path, {"a.jpg": IMAGE, file_name: content, "coco.json": COCO_CAT})
    assert read_detection(tmp_path)[0].boxes.tolist() == [BOX]
