import pytest
from PIL import Image

from d2lnotes.datasets import ClassificationDataset, DetectionDataset, SegmentationDataset
from d2lnotes.training import evaluate_model, inference
from d2lnotes.training.evaluation import UNKNOWN_LABEL, match_class_names
from tests.helpers.color_models import (
    ColorClassifier,
    ColorDetector,
    ColorSegmenter,
    make_color_image,
)
from tests.helpers.detection_files import make_coco, write_files

BOX_BY_COLOR = {"red": [0, 0, 16, 16], "green": [16, 8, 32, 32], "blue": [40, 0, 64, 8]}
NUM_IMAGES = 8
BOX_METRIC_NAMES = ["map50", "map50_voc07", "map50_95"]


def make_classification_dataset(root, color_by_class):
    contents = {
        f"{class_name}/{index}.png": make_color_image({color: BOX_BY_COLOR[color]})
        for class_name, color in color_by_class.items()
        for index in range(NUM_IMAGES)
    }
    return ClassificationDataset(write_files(root, contents), "trainval")


def make_detection_dataset(root, color_by_class):
    """Make a dataset whose images show every color, and label those in `color_by_class`."""
    categories = [{"id": index, "name": name} for index, name in enumerate(color_by_class, 1)]
    objects = []
    for category_id, color in enumerate(color_by_class.values(), 1):
        x1, y1, x2, y2 = BOX_BY_COLOR[color]
        bbox, polygon = [x1, y1, x2 - x1, y2 - y1], [x1, y1, x2, y1, x2, y2, x1, y2]
        objects.append({"category_id": category_id, "bbox": bbox, "segmentation": [polygon]})
    images = {f"{index}.png": make_color_image(BOX_BY_COLOR) for index in range(NUM_IMAGES)}
    labels = {"labels.json": make_coco(dict.fromkeys(images, objects), categories)}
    return DetectionDataset(write_files(root, images | labels), "test")


def make_segmentation_dataset(root, box_by_class):
    """Make a dataset whose images show every color, and whose masks have `box_by_class`."""
    mask = Image.new("L", (64, 32))
    for label, box in enumerate(box_by_class.values(), 1):
        mask.paste(label, tuple(box))
    contents = {"classes.txt": "\n".join(["_background_", *box_by_class])}
    for index in range(NUM_IMAGES):
        contents[f"images/{index}.png"] = make_color_image(BOX_BY_COLOR)
        contents[f"masks/{index}.png"] = mask
    return SegmentationDataset(write_files(root, contents), "test")


@pytest.mark.parametrize(
    ("color_by_class", "expected_accuracy"),
    [
        ({"blue": "blue", "green": "green", "red": "red"}, 1),
        ({"Blue": "blue", "RED": "red"}, 1),
        ({"blue": "green", "red": "red"}, 0.5),
        ({"blue": "blue", "pink": "red"}, 0.5),
    ],
)
def test_accuracy_matches_classes_by_name(tmp_path, color_by_class, expected_accuracy):
    model = ColorClassifier()
    dataset = make_classification_dataset(tmp_path, color_by_class)
    assert evaluate_model(model, dataset) == {"accuracy": expected_accuracy}
    assert max(model.batch_sizes) > 1


@pytest.mark.parametrize(
    ("color_by_class", "expected_map"),
    [
        ({"blue": "blue", "red": "red", "green": "green"}, 1),
        ({"green": "green"}, 1),
        ({"pink": "red", "blue": "blue"}, 1),
        ({"green": "red", "blue": "blue"}, 0.5),
    ],
)
def test_map_matches_classes_by_name(tmp_path, color_by_class, expected_map):
    actual = evaluate_model(ColorDetector(), make_detection_dataset(tmp_path, color_by_class))
    assert actual == dict.fromkeys(BOX_METRIC_NAMES, expected_map)


@pytest.mark.parametrize("max_input_pixels", [inference.MAX_INPUT_PIXELS, 32 * 16])
def test_masks_and_boxes_are_scored_in_images_that_are_scaled_down(
    tmp_path, monkeypatch, max_input_pixels
):
    monkeypatch.setattr(inference, "MAX_INPUT_PIXELS", max_input_pixels)
    dataset = make_detection_dataset(tmp_path, {"pink": "red", "green": "green"})
    actual = evaluate_model(ColorDetector(with_masks=True), dataset)
    assert actual == dict.fromkeys([*BOX_METRIC_NAMES, "map50_mask", "map50_95_mask"], 1)


@pytest.mark.parametrize(
    "color_by_class",
    [
        {"blue": "blue", "red": "red", "green": "green"},
        {"green": "green"},
        {"pink": "red", "blue": "blue"},
    ],
)
def test_miou_matches_classes_by_name(tmp_path, color_by_class):
    box_by_class = {name: BOX_BY_COLOR[color] for name, color in color_by_class.items()}
    dataset = make_segmentation_dataset(tmp_path, box_by_class)
    assert evaluate_model(ColorSegmenter(), dataset) == {"miou": 1}


def test_miou_is_computed_at_the_resolution_of_the_mask(tmp_path, monkeypatch):
    monkeypatch.setattr(inference, "MAX_INPUT_PIXELS", 32 * 16)
    dataset = make_segmentation_dataset(tmp_path, {"red": [0, 0, 15, 16]})  # a column too narrow
    background_iou = (64 * 32 - 16 * 16) / (64 * 32 - 15 * 16)
    expected_miou = (15 / 16 + background_iou) / 2
    assert evaluate_model(ColorSegmenter(), dataset)["miou"] == pytest.approx(expected_miou)


def test_unknown_classes_are_reported_and_exact_names_take_precedence(capsys):
    model_labels = match_class_names(["a", "A", "cafe\u0301", "dog"], ["A", "a", "caf\u00e9"])
    assert model_labels.tolist() == [1, 0, 2, UNKNOWN_LABEL]
    assert "lacks 1 of the dataset's classes: dog" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["bg", "BG", "__background__", "背景"])
def test_every_spelling_of_the_background_matches(name):
    assert match_class_names([name, "road"], ["road", "background"]).tolist() == [1, 0]


@pytest.mark.parametrize("shared_names", [[], ["background"]])
def test_no_common_class_is_an_error_that_lists_both(shared_names):
    with pytest.raises(ValueError, match=r"pedestrian\) and the model's \(.*person, car\)"):
        match_class_names([*shared_names, "pedestrian"], [*shared_names, "person", "car"])


def test_model_without_class_names_must_have_the_dataset_class_count(tmp_path):
    dataset = make_detection_dataset(tmp_path, {"red": "red", "green": "green", "blue": "blue"})
    model = ColorDetector()
    del model.class_names
    model.num_classes = 3
    assert evaluate_model(model, dataset)["map50"] == 1
    model.num_classes = 4
    with pytest.raises(ValueError, match=r"set model\.class_names"):
        evaluate_model(model, dataset)


def test_dataset_of_another_task_is_rejected(tmp_path):
    with pytest.raises(TypeError, match="must be a SegmentationDataset"):
        evaluate_model(ColorSegmenter(), make_detection_dataset(tmp_path, {"red": "red"}))
