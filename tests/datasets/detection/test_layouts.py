"""Directory layouts, as labeling tools export them."""

import shutil

import pytest
import torch

from d2lnotes.datasets import DetectionDataset, read_detection
from tests.helpers.detection_files import (
    BOX,
    COCO_CAT,
    CSV_CAT,
    IMAGE,
    LABELME_CAT,
    VOC_CAT,
    YOLO_CAT,
    expand_template,
    format_voc,
    format_voc_object,
    make_coco,
    write_files,
)
from tests.helpers.symlinks import create_symlink_or_skip

UNSPLIT_FILES_BY_LAYOUT = {
    "LabelMe": {"a.jpg": IMAGE, "a.json": LABELME_CAT},
    "LabelMe with an output directory": {"pics/a.jpg": IMAGE, "json/a.json": LABELME_CAT},
    "CSV": {"images/a.jpg": IMAGE, "labels.csv": CSV_CAT},
    "LabelImg VOC": {"a.JPG": IMAGE, "a.xml": VOC_CAT},
    "LabelImg YOLO": {"a.jpeg": IMAGE, "a.txt": YOLO_CAT, "classes.txt": "cat\n"},
    "any two directories": {"照片/a.webp": IMAGE, "my boxes/a.xml": VOC_CAT},
    "the image's whole name": {"a.jpg": IMAGE, "a.jpg.xml": VOC_CAT},
    "an image named test": {"test.jpg": IMAGE, "test.txt": YOLO_CAT, "classes.txt": "cat"},
    "VOC with masks": {
        "JPEGImages/a.jpg": IMAGE,
        "Annotations/a.xml": VOC_CAT,
        "SegmentationClass/a.png": IMAGE,
        "example.jpg": IMAGE,
    },
    "Label Studio YOLO": {
        "images/a.png": IMAGE,
        "labels/a.txt": YOLO_CAT,
        "classes.txt": "cat",
        "notes.json": {"categories": [{"id": 0, "name": "cat"}]},
    },
    "Label Studio COCO": {
        "images/a.jpg": IMAGE,
        "result.json": make_coco({"..\\..\\media\\upload\\4\\a.jpg": [{"segmentation": []}]}),
    },
    "CVAT COCO": {
        "images/default/a.jpg": IMAGE,
        "annotations/instances_default.json": COCO_CAT,
    },
    "accents as macOS stores them": {
        "e\u0301.jpg": IMAGE,
        "x.json": make_coco({"\u00e9.jpg": [{}]}),
    },
}
SPLIT_FILES_BY_LAYOUT = {
    "Roboflow TensorFlow CSV": expand_template(
        {"*/a.jpg": IMAGE, "*/_annotations.csv": CSV_CAT}, ("train", "valid")
    ),
    "TensorFlow tutorial": expand_template({"images/*.jpg": IMAGE, "xml/*.xml": VOC_CAT}, "ab")
    | {"train_labels.csv": CSV_CAT, "val_labels.csv": CSV_CAT.replace("a.jpg", "b.jpg")},
    "CSV with a split column": expand_template({"*.jpg": IMAGE}, "ab")
    | {"boxes.csv": "image,label,x1,y1,x2,y2,set\na,cat,8,4,24,12,TRAIN\nb,cat,8,4,24,12,valid"},
    "CSV lists": expand_template({"images/*.jpg": IMAGE, "labels/*.xml": VOC_CAT}, "ab")
    | {"train.csv": "a.jpg,a.xml", "val.csv": "b.jpg,b.xml"},
    "parallel directories": expand_template({"*_images/a.jpg": IMAGE, "*_labels/a.xml": VOC_CAT}),
    "doubled directories": expand_template({"*/*/a.jpg": IMAGE, "*/*/a.json": LABELME_CAT}),
    "Chinese directories": expand_template(
        {"*/a.jpg": IMAGE, "*/a.xml": VOC_CAT}, ("训练集", "验证集")
    ),
    "Roboflow VOC": expand_template({"*/a.jpg": IMAGE, "*/a.xml": VOC_CAT}, ("train", "valid")),
    "Roboflow COCO": expand_template(
        {"*/a.jpg": IMAGE, "*/_annotations.coco.json": COCO_CAT}, ("train", "valid")
    ),
    "Roboflow Darknet": expand_template(
        {"*/a.jpg": IMAGE, "*/a.txt": YOLO_CAT, "*/_darknet.labels": "cat"}
    ),
    "Roboflow YOLO": expand_template(
        {"*/images/a.jpg": IMAGE, "*/labels/a.txt": YOLO_CAT}, ("train", "valid")
    )
    | {
        "data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
        "nc: 1\nnames: ['cat']",
        "README.roboflow.txt": "Exported.",
    },
    "Ultralytics": expand_template(
        {"images/*/a.jpg": IMAGE, "labels/*/a.txt": YOLO_CAT}, ("day", "night")
    )
    | {"pets.yml": "path: /gone\ntrain: [images/day]\nval: images/night\ntest:\nnames:\n  0: cat"},
    "a YAML of another layout": expand_template(
        {"images/*/a.jpg": IMAGE, "labels/*/a.txt": YOLO_CAT}
    )
    | {"data.yaml": "train: ../train/images\nval: ../valid/images\nnames: [cat]"},
    "YOLO lists": expand_template({"images/*.jpg": IMAGE, "labels/*.txt": YOLO_CAT}, "ab")
    | {
        "data.yaml": "train: a_train.txt\nval: C:\\old\\a_val.txt\nnames: [cat]",
        "a_train.txt": "./images/a.jpg",
        "a_val.txt": "C:\\old\\images\\b.jpg",
    },
    "Darknet lists": expand_template({"obj/*.jpg": IMAGE, "obj/*.txt": YOLO_CAT}, "ab")
    | {"obj.names": "cat", "train.txt": "data/obj/a.jpg", "valid.txt": "data/obj/b.jpg"},
    "CVAT YOLO": expand_template(
        {"obj_*_data/a.jpg": IMAGE, "obj_*_data/a.txt": YOLO_CAT}, ("train", "valid")
    )
    | {"obj.names": "cat"},
    "CVAT COCO": expand_template(
        {"images/*/a.jpg": IMAGE, "annotations/instances_*.json": COCO_CAT}, ("Train", "Validation")
    ),
    "COCO": expand_template(
        {
            "*2017/a.jpg": IMAGE,
            "annotations/instances_*2017.json": COCO_CAT,
            "annotations/person_keypoints_*2017.json": COCO_CAT,
        }
    ),
    "COCO in one directory": {
        "images/a.jpg": IMAGE,
        "images/b.jpg": IMAGE,
        "train.json": COCO_CAT,
        "val.json": make_coco({"b.jpg": [{}]}),
        "all.json": make_coco({"a.jpg": [{}], "b.jpg": [{}]}),
    },
    "VOC lists": expand_template({"JPEGImages/*.jpg": IMAGE, "Annotations/*.xml": VOC_CAT}, "ab")
    | {
        "ImageSets/Main/Train.txt": "a\r\n",
        "ImageSets/Main/val.txt": "\ufeffb\r\n",
        "ImageSets/Main/trainval.txt": "a\nb",
        "ImageSets/Main/cat_val.txt": "a -1",
    },
}
SYSTEM_FILES = dict.fromkeys(
    [".DS_Store", "._a.jpg", "._a.xml", "Thumbs.db", "__MACOSX/a.txt"], b"\0\xff"
)


