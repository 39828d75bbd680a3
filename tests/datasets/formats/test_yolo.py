"""YOLO label files, YAML files and class lists."""

import pytest

from d2lnotes.datasets import (
    read_detection,
)
from tests.helpers.detection_files import (
    BOX,
    IMAGE,
    YOLO_BOX,
    YOLO_CAT,
    expand_template,
    get_class_names,
    write_files,
)

AMBIGUOUS_ROW = f"0 {YOLO_BOX} 0.2 0.2 0.3 0.2"
SPLIT_DATASET_FILES = expand_template({"images/*/a.jpg": IMAGE, "labels/*/a.txt": YOLO_CAT})


@pytest.mark.parametrize(
    ("row", "yaml_text"),
    [
        (f"\ufeff\r\n1.0\t{YOLO_BOX} \r\n\r\n", ""),
        (f"1 {YOLO_BOX} 17", ""),
        ("1 0.125 0.125 0.375 0.2 0.2 0.375", ""),
        ("1 0.2 0.2 0.25 0.125 0.375 0.375 0.125 0.3", "task: segment"),
        (f"1 {YOLO_BOX} 0.9 0.9 2 0.8 0.8 2", "kpt_shape: [2, 3]"),
        (f"1 {YOLO_BOX} 0.9 0.9 2 0.8 0.8 1", ""),
        (f"1 {YOLO_BOX} 0.9 0.9 1", ""),
        (f"1 {YOLO_BOX} 0.9 0.9 0.8 0.8", "task: pose"),
    ],
)
def test_row_is_converted_to_a_box(tmp_path, row, yaml_text):
    content_by_path = {"a.jpg": IMAGE, "a.txt": row, "data.yaml": f"names: [a, b]\n{yaml_text}"}
    (sample,) = read_detection(write_files(tmp_path, content_by_path))
    assert sample.boxes.tolist() == [BOX] and sample.labels.tolist() == [1]


@pytest.mark.parametrize(
    "config_files", [{}, {"classes.txt": "cat"}, {"data.yaml": "names: [cat]"}]
)
def test_rows_that_may_be_keypoints_or_polygons_are_an_error(tmp_path, config_files):
    write_files(tmp_path, {"a.jpg": IMAGE, "a.txt": AMBIGUOUS_ROW} | config_files)
    with pytest.raises(ValueError, match=r"a\.txt, line 1, .*keypoints, or a polygon.*task: pose"):
        read_detection(tmp_path)


@pytest.mark.parametrize(
    ("config_files", "expected_classes"), [({}, ["class 0"]), ({"classes.txt": "cat"}, ["cat"])]
)
def test_yaml_with_only_a_task_resolves_the_ambiguity(tmp_path, config_files, expected_classes):
    content_by_path = {"a.jpg": IMAGE, "a.txt": AMBIGUOUS_ROW, "data.yaml": "task: pose"}
    (sample,) = read_detection(write_files(tmp_path, content_by_path | config_files))
    assert sample.boxes.tolist() == [BOX] and sample.classes == expected_classes


def test_rows_of_varying_length_are_polygons(tmp_path):
    rows = f"{AMBIGUOUS_ROW}\n0 0.25 0.25 0.5 0.25 0.5 0.5"
    (sample,) = read_detection(write_files(tmp_path, {"a.jpg": IMAGE, "a.txt": rows}))
    assert sample.boxes[1].tolist() == [16, 8, 32, 16]


@pytest.mark.parametrize(
    ("config_files", "expected_classes"),
    [
        ({"data.yaml": "names: [no, 007, $5 to $10]"}, ["no", "007", "$5 to $10"]),
        ({"data.yaml": "names: {2: 猫, 0: z}", "args.yaml": "task: pose\nepochs: 1"}, ["z", "猫"]),
        ({"classes.txt": "\ufeffz\r\ntraffic light\r\n猫\r\n"}, ["z", "traffic light", "猫"]),
        ({"classes.txt": "0: z\n1: y\n2: x"}, ["z", "y", "x"]),
        ({"data.yaml": "names:\n  0:\n  2: z"}, ["class 0", "z"]),
        ({}, ["class 0", "class 2"]),
    ],
)
def test_class_names_come_from_the_config(tmp_path, config_files, expected_classes):
    write_files(tmp_path, {"a.jpg": IMAGE, "a.txt": f"2 {YOLO_BOX}\n0 {YOLO_BOX}"} | config_files)
    (sample,) = read_detection(tmp_path)
    assert sample.classes == expected_classes and get_class_names(sample) == [
        expected_classes[-1],
        expected_classes[0],
    ]


@pytest.mark.parametrize("other_yaml_path", ["data.yaml", "a.yaml", "z/z.yaml"])
@pytest.mark.parametrize(
    "other_yaml_text",
    ["train: ../other/a", "train: ../coco/images/train", "path: ../coco8\ntrain: images/train", ""],
)
def test_yaml_whose_paths_resolve_to_the_images_is_selected(
    tmp_path, other_yaml_path, other_yaml_text
):
    config_files = {
        "configs/mine.yaml": "train: images/train\nval: images/val\nnames: [cup]",
        other_yaml_path: f"{other_yaml_text}\nnames: [boat, kite]",
    }
    assert read_detection(write_files(tmp_path, SPLIT_DATASET_FILES | config_files)).classes == [
        "cup"
    ]


def test_class_list_takes_precedence_over_yaml_with_unresolved_paths(tmp_path):
    config_files = {"data.yaml": "train: other/a\nnames: [boat]", "classes.txt": "cup"}
    assert read_detection(write_files(tmp_path, SPLIT_DATASET_FILES | config_files)).classes == [
        "cup"
    ]


def test_two_yaml_files_that_disagree_are_an_error(tmp_path):
    config_files = {
        f"{name}.yaml": f"train: images/train\nnames: [{name}]" for name in ("cup", "pen")
    }
    with pytest.raises(ValueError, match=r"cup\.yaml and .*pen\.yaml give different class names"):
        read_detection(write_files(tmp_path, SPLIT_DATASET_FILES | config_files))


def test_exports_in_sibling_directories_keep_separate_class_names(tmp_path):
    for name in ("cup", "pen"):
        yaml_text = f"train: ../images/train\nval: ../images/val\nnames: [{name}]"
        write_files(tmp_path / name, SPLIT_DATASET_FILES | {"data.yaml": yaml_text})
    samples = read_detection(tmp_path)
    assert list(map(get_class_names, samples)) == [["cup"], ["cup"], ["pen"], ["pen"]]


def test_yaml_loading_executes_no_code(tmp_path):
    marker_path = tmp_path / "marker"
    yaml_text = f"names: [cat]\ndownload: !!python/object/apply:os.mkdir ['{marker_path}']\n"
    write_files(tmp_path, {"a.jpg": IMAGE, "a.txt": YOLO_CAT, "data.yaml": yaml_text})
    assert read_detection(tmp_path).classes == ["cat"] and not marker_path.exists()


@pytest.mark.parametrize(("key", "is_valid"), [("val", True), ("names", False)])
def test_nested_yaml_aliases_are_not_expanded(tmp_path, key, is_valid):
    alias_definitions = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    yaml_text = f"names: [cat]\na0: &a0 [x]\n{alias_definitions}{key}: *a60"
    write_files(tmp_path, {"a.jpg": IMAGE, "a.txt": YOLO_CAT, "data.yaml": yaml_text})
    if is_valid:
        assert read_detection(tmp_path).classes == ["cat"]
    else:
        with pytest.raises(ValueError, match="no list of classes"):
            read_detection(tmp_path)
