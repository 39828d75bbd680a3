"""LabelMe JSON files."""

import pytest

from d2lnotes.datasets import (
    read_detection,
)
from tests.helpers.detection_files import (
    BOX,
    IMAGE,
    make_labelme,
    write_files,
)


def load_sample_from_shapes(root, *shapes):
    (sample,) = read_detection(write_files(root, {"a.jpg": IMAGE, "a.json": make_labelme(*shapes)}))
    return sample


@pytest.mark.parametrize(
    ("shape", "expected_box"),
    [
        ({"points": [[24, 4], [8, 12]]}, BOX),
        ({"points": [[8, 4], [24, 4], [24, 12], [8, 12]]}, BOX),
        ({"points": [[8, 4], [24, 6], [10, 12]], "shape_type": None}, BOX),
        ({"points": [[20, 10], [23, 14]], "shape_type": "circle"}, [15, 5, 25, 15]),
    ],
)
def test_shape_is_converted_to_a_bounding_box(tmp_path, shape, expected_box):
    assert load_sample_from_shapes(tmp_path, shape).boxes.tolist() == [expected_box]


def test_points_lines_and_ignored_regions_are_skipped_and_counted(tmp_path, capsys):
    point_shape = {"label": "nose", "shape_type": "point", "points": [[9, 9]]}
    sample = load_sample_from_shapes(
        tmp_path, {}, point_shape, {"shape_type": "line"}, {"label": "__ignore__"}
    )
    assert sample.boxes.tolist() == [BOX] and sample.classes == ["cat"]
    assert "ignored regions: 3" in capsys.readouterr().out


def test_polygons_of_one_group_are_one_object_with_a_mask(tmp_path):
    polygon_shapes = [
        {
            "shape_type": "polygon",
            "group_id": 0,
            "points": [[x, 4], [x + 4, 4], [x + 4, 12], [x, 12]],
        }
        for x in (8, 20)
    ]
    sample = load_sample_from_shapes(tmp_path, *polygon_shapes)
    assert sample.boxes.tolist() == [BOX] and sample.masks.sum() == 2 * 4 * 8


def test_rectangles_of_one_group_stay_separate(tmp_path):
    assert len(load_sample_from_shapes(tmp_path, {"group_id": 1}, {"group_id": 1}).boxes) == 2
