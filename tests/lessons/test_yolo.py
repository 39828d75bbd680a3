"""The oracle, the mosaics and the loss explorer of chapter 07."""

import pytest
import torch

from d2lnotes import metrics
from d2lnotes.datasets.scenes import make_detection_scenes
from d2lnotes.lessons.yolo import explore_loss, make_mosaics, make_oracle_output
from d2lnotes.lessons.yolo.loss import GROUND_TRUTH_BOX
from d2lnotes.models.detection import yolo
from tools.gallery.pointer import map_to_view_coordinates


@pytest.fixture
def sample():
    """Return a black image with two white rectangles, and the target with their boxes."""
    boxes = torch.tensor([[0, 0, 10, 10], [30, 20, 50, 60]])
    image = torch.zeros(3, 64, 64, dtype=torch.uint8)
    for x1, y1, x2, y2 in boxes.tolist():
        image[:, y1:y2, x1:x2] = 255
    return image, {"boxes": boxes.float(), "labels": torch.tensor([0, 1])}


def test_oracle_output_has_zero_loss_and_decodes_to_ground_truth():
    for _, target in make_detection_scenes(4, "val", 128):
        oracle_output = make_oracle_output(target, image_size=128, num_classes=4)
        encoded_target = yolo.encode_target(target["boxes"], target["labels"], 128, num_classes=4)
        assert sum(yolo.yolo_loss(oracle_output[None], encoded_target[None]).values()) < 1e-8
        for decode_fn in (yolo.decode_single_label, yolo.decode_multilabel):
            assert (
                metrics.mean_average_precision([target], [decode_fn(oracle_output, 128)], 0.99) == 1
            )


def test_oracle_does_not_predict_iscrowd_regions(sample):
    _, target = sample
    crowd_target = target | {"iscrowd": torch.tensor([False, True])}
    oracle_output = make_oracle_output(crowd_target, image_size=64, num_classes=2)
    assert yolo.decode_single_label(oracle_output, 64)["labels"].tolist() == [0]


def test_mosaic_boxes_are_aligned_with_their_objects(sample):
    ((image, target),) = make_mosaics([sample], tiles_per_side=2, num_mosaics=1)
    assert image.shape == (3, 64, 64)
    assert target["labels"].tolist() == [0, 1] * 4
    for x1, y1, x2, y2 in target["boxes"].round().long().tolist():
        assert (image[:, y1:y2, x1:x2] / 255).mean() > 0.5


def test_mosaics_skip_samples_without_scorable_objects(sample):
    image, target = sample
    difficult_sample = (image, target | {"difficult": torch.tensor([True, True])})
    empty_sample = (image, {key: values[:0] for key, values in target.items()})
    samples = [difficult_sample, empty_sample, sample]
    ((_, mosaic_target),) = make_mosaics(samples, tiles_per_side=2, num_mosaics=1)
    assert mosaic_target["difficult"].tolist() == [False] * 8


def test_noobj_box_can_be_dragged_once_box_2_covers_the_object():
    explorer = explore_loss()
    box_axes, bar_axes = explorer.axes
    boxes = explorer.controls["boxes"]
    initial_box = boxes.value[0]
    boxes.value = [initial_box, GROUND_TRUTH_BOX]
    loss_title = bar_axes.get_title()

    press_x = initial_box[0] + 20
    press_position = map_to_view_coordinates(box_axes, press_x, 120)
    pointer_position = map_to_view_coordinates(box_axes, press_x + 5, 120)
    explorer.view.pointer = [*pointer_position, 1, *press_position]
    assert boxes.value[0][0] == initial_box[0] + 5
    assert bar_axes.get_title() == loss_title
