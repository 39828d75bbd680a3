import csv
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageChops
from pycocotools.coco import COCO

from d2lnotes.datasets import ClassificationDataset, DetectionDataset, SegmentationDataset, images
from d2lnotes.export.predictions import drawing, writers
from d2lnotes.export.predictions.paths import find_input_images
from d2lnotes.export.predictions.pipeline import write_predictions
from d2lnotes.training import evaluate_model, inference
from tests.helpers.color_models import (
    ColorClassifier,
    ColorDetector,
    ColorSegmenter,
    make_color_image,
)
from tests.helpers.detection_files import IMAGE, write_files
from tests.helpers.snapshots import snapshot_directory

BOX_BY_COLOR = {"red": [0, 0, 16, 16], "green": [16, 8, 32, 32], "blue": [40, 0, 64, 8]}
SCORE_THRESHOLD = 0.3


@pytest.fixture
def input_directory(tmp_path):
    """Write 8 images, each with two of the three colors."""
    contents = {}
    for index in range(8):
        colors = ["red", "green"] if index % 2 else ["green", "blue"]
        box_by_color = {color: BOX_BY_COLOR[color] for color in colors}
        contents[f"图 {index}.png"] = make_color_image(box_by_color)
    return write_files(tmp_path / "dataset" / "images", contents)


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "new" / "结果"


def list_relative_files(directory):
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return sorted(path.relative_to(directory).as_posix() for path in paths)


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("with_masks", [False, True])
def test_detections_load_in_pycocotools(input_directory, output_directory, with_masks):
    model = ColorDetector(["红", "green", "blue"], with_masks)
    assert write_predictions(model, [input_directory], output_directory, SCORE_THRESHOLD) == 8
    coco = COCO(output_directory / "predictions.json")
    assert coco.imgs[2] == {"id": 2, "file_name": "图 1.png", "width": 64, "height": 32}
    annotations = coco.imgToAnns[2]
    assert [coco.cats[entry["category_id"]]["name"] for entry in annotations] == ["green", "红"]
    assert [entry["bbox"] for entry in annotations] == [[16, 8, 16, 24], [0, 0, 16, 16]]
    assert [entry["score"] for entry in annotations] == [0.9, 0.6]
    assert len(coco.imgToAnns[1]) == 1  # blue is below the threshold
    assert len(coco.loadRes(coco.dataset["annotations"]).anns) == 12
    if with_masks:
        mask = coco.annToMask(annotations[0])
        assert mask.sum() == mask[8:32, 16:32].sum() == annotations[0]["area"] == 16 * 24
    assert model.batch_sizes == [8]


@pytest.mark.parametrize(
    ("model", "dataset_class", "output_name"),
    [
        (ColorClassifier(["红", "绿", "蓝"]), ClassificationDataset, "predictions.csv"),
        (ColorDetector(with_masks=True), DetectionDataset, "predictions.json"),
    ],
)
def test_index_file_labels_the_original_images(tmp_path, model, dataset_class, output_name):
    contents = {
        f"{color}-{index}.png": make_color_image({color: box})
        for color, box in BOX_BY_COLOR.items()
        for index in range(4)
    }
    input_directory = write_files(tmp_path / "images", contents)
    write_predictions(model, [input_directory], tmp_path / "output", score_threshold=0)
    shutil.copy(tmp_path / "output" / output_name, input_directory)
    dataset = dataset_class(input_directory)
    assert sorted(dataset.class_names) == sorted(model.class_names)
    assert set(evaluate_model(model, dataset).values()) == {1}


def test_masks_beside_the_images_load_as_a_dataset(input_directory):
    model = ColorSegmenter(["background", "红", "1: green", "b,lue"])
    root = input_directory.parent
    write_predictions(model, [input_directory], root, SCORE_THRESHOLD)
    with Image.open(root / "masks" / "图 1.png") as mask:
        assert (mask.mode, mask.size) == ("P", (64, 32))
        assert np.unique(mask).tolist() == [0, 1, 2]
    dataset = SegmentationDataset(root)
    assert dataset.class_names == model.class_names
    assert len(dataset.index.samples) == 8
    assert evaluate_model(model, dataset) == {"miou": 1}


@pytest.mark.parametrize("model", [ColorDetector(with_masks=True), ColorSegmenter()])
@pytest.mark.parametrize("max_full_size_pixels", [images.MAX_FULL_SIZE_PIXELS, 100])
def test_output_refers_to_the_upright_image_at_its_full_size(
    tmp_path, output_directory, monkeypatch, model, max_full_size_pixels
):
    monkeypatch.setattr(inference, "MAX_INPUT_PIXELS", 32 * 16)
    monkeypatch.setattr(images, "MAX_FULL_SIZE_PIXELS", max_full_size_pixels)
    monkeypatch.setattr(images, "DOWNSCALED_IMAGE_SIZE", 32)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image = make_color_image({"green": BOX_BY_COLOR["green"]})
    image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.png", exif=exif)
    write_predictions(model, [tmp_path / "a.png"], output_directory, SCORE_THRESHOLD)
    if isinstance(model, ColorSegmenter):
        mask = np.asarray(Image.open(output_directory / "masks" / "a.png")) > 0
    else:
        coco = COCO(output_directory / "predictions.json")
        assert coco.anns[1]["bbox"] == [16, 8, 16, 24]
        mask = coco.annToMask(coco.anns[1])
    assert mask.shape == (32, 64)
    assert mask.sum() == mask[8:32, 16:32].sum() == 16 * 24


