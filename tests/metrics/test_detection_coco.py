"""Compare matching and AP with pycocotools, on random detections with crowds and ties."""

import numpy as np
import pytest
import torch
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from d2lnotes import metrics, ops
from tests.helpers.detection_metrics import compute_detection_metrics

IMAGE_SIZE = 32
NUM_CLASSES = 2
IOU_FN_BY_TYPE = {"bbox": metrics.bbox_iou, "segm": metrics.mask_iou}


def sample_integer_boxes(num_boxes):
    """Sample `num_boxes` boxes with integer corners, so IoUs can tie or equal the threshold."""
    top_left = torch.randint(8, (num_boxes, 2))
    sizes = torch.randint(4, 24, (num_boxes, 2))
    return torch.cat([top_left, top_left + sizes], dim=1).float()


def sample_masks(boxes):
    """Sample (M, 1, H, W) binary masks that cover about 95% of each of (M, 4) `boxes`."""
    roi_masks = torch.ones(len(boxes), 1, 1, 1)
    box_masks = ops.paste_masks_in_image(roi_masks, boxes, (IMAGE_SIZE, IMAGE_SIZE))
    return box_masks * (torch.rand(box_masks.shape) < 0.95)


def sample_target(num_objects):
    boxes = sample_integer_boxes(num_objects)
    return {
        "boxes": boxes,
        "labels": torch.arange(num_objects) % NUM_CLASSES,
        "masks": sample_masks(boxes)[:, 0].bool(),
        "iscrowd": torch.arange(num_objects) % 5 == 4,
    }


def sample_prediction(target, num_detections):
    """Sample a detection on each object of `target`, then random ones, with tied scores."""
    boxes = torch.cat([target["boxes"], sample_integer_boxes(num_detections)])[:num_detections]
    return {
        "boxes": boxes,
        "labels": torch.arange(num_detections) % NUM_CLASSES,
        "masks": sample_masks(boxes),
        "scores": torch.randint(20, (num_detections,)) / 20,
    }


def build_coco(instances_per_image):
    """Convert targets or predictions to a COCO dataset, with annotation ids 1, 2, ... in order."""
    annotations = []
    for image_id, instances in enumerate(instances_per_image):
        for index, bbox in enumerate(ops.box_convert(instances["boxes"], "xyxy", "xywh").tolist()):
            mask = instances["masks"][index].view(IMAGE_SIZE, IMAGE_SIZE).byte().numpy()
            annotation = {
                "id": len(annotations) + 1,
                "image_id": image_id,
                "category_id": int(instances["labels"][index]),
                "bbox": bbox,
                "segmentation": coco_mask.encode(np.asfortranarray(mask)),
                "area": 1,
                "iscrowd": int(instances["iscrowd"][index]) if "iscrowd" in instances else 0,
                "score": float(instances["scores"][index]) if "scores" in instances else 1,
            }
            annotations.append(annotation)
    image_ids = range(len(instances_per_image))
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index, "height": IMAGE_SIZE, "width": IMAGE_SIZE} for index in image_ids],
        "categories": [{"id": label} for label in range(NUM_CLASSES)],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


def run_coco_evaluation(targets, predictions, iou_type, iou_threshold):
    evaluator = COCOeval(build_coco(targets), build_coco(predictions), iou_type)
    evaluator.params.iouThrs = np.array([iou_threshold])
    evaluator.params.areaRng = evaluator.params.areaRng[:1]  # all areas
    evaluator.evaluate()
    return evaluator


def list_coco_outcomes(evaluator):
    """List the outcome of each detection of `evaluator`, in the order of annotation ids."""
    outcome_by_detection_id = {}
    for image_result in filter(None, evaluator.evalImgs):
        detection_records = zip(
            image_result["dtIds"],
            image_result["dtMatches"][0],
            image_result["dtIgnore"][0],
            strict=True,
        )
        for detection_id, matched_id, is_ignored in detection_records:
            outcome = metrics.TRUE_POSITIVE if matched_id else metrics.FALSE_POSITIVE
            outcome_by_detection_id[detection_id] = metrics.IGNORED if is_ignored else outcome
    return [
        outcome_by_detection_id[detection_id] for detection_id in sorted(outcome_by_detection_id)
    ]


def compute_coco_all_point_ap(evaluator, targets, label):
    """Compute the AP of `label` with one recall threshold for each object, not the default 101.

    Interpolated precision is constant between consecutive recalls k / n, so this mean is exact.
    """
    num_objects = sum(
        int((target["labels"][~target["iscrowd"]] == label).sum()) for target in targets
    )
    evaluator.params.recThrs = (np.arange(num_objects) + 0.5) / num_objects
    evaluator.accumulate()
    return evaluator.eval["precision"][0, :, label, 0, -1].mean()


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("iou_threshold", [0.5, 0.75])
@pytest.mark.parametrize("iou_type", IOU_FN_BY_TYPE)
def test_matching_and_ap_equal_pycocotools(seed, iou_threshold, iou_type):
    torch.manual_seed(seed)
    targets = [sample_target(num_objects) for num_objects in (9, 0, 14, 1)]
    predictions = list(map(sample_prediction, targets, (40, 4, 40, 0), strict=True))
    evaluator = run_coco_evaluation(targets, predictions, iou_type, iou_threshold)
    options = {"iou_threshold": iou_threshold, "iou_fn": IOU_FN_BY_TYPE[iou_type]}

    actual_outcomes = []
    for target, prediction in zip(targets, predictions, strict=True):
        actual_outcomes += metrics.match_detections(target, prediction, **options).tolist()
    assert actual_outcomes == list_coco_outcomes(evaluator)
    assert set(actual_outcomes) == {
        metrics.TRUE_POSITIVE,
        metrics.FALSE_POSITIVE,
        metrics.IGNORED,
    }

    curves = metrics.precision_recall_curves(targets, predictions, **options)
    expected_aps = []
    for label in range(NUM_CLASSES):
        expected_aps.append(compute_coco_all_point_ap(evaluator, targets, label))
        assert metrics.average_precision(*curves[label]) == pytest.approx(
            expected_aps[-1], abs=1e-6
        )
    actual_map = metrics.mean_average_precision(targets, predictions, **options)
    assert actual_map == pytest.approx(np.mean(expected_aps), abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("iou_type", "suffix"), [("bbox", ""), ("segm", "_mask")], ids=["bbox", "segm"]
)
def test_map50_95_equals_pycocotools(seed, iou_type, suffix):
    torch.manual_seed(seed)
    targets = [sample_target(num_objects) for num_objects in (9, 0, 14, 1, 12)]
    predictions = list(map(sample_prediction, targets, (40, 4, 150, 0, 330), strict=True))
    evaluator = COCOeval(build_coco(targets), build_coco(predictions), iou_type)
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()

    actual = compute_detection_metrics(targets, predictions)
    assert actual[f"map50_95{suffix}"] == pytest.approx(evaluator.stats[0], abs=1e-12)
    expected_map50 = metrics.mean_average_precision(
        targets, predictions, iou_fn=IOU_FN_BY_TYPE[iou_type]
    )
    assert actual[f"map50{suffix}"] == pytest.approx(expected_map50, abs=1e-6)
