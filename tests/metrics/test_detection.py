import weakref

import pytest
import torch

from d2lnotes import metrics
from d2lnotes.metrics import FALSE_POSITIVE, IGNORED, TRUE_POSITIVE
from tests.helpers.detection_metrics import compute_detection_metrics

BOX = torch.tensor([[0.0, 0, 2, 2]])


def make_target(boxes, **optional_entries):
    return {"boxes": boxes, "labels": torch.zeros(len(boxes), dtype=torch.long), **optional_entries}


def make_prediction(boxes, **optional_entries):
    """Return a prediction of class 0 whose scores decrease in the order of `boxes`."""
    return make_target(boxes, scores=torch.linspace(1, 0.1, len(boxes))) | optional_entries


def test_difficult_objects_are_neither_true_nor_false_positives():
    boxes = torch.cat([BOX, BOX + 5, BOX + 10])
    target = make_target(boxes, difficult=torch.tensor([False, False, True]))
    prediction = make_prediction(boxes[[2, 0, 0, 2, 1]])
    expected = [IGNORED, TRUE_POSITIVE, FALSE_POSITIVE, IGNORED, TRUE_POSITIVE]
    assert metrics.match_detections(target, prediction).tolist() == expected
    assert metrics.mean_average_precision([target], [prediction]) == pytest.approx(1 / 2 + 1 / 3)


@pytest.mark.parametrize(("key", "expected_ap"), [("iscrowd", 1), ("difficult", 0.25)])
@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64])
def test_only_iscrowd_regions_ignore_small_detections_inside_them(key, expected_ap, dtype):
    region_box = torch.tensor([[10.0, 10, 90, 90]])
    target = make_target(torch.cat([BOX, region_box]), **{key: torch.tensor([0, 1], dtype=dtype)})
    prediction = make_prediction(torch.cat([BOX + 20, BOX + 40, BOX + 60, BOX]))
    assert metrics.mean_average_precision([target], [prediction]) == expected_ap


def test_iou_tie_is_matched_to_last_object():
    boxes = torch.tensor([[0.0, 0, 4, 4], [2, 0, 6, 4]])
    prediction = make_prediction(torch.tensor([[1.0, 0, 5, 4], [0, 0, 4, 4]]))
    outcomes = metrics.match_detections(make_target(boxes), prediction)
    assert outcomes.tolist() == [TRUE_POSITIVE, TRUE_POSITIVE]


def test_image_without_objects_or_detections_is_scored():
    assert metrics.match_detections(make_target(BOX[:0]), make_prediction(BOX)) == FALSE_POSITIVE
    assert metrics.mean_average_precision([make_target(BOX)], [make_prediction(BOX[:0])]) == 0


def test_mean_average_precision_does_not_retain_masks():
    mask_references = []

    def generate_predictions():
        for _ in range(6):
            masks = torch.ones(1, 1, 2, 2)
            mask_references.append(weakref.ref(masks))
            assert sum(reference() is not None for reference in mask_references) <= 3
            yield make_prediction(BOX, masks=masks)

    targets = (make_target(BOX, masks=torch.ones(1, 2, 2).bool()) for _ in range(6))
    mask_ap = metrics.mean_average_precision(targets, generate_predictions(), 0.5, metrics.mask_iou)
    assert mask_ap == pytest.approx(1)


def test_mean_boxes_exclude_crowds():
    targets = [make_target(BOX), make_target(BOX + 2), make_target(BOX + 50, iscrowd=torch.ones(1))]
    prediction = metrics.predict_mean_boxes(targets)
    assert torch.equal(prediction["boxes"], BOX + 1)
    assert prediction["labels"].tolist() == [0] and prediction["scores"].tolist() == [1]


@pytest.mark.parametrize("key", ["labels", "difficult", "iscrowd", "masks"])
def test_target_entry_of_other_length_is_rejected(key):
    target = make_target(BOX) | {key: torch.zeros(2)}
    with pytest.raises(ValueError, match=rf'target\["{key}"\].*1 boxes, got shape \(2,\)'):
        metrics.match_detections(target, make_prediction(BOX))


@pytest.mark.parametrize(
    ("prediction", "options", "message"),
    [
        (make_prediction(BOX, scores=torch.tensor([torch.nan])), {}, "NaN"),
        (make_prediction(BOX.flip(1)), {}, "x1 <= x2"),
        (make_prediction(BOX), {"iou_threshold": 50}, "iou_threshold.*got 50"),
        (
            make_prediction(BOX),
            {"iou_fn": metrics.mask_iou},
            'prediction must have the key "masks"',
        ),
        (
            make_prediction(BOX, masks=torch.ones(1, 1, 28, 28)),
            {"iou_fn": metrics.mask_iou},
            r"\(1, 1, 4, 4\), got \(1, 1, 28, 28\)",
        ),
    ],
)
def test_match_detections_rejects_invalid_arguments(prediction, options, message):
    target = make_target(BOX, masks=torch.ones(1, 4, 4).bool())
    with pytest.raises(ValueError, match=message):
        metrics.match_detections(target, prediction, **options)


def test_swapped_target_and_prediction_are_rejected():
    with pytest.raises(ValueError, match='prediction must have the key "scores"'):
        metrics.mean_average_precision([make_prediction(BOX)], [make_target(BOX)])


@pytest.mark.parametrize("num_images", [0, 1])
@pytest.mark.parametrize("metric_fn", [metrics.mean_average_precision, compute_detection_metrics])
def test_mean_average_precision_requires_an_object(num_images, metric_fn):
    targets = [make_target(BOX, iscrowd=torch.ones(1))] * num_images
    with pytest.raises(ValueError, match="targets must contain an object"):
        metric_fn(targets, [make_prediction(BOX)] * num_images)


def test_each_map_ignores_difficult_objects_and_samples_its_own_recall_points():
    boxes = torch.cat([BOX, BOX + 5, BOX + 10])
    target = make_target(boxes, difficult=torch.tensor([False, False, True]))
    # The interpolated precision is 1 up to recall 0.5, and then 2/3.
    prediction = make_prediction(boxes[[2, 0, 0, 2, 1]])
    expected = {
        "map50": (1 + 2 / 3) / 2,
        "map50_voc07": (6 + 5 * 2 / 3) / 11,
        "map50_95": (51 + 50 * 2 / 3) / 101,
    }
    assert compute_detection_metrics([target], [prediction]) == pytest.approx(expected)


def test_voc07_does_not_match_duplicate_to_second_best_object():
    target = make_target(torch.tensor([[0.0, 0, 10, 10], [2, 0, 12, 10]]))
    prediction = make_prediction(target["boxes"][[0, 0]])
    actual = compute_detection_metrics([target], [prediction])
    assert actual["map50"] == 1
    assert actual["map50_voc07"] == pytest.approx(6 / 11)


def test_voc07_ignores_detection_whose_best_object_is_difficult():
    boxes = torch.tensor([[0.0, 0, 10, 10], [2, 0, 12, 10]])
    target = make_target(boxes, difficult=torch.tensor([True, False]))
    actual = compute_detection_metrics([target], [make_prediction(boxes[:1])])
    assert (actual["map50"], actual["map50_voc07"]) == (1, 0)


def test_only_map50_95_is_limited_to_100_detections_of_a_class():
    prediction = make_prediction(torch.cat([(BOX + 5).expand(100, 4), BOX]))
    actual = compute_detection_metrics([make_target(BOX)], [prediction])
    assert actual == pytest.approx({"map50": 1 / 101, "map50_voc07": 1 / 101, "map50_95": 0})