@pytest.mark.parametrize("layout_name", UNSPLIT_FILES_BY_LAYOUT)
def test_every_format_gives_the_same_sample(tmp_path, layout_name):
    write_files(tmp_path / "unzipped 数据", UNSPLIT_FILES_BY_LAYOUT[layout_name] | SYSTEM_FILES)
    samples = read_detection(tmp_path)
    (sample,) = samples
    assert sample.boxes.tolist() == [BOX] and sample.boxes.dtype == torch.float32
    assert sample.labels.tolist() == [0] and sample.labels.dtype == torch.int64
    assert sample.difficult.tolist() == [False] and sample.classes == samples.classes == ["cat"]
    assert sample.path.is_file() and sample.split is None and sample.masks is None


@pytest.mark.parametrize("layout_name", SPLIT_FILES_BY_LAYOUT)
@pytest.mark.parametrize(
    ("working_directory", "path"), [("", "set"), ("set", "."), ("other", "../set")]
)
def test_splits_are_found_from_any_working_directory(
    tmp_path, monkeypatch, capsys, layout_name, working_directory, path
):
    write_files(tmp_path / "set", SPLIT_FILES_BY_LAYOUT[layout_name])
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / working_directory)
    samples = read_detection(path)
    assert [sample.split for sample in samples] == ["train", "val"] and samples.classes == ["cat"]
    assert all(sample.boxes.tolist() == [BOX] for sample in samples)
    assert "Skipped" not in capsys.readouterr().out