@pytest.mark.parametrize(
    "model", [ColorClassifier(), ColorSegmenter(), ColorDetector(with_masks=True)]
)
def test_overlay_has_the_size_of_its_image(tmp_path, output_directory, model):
    size_by_name = {"pixel": (1, 1), "strip": (300, 2), "normal": (320, 240)}
    contents = {
        f"{name}.png": make_color_image({"red": [0, 0, 100, 100]}, size)
        for name, size in size_by_name.items()
    }
    contents["empty.png"] = make_color_image({})
    input_directory = write_files(tmp_path / "images", contents)
    assert write_predictions(model, [input_directory], output_directory, SCORE_THRESHOLD) == 4
    for name, size in size_by_name.items():
        assert Image.open(output_directory / "overlays" / f"{name}.jpg").size == size
    overlay = Image.open(output_directory / "overlays" / "normal.jpg")
    assert np.max(ImageChops.difference(overlay, contents["normal.png"])) > 100


@pytest.mark.parametrize("texts", ["猫狗", "01", "éè", "жф", ("猫 0", "猫 1"), ("a猫", "a狗")])
def test_captions_have_distinct_glyphs_in_each_script(texts):
    legends = [Image.new("RGB", (100, 40)) for _ in range(2)]
    for legend, text in zip(legends, texts, strict=True):
        drawing.draw_legend(legend, [text], [drawing.get_color(0)])
    assert legends[0].tobytes() != legends[1].tobytes()


def test_csv_cells_are_never_formulas(tmp_path):
    cells = ["=1+1", "@a.png", "-2+3", " +a", "-1", "a;=1", "猫", -1]
    writers.write_csv(tmp_path / "a.csv", [cells])
    expected = ["'=1+1", "'@a.png", "'-2+3", "' +a", "-1", "a;=1", "猫", "-1"]
    assert read_csv(tmp_path / "a.csv") == [expected]
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_equal_stems_and_names_do_not_collide(tmp_path, output_directory):
    names = ["x/a.jpg", "x/a.png", "x/a.jpg.png", "x/v1.2.png", "y/a.jpg", "y/z/a.jpg"]
    root = write_files(tmp_path / "images", dict.fromkeys(names, IMAGE))
    input_paths = [root / "x", root / "y", root / "x" / ".." / "y" / "a.jpg"]
    assert write_predictions(ColorClassifier(), input_paths, output_directory, 0) == len(names)
    assert sorted(row[0] for row in read_csv(output_directory / "predictions.csv")[1:]) == sorted(
        names
    )
    assert list_relative_files(output_directory / "overlays") == [
        *("x/a.jpg-2.jpg", "x/a.jpg.jpg", "x/a.png.jpg", "x/v1.2.jpg", "y/a.jpg", "y/z/a.jpg")
    ]


def test_output_directories_are_not_input(input_directory):
    write_predictions(ColorSegmenter(), [input_directory], input_directory, 0)
    write_predictions(ColorClassifier(), [input_directory], input_directory / "first", 0)
    write_files(input_directory, {"second/chart.png": IMAGE})
    sources = find_input_images([input_directory], input_directory / "second")
    assert [source.path for source in sources] == sorted(input_directory.glob("*.png"))


def test_existing_output_is_an_error_before_any_work(input_directory, output_directory):
    write_files(output_directory, {"notes.txt": "notes"})
    write_predictions(ColorClassifier(), [input_directory], output_directory, 0)
    expected_snapshot = snapshot_directory(output_directory)
    model = ColorDetector()
    with pytest.raises(FileExistsError, match="overlays already exists"):
        write_predictions(model, [input_directory], output_directory, 0)
    assert snapshot_directory(output_directory) == expected_snapshot
    assert (output_directory / "notes.txt").read_text() == "notes"
    assert not model.batch_sizes


def test_unreadable_image_is_named_and_skipped(input_directory, output_directory, capsys):
    broken_path = write_files(input_directory, {"broken.jpg": "text"}) / "broken.jpg"
    with pytest.raises(ValueError, match="No input is a readable image"):
        write_predictions(ColorClassifier(), [broken_path], output_directory, 0)
    capsys.readouterr()
    assert write_predictions(ColorClassifier(), [input_directory], output_directory, 0) == 8
    assert "broken.jpg is not a readable image" in capsys.readouterr().err


def test_missing_input_is_an_error(tmp_path, input_directory):
    with pytest.raises(FileNotFoundError, match="absent does not exist"):
        write_predictions(ColorClassifier(), [input_directory, tmp_path / "absent"], tmp_path, 0)


def test_interruption_leaves_no_output(input_directory, output_directory, monkeypatch):
    def interrupt_writing(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(writers, "write_csv", interrupt_writing)
    with pytest.raises(KeyboardInterrupt):
        write_predictions(ColorSegmenter(), [input_directory], output_directory, 0)
    assert list(output_directory.iterdir()) == []


def test_nearly_square_portrait_keeps_its_size(tmp_path, output_directory):
    path = tmp_path / "portrait.jpg"
    Image.new("RGB", (2999, 3000), "red").save(path)  # decodes as a square at half scale
    write_predictions(ColorDetector(), [path], output_directory, SCORE_THRESHOLD)
    image_entry = COCO(output_directory / "predictions.json").imgs[1]
    assert (image_entry["width"], image_entry["height"]) == (2999, 3000)
