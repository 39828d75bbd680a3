"""CSV files of box corners."""

import pytest

from d2lnotes.datasets import (
    read_detection,
)
from tests.helpers.detection_files import (
    BOX,
    CSV_CAT,
    CSV_HEADER,
    IMAGE,
    get_class_names,
    write_files,
)


@pytest.mark.parametrize(
    "csv_text",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,64,32,cat,8,4,24,12",
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,16,8,cat,8,4,24,12",
        "\ufeff,image_id,class_name,class_id,x_min,x_max,y_min,y_max\r\n0,a,cat,3,8,24,4,12\r\n",
        "File Name;Label;X1;Y1;X2;Y2\nC:\\old\\a.jpg;cat;8,0;4,00;24;12\n;;;;;\n",
        "ImageID,LabelName,XMin,XMax,YMin,YMax\na,cat,0.125,0.375,0.125,0.375",
        "Exported boxes\n\nimage\tlabel\tleft\ttop\tright\tbottom\na.jpg\tcat\t8\t4\t24\t12",
        "Exported boxes, May\nimage;label;left;top;right;bottom\na.jpg;cat;8;4;24;12",
        CSV_CAT + CSV_HEADER,
    ],
)
def test_csv_variants_parse_to_the_same_box(tmp_path, csv_text):
    (sample,) = read_detection(write_files(tmp_path, {"a.jpg": IMAGE, "boxes.csv": csv_text}))
    assert sample.boxes.tolist() == [BOX] and sample.classes == ["cat"]


def test_file_without_a_class_column_has_one_class(tmp_path):
    csv_text = "image,xmin,ymin,xmax,ymax\na.jpg,8,4,24,12"
    samples = read_detection(write_files(tmp_path, {"a.jpg": IMAGE, "boxes.csv": csv_text}))
    assert samples.classes == ["object"]


def test_rows_are_grouped_by_image_and_empty_corners_mean_no_object(tmp_path):
    csv_text = CSV_CAT + "b.jpg,No finding,,,,\na.jpg,dog,1,2,3,4"
    content_by_path = {"a.jpg": IMAGE, "b.jpg": IMAGE, "boxes.csv": csv_text}
    samples = read_detection(write_files(tmp_path, content_by_path))
    assert list(map(get_class_names, samples)) == [["cat", "dog"], []]