@pytest.mark.parametrize("split_names", [("train", "val"), ("trainval", "test")])
def test_images_in_no_declared_split_are_skipped(tmp_path, capsys, split_names):
    content_by_path = expand_template(
        {"JPEGImages/*.jpg": IMAGE, "Annotations/*.xml": VOC_CAT}, "abc"
    )
    for list_name, image_name in zip(split_names, "ab", strict=True):
        content_by_path[f"ImageSets/Main/{list_name}.txt"] = image_name
    dataset = DetectionDataset(write_files(tmp_path, content_by_path))
    assert (len(dataset), len(dataset.with_split("test"))) == (1, 1)
    assert "none of the dataset's splits: 1 (JPEGImages/c.jpg)" in capsys.readouterr().out
    assert len(read_detection(tmp_path)) == 3


@pytest.mark.parametrize("test_label_files", [{}, {"labels/test/e.txt": ""}])
def test_unlabeled_test_split_is_skipped_and_val_is_held_out(tmp_path, capsys, test_label_files):
    template = {"images/*.png": IMAGE, "labels/*.txt": YOLO_CAT}
    content_by_path = expand_template(template, ["train/a", "train/b", "val/c"])
    write_files(tmp_path, content_by_path | {"images/test/e.png": IMAGE} | test_label_files)
    test = DetectionDataset(tmp_path, "test")
    assert [path.stem for path in test.image_paths] == ["c"]
    assert len(test.with_split("trainval")) == 2
    assert "unlabeled test split: 1" in capsys.readouterr().out


@pytest.mark.parametrize(
    "test_list_files",
    [{"test.csv": ",Image_ID\n0,c"}, {"test.json": {"images": [{"id": 0, "file_name": "c.jpg"}]}}],
)
def test_unlabeled_test_images_in_a_list_are_not_background(tmp_path, capsys, test_list_files):
    label_files = {"train.csv": CSV_CAT + "b.jpg,cat,8,4,24,12"}
    write_files(
        tmp_path, expand_template({"images/*.jpg": IMAGE}, "abc") | label_files | test_list_files
    )
    dataset = DetectionDataset(tmp_path)
    assert len(dataset) + len(dataset.with_split("test")) == 2
    assert "unlabeled test split: 1 (images/c.jpg)" in capsys.readouterr().out


def test_suffixed_split_directories_are_recognized(tmp_path):
    path_stems = ["train_images/a", "train_images/b", "test_images/c", "test_images/d"]
    write_files(tmp_path, expand_template({"*.png": IMAGE, "*.txt": YOLO_CAT}, path_stems))
    assert [path.stem for path in DetectionDataset(tmp_path, "test").image_paths] == ["c", "d"]


def test_class_only_in_the_test_split_is_an_error(tmp_path):
    content_by_path = expand_template({"*/a.jpg": IMAGE, "*/a.xml": VOC_CAT}, ("train", "test"))
    content_by_path["test/a.xml"] = format_voc(format_voc_object("dog"))
    with pytest.raises(ValueError, match="only in its held-out split: dog"):
        DetectionDataset(write_files(tmp_path, content_by_path))


def test_training_copy_of_a_test_image_is_dropped(tmp_path):
    path_stems = ["train/a", "train/b", "test/c"]
    write_files(tmp_path, expand_template({"*.png": IMAGE, "*.xml": VOC_CAT}, path_stems))
    (tmp_path / "train/a.png").write_bytes((tmp_path / "test/c.png").read_bytes())
    assert DetectionDataset(tmp_path).image_paths == [tmp_path / "train/b.png"]


def test_augmented_copies_stay_in_one_generated_split(tmp_path):
    path_stems = [f"{source}_jpg.rf.{copy_digit * 32}" for source in "abcd" for copy_digit in "012"]
    write_files(tmp_path, expand_template({"*.jpg": IMAGE, "*.txt": YOLO_CAT}, path_stems))
    assert [path.name[0] for path in DetectionDataset(tmp_path, "test").image_paths] == ["a"] * 3


