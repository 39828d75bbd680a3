"""Object detection metrics: precision-recall curves and average precision (AP)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from d2lnotes.metrics.matching import (
    IGNORED,
    TRUE_POSITIVE,
    IouFunction,
    bbox_iou,
    compute_same_class_iou,
    get_flags,
    get_ignore_mask,
    mask_iou,
    match_coco_detections,
    match_detections,
    match_voc_detections,
)
from d2lnotes.ops.boxes import validate_boxes
from d2lnotes.ops.structures import Prediction, Target

COCO_IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10).tolist()
COCO_MAX_DETECTIONS = 100  # of one class in one image
# Any other metric integrates over all recall points.
NUM_RECALL_POINTS_BY_METRIC = {"map50_voc07": 11, "map50_95": 101, "map50_95_mask": 101}
NO_OBJECTS_MESSAGE = "targets must contain an object that is not difficult or a crowd, got none."

type Curve = tuple[Tensor, Tensor]  # (M,) precision and (M,) recall


class CurveAccumulator:
    """Collects the outcomes of detections image by image, under T matching criteria at once."""

    def __init__(self) -> None:
        self.outcomes: list[Tensor] = []
        self.scores: list[Tensor] = []
        self.labels: list[Tensor] = []
        self.object_labels: list[Tensor] = []

    def add_image(self, target: Target, prediction: Prediction, outcomes: Tensor) -> None:
        """Record the (T, M) `outcomes` of matching `prediction` to `target`."""
        self.outcomes.append(outcomes.to("cpu", torch.int8))
        self.scores.append(prediction["scores"].detach().cpu())
        self.labels.append(prediction["labels"].cpu())
        self.object_labels.append(target["labels"][~get_ignore_mask(target)].cpu())

    def iterate_curves(self) -> Iterator[tuple[int, Curve]]:
        """Yield (label, float64 curve) T times for each class that has a scored object."""
        if not self.outcomes:
            return
        score_order = torch.cat(self.scores).argsort(descending=True, stable=True)
        sorted_outcomes = torch.cat(self.outcomes, dim=1)[:, score_order]
        sorted_labels = torch.cat(self.labels)[score_order]
        class_labels, object_counts = torch.cat(self.object_labels).unique(return_counts=True)
        for label, num_objects in zip(class_labels.tolist(), object_counts.tolist(), strict=True):
            for outcomes in sorted_outcomes[:, sorted_labels == label]:
                is_true_positive = outcomes[outcomes != IGNORED] == TRUE_POSITIVE
                num_true_positives = is_true_positive.cumsum(dim=0, dtype=torch.float64)
                num_detections = torch.arange(1, len(is_true_positive) + 1)
                yield label, (num_true_positives / num_detections, num_true_positives / num_objects)


def precision_recall_curves(
    targets: Iterable[Target],
    predictions: Iterable[Prediction],
    iou_threshold: float = 0.5,
    iou_fn: IouFunction = bbox_iou,
) -> dict[int, tuple[Tensor, Tensor]]:
    """Compute the precision and recall after each detection of a class, by decreasing score.

    Args:
        targets, predictions: one item per image. Each is iterated once, and no mask is retained.
        iou_threshold, iou_fn: as in `match_detections`.

    Returns:
        {label: (precision, recall)} for each class with an object that is not ignored.
    """
    accumulator = CurveAccumulator()
    for target, prediction in zip(targets, predictions, strict=True):
        outcomes = match_detections(target, prediction, iou_threshold, iou_fn)
        accumulator.add_image(target, prediction, outcomes[None])
    return {
        label: (precision.float(), recall.float())
        for label, (precision, recall) in accumulator.iterate_curves()
    }


def average_precision(precision: Tensor, recall: Tensor) -> float:
    """Compute the all-point interpolated AP from (M,) `precision` and non-decreasing `recall`."""
    # Replace each precision with the maximum precision at that recall or a higher one.
    interpolated_precision = precision.flip(0).cummax(dim=0).values.flip(0)
    recall_increments = recall.diff(prepend=recall.new_zeros(1))
    return float((interpolated_precision * recall_increments).sum())


def sampled_average_precision(precision: Tensor, recall: Tensor, num_points: int) -> float:
    """Average the interpolated `precision` at `num_points` evenly spaced values of `recall`."""
    interpolated_precision = precision.flip(0).cummax(dim=0).values.flip(0)
    # `torch.linspace` rounds some points differently from the reference implementations.
    recall_points = torch.from_numpy(np.linspace(0, 1, num_points))
    indices = torch.searchsorted(recall, recall_points)
    is_reached = indices < len(recall)  # the precision at any other point is 0
    return float(interpolated_precision[indices[is_reached]].sum()) / num_points


def mean_average_precision(
    targets: Iterable[Target],
    predictions: Iterable[Prediction],
    iou_threshold: float = 0.5,
    iou_fn: IouFunction = bbox_iou,
) -> float:
    """Average the AP of the classes in `targets`; see `precision_recall_curves` for parameters."""
    curve_by_label = precision_recall_curves(targets, predictions, iou_threshold, iou_fn)
    if not curve_by_label:
        raise ValueError(NO_OBJECTS_MESSAGE)
    return fmean(average_precision(*curve) for curve in curve_by_label.values())


class DetectionEvaluator:
    """Computes each standard mAP from one image at a time. It retains no box and no mask."""

    def __init__(self) -> None:
        self.accumulators = defaultdict[str, CurveAccumulator](CurveAccumulator)

    def update(self, target: Target, prediction: Prediction) -> None:
        """Match the detections in `prediction` to the objects in `target`, of one image."""
        for name, outcomes in _match_for_each_metric(target, prediction).items():
            self.accumulators[name].add_image(target, prediction, outcomes)

    def compute(self) -> dict[str, float]:
        """Compute the metrics of the images so far.

        Returns:
            "map50", as `mean_average_precision`; "map50_voc07", by the matching rule and 11 recall
            points of VOC2007; and "map50_95", as pycocotools. If the targets and the predictions
            have "masks", also "map50_mask" and "map50_95_mask".
        """
        aps_by_name = {
            name: [_compute_ap(name, curve) for _, curve in accumulator.iterate_curves()]
            for name, accumulator in self.accumulators.items()
        }
        if not aps_by_name.get("map50"):
            raise ValueError(NO_OBJECTS_MESSAGE)
        return {name: fmean(aps) for name, aps in aps_by_name.items() if aps}


def predict_mean_boxes(targets: Sequence[Target]) -> Prediction:
    """Predict the mean box of each class in `targets`, as a baseline that uses no pixels."""
    is_instance = ~torch.cat([get_flags(target, "iscrowd") for target in targets])
    boxes = validate_boxes(torch.cat([target["boxes"] for target in targets]))[is_instance]
    labels = torch.cat([target["labels"] for target in targets])[is_instance]
    class_labels = labels.unique()
    mean_boxes = boxes.new_empty(len(class_labels), 4)
    for index, label in enumerate(class_labels):
        mean_boxes[index] = boxes[labels == label].mean(dim=0)
    return {"boxes": mean_boxes, "labels": class_labels, "scores": boxes.new_ones(len(mean_boxes))}


def _match_for_each_metric(target: Target, prediction: Prediction) -> dict[str, Tensor]:
    """Match `prediction` to `target`, and return (T, M) outcomes by the name of each metric."""
    iou = compute_same_class_iou(target, prediction, bbox_iou)
    box_outcomes = match_coco_detections(target, prediction, iou, COCO_IOU_THRESHOLDS)
    is_excess = _find_excess_detections(prediction)
    outcomes_by_name = {
        "map50": box_outcomes[:1],
        "map50_voc07": match_voc_detections(target, prediction, iou, iou_threshold=0.5)[None],
        "map50_95": box_outcomes.masked_fill(is_excess, IGNORED),
    }
    if "masks" in target and "masks" in prediction:
        iou = compute_same_class_iou(target, prediction, mask_iou)
        mask_outcomes = match_coco_detections(target, prediction, iou, COCO_IOU_THRESHOLDS)
        outcomes_by_name["map50_mask"] = mask_outcomes[:1]
        outcomes_by_name["map50_95_mask"] = mask_outcomes.masked_fill(is_excess, IGNORED)
    return outcomes_by_name


def _find_excess_detections(prediction: Prediction) -> Tensor:
    """Return the (M,) mask of the detections after the best `COCO_MAX_DETECTIONS` of each class."""
    labels = prediction["labels"].cpu()
    is_excess = torch.zeros_like(labels, dtype=torch.bool)
    if len(labels) > COCO_MAX_DETECTIONS:
        score_order = prediction["scores"].argsort(descending=True, stable=True).cpu()
        for label in labels.unique():
            class_order = score_order[labels[score_order] == label]
            is_excess[class_order[COCO_MAX_DETECTIONS:]] = True
    return is_excess


def _compute_ap(metric_name: str, curve: Curve) -> float:
    """Compute the AP of `curve` at the recall points of the metric `metric_name`."""
    if metric_name in NUM_RECALL_POINTS_BY_METRIC:
        return sampled_average_precision(*curve, NUM_RECALL_POINTS_BY_METRIC[metric_name])
    return average_precision(*curve)