@pytest.mark.parametrize(
    "label_files",
    [
        {"labels/train/a.xml": VOC_CAT, "labels/train/b.xml": VOC_CAT},
        {"labels/train/a.txt": YOLO_CAT, "labels/train/b.txt": YOLO_CAT},
        {"train/x.json": make_coco({"a.jpg": [{}], "b.jpg": [{}]})},
    ],
)
def test_linked_images_and_unmatched_files_are_reported(tmp_path, capsys, label_files):
    write_files(tmp_path, {"store/train/a.jpg": IMAGE, "store/val/b.jpg": IMAGE})
    create_symlink_or_skip(
        write_files(tmp_path / "set", label_files) / "images", tmp_path / "store"
    )
    labeled_sample, unlabeled_sample = read_detection(tmp_path / "set")
    assert labeled_sample.boxes.shape == (1, 4)
    assert (unlabeled_sample.boxes.shape, unlabeled_sample.labels.shape) == ((0, 4), (0,))
    output = capsys.readouterr().out
    assert "labels that have no image: 1" in output and "no objects: 1" in output


def test_image_without_a_label_file_trains_without_objects(tmp_path):
    content_by_path = expand_template({"*/a.jpg": IMAGE, "*/a.txt": YOLO_CAT}) | {
        "train/b.jpg": IMAGE
    }
    _, target = DetectionDataset(write_files(tmp_path, content_by_path))[1]
    assert target["boxes"].shape == (0, 4)


def test_images_of_the_same_name_are_matched_by_directory(tmp_path):
    write_files(tmp_path, expand_template({"images/default/*/1.jpg": IMAGE}, "xy"))
    label_files = make_coco({"y/1.jpg": [{}, {}], "x/1.jpg": [{}]})
    write_files(tmp_path, {"annotations/all.json": label_files})
    assert [len(sample.boxes) for sample in read_detection(tmp_path)] == [1, 2]


def test_orphan_label_does_not_match_an_image_of_another_labeled_directory(tmp_path):
    content_by_path = expand_template({"*/1.jpg": IMAGE, "*/1.xml": VOC_CAT}, "xy")
    write_files(tmp_path, content_by_path | {"x/2.xml": VOC_CAT, "y/2.jpg": IMAGE})
    assert [len(sample.boxes) for sample in read_detection(tmp_path)] == [1, 1, 0]


def list_stems(dataset, split):
    return [path.stem for path in dataset.with_split(split).image_paths]


def test_nested_second_copy_is_skipped(tmp_path, capsys):
    template = {"JPEGImages/*.jpg": IMAGE, "Annotations/*.xml": VOC_CAT}
    source_directory = write_files(tmp_path / "source", expand_template(template, range(4)))
    for directory in ("voc", "voc/voc"):
        shutil.copytree(source_directory, tmp_path / directory)
    dataset = DetectionDataset(tmp_path / "voc")
    assert (list_stems(dataset, "trainval"), list_stems(dataset, "test")) == (list("123"), ["0"])
    assert "nested second copy: 4" in capsys.readouterr().out


def test_label_matches_the_image_and_not_its_mask(tmp_path):
    template = {
        "images/*.jpg": IMAGE,
        "annotations/trimaps/*.png": IMAGE,
        "annotations/xmls/*.xml": VOC_CAT,
    }
    samples = read_detection(write_files(tmp_path, expand_template(template, "ab")))
    assert [sample.path.name for sample in samples] == ["a.jpg", "b.jpg"]


def test_trainval_file_may_repeat_the_train_and_val_files(tmp_path):
    content_by_path = expand_template({"images/*.jpg": IMAGE}, "abc")
    for split, stems in {"train": "ab", "val": "c", "trainval": "abc"}.items():
        content_by_path[f"{split}.json"] = make_coco({f"{stem}.jpg": [{}] for stem in stems})
    assert list_stems(DetectionDataset(write_files(tmp_path, content_by_path)), "test") == ["c"]


def test_train_file_of_all_images_does_not_replace_split_directories(tmp_path):
    content_by_path = {"train/a.jpg": IMAGE, "train/b.jpg": IMAGE, "val/c.jpg": IMAGE}
    content_by_path["train.json"] = make_coco({name: [{}] for name in content_by_path})
    assert list_stems(DetectionDataset(write_files(tmp_path, content_by_path)), "test") == ["c"]


def test_labels_match_images_that_were_converted(tmp_path):
    write_files(tmp_path, {"images/a.png": IMAGE, "labels.json": COCO_CAT})
    assert read_detection(tmp_path)[0].boxes.tolist() == [BOX]


def test_directories_named_after_classes_are_not_splits(tmp_path):
    for name in ("beaker", "test_tube", "train"):
        template = {"*.jpg": IMAGE, "*.xml": format_voc(format_voc_object(name))}
        write_files(tmp_path / name, expand_template(template, range(4)))
    assert list_stems(DetectionDataset(tmp_path), "test") == ["0"] * 3
