"""Matching the detections of one image to its ground-truth objects."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from d2lnotes.ops.boxes import (
    compute_box_area,
    compute_intersection_area,
    validate_boxes,
    validate_iou_threshold,
)
from d2lnotes.ops.structures import Prediction, Target

TRUE_POSITIVE = 1
FALSE_POSITIVE = 0
IGNORED = -1
MASK_THRESHOLD = 0.5  # the probability above which a pixel belongs to a predicted mask

type IouFunction = Callable[[Target, Prediction], Tensor]


def bbox_iou(target: Target, prediction: Prediction) -> Tensor:
    """Compute the (num_objects, num_detections) IoU of the boxes of `target` and `prediction`."""
    object_boxes = validate_boxes(target["boxes"], 'target["boxes"]')
    detection_boxes = validate_boxes(prediction["boxes"], 'prediction["boxes"]')
    object_coordinates = object_boxes.cpu().double().T
    detection_coordinates = detection_boxes.cpu().double().T
    return _compute_iou(
        intersection=compute_intersection_area(
            object_coordinates[:, :, None], detection_coordinates
        ),
        object_areas=compute_box_area(object_coordinates),
        detection_areas=compute_box_area(detection_coordinates),
        is_crowd=get_flags(target, "iscrowd"),
    )


def mask_iou(target: Target, prediction: Prediction) -> Tensor:
    """Compute the (num_objects, num_detections) IoU of the masks of `target` and `prediction`."""
    for parameter_name, instances in (("target", target), ("prediction", prediction)):
        if "masks" not in instances:
            raise ValueError(
                f'{parameter_name} must have the key "masks", got {sorted(instances)}.'
            )
    expected_shape = (len(prediction["boxes"]), 1, *target["masks"].shape[1:])
    if prediction["masks"].shape != expected_shape:
        raise ValueError(
            f'prediction["masks"] must have shape {expected_shape}, '
            f"got {tuple(prediction['masks'].shape)}."
        )
    object_masks = target["masks"].bool().flatten(1).cpu().float()
    detection_masks = (prediction["masks"] > MASK_THRESHOLD).flatten(1).cpu().float()
    return _compute_iou(
        intersection=object_masks @ detection_masks.T,
        object_areas=object_masks.sum(dim=1),
        detection_areas=detection_masks.sum(dim=1),
        is_crowd=get_flags(target, "iscrowd"),
    )


def match_detections(
    target: Target,
    prediction: Prediction,
    iou_threshold: float = 0.5,
    iou_fn: IouFunction = bbox_iou,
) -> Tensor:
    """Label each detection of one image as TRUE_POSITIVE, FALSE_POSITIVE or IGNORED, as COCO does.

    By decreasing score, each detection is matched to the unmatched object of its class with the
    highest IoU, so a duplicate is a false positive. An unmatched detection is ignored if it
    overlaps a "difficult" object or an "iscrowd" region of its class.

    Args:
        target, prediction: the ground truth and the M detections of the image.
        iou_threshold: the minimum IoU of a match, in [0, 1].
        iou_fn: `bbox_iou` or `mask_iou`.

    Returns:
        (M,) outcomes, in the order of the detections in `prediction`.
    """
    validate_iou_threshold(iou_threshold)
    iou = compute_same_class_iou(target, prediction, iou_fn)
    (outcomes,) = match_coco_detections(target, prediction, iou, [iou_threshold])
    return outcomes.to(prediction["scores"].device)


def compute_same_class_iou(
    target: Target, prediction: Prediction, iou_fn: IouFunction
) -> np.ndarray:
    """Compute `iou_fn(target, prediction)`, with -1 for each pair whose classes differ."""
    _validate_instances(target, prediction)
    is_same_class = target["labels"][:, None] == prediction["labels"]
    iou = iou_fn(target, prediction).numpy(force=True)
    return np.where(is_same_class.numpy(force=True), iou, -1)


def match_coco_detections(
    target: Target, prediction: Prediction, iou: np.ndarray, iou_thresholds: Sequence[float]
) -> Tensor:
    """Apply the rule of `match_detections` at T `iou_thresholds`, and return (T, M) outcomes.

    `iou` is the result of `compute_same_class_iou` for `target` and `prediction`.
    """
    thresholds = np.array(iou_thresholds)[:, None]  # (T, 1)
    is_ignored = get_ignore_mask(target).numpy(force=True)
    max_ignored_iou = iou[is_ignored].max(axis=0, initial=-1)
    outcomes = np.where(max_ignored_iou >= thresholds, IGNORED, FALSE_POSITIVE)

    # pycocotools breaks an IoU tie in favor of the last object, and `argmax` in favor of the first.
    object_iou = iou[~is_ignored][::-1]
    is_unmatched = np.ones((len(thresholds), len(object_iou)), dtype=bool)  # (T, num_objects)
    has_candidate = (object_iou >= thresholds.min()).any(axis=0)
    for detection_index in _sort_by_score(prediction, has_candidate):
        candidate_iou = np.where(is_unmatched, object_iou[:, detection_index], -1)
        is_match = (candidate_iou >= thresholds).any(axis=1)  # (T,)
        outcomes[is_match, detection_index] = TRUE_POSITIVE
        is_unmatched[is_match, candidate_iou[is_match].argmax(axis=1)] = False
    return torch.from_numpy(outcomes)


def match_voc_detections(
    target: Target, prediction: Prediction, iou: np.ndarray, iou_threshold: float
) -> Tensor:
    """Return (M,) outcomes by the rule of Pascal VOC's development kit.

    Each detection is assigned to the object with the highest `iou`. If that object is already
    matched, the detection is a false positive, whereas COCO would try the next object.
    """
    is_ignored = get_ignore_mask(target).tolist()
    outcomes = np.full(iou.shape[1], FALSE_POSITIVE)
    matched_indices = set()
    for detection_index in _sort_by_score(prediction, (iou >= iou_threshold).any(axis=0)):
        object_index = iou[:, detection_index].argmax()
        if is_ignored[object_index]:
            outcomes[detection_index] = IGNORED
        elif object_index not in matched_indices:
            outcomes[detection_index] = TRUE_POSITIVE
            matched_indices.add(object_index)
    return torch.from_numpy(outcomes)


def get_flags(target: Target, key: str) -> Tensor:
    """Return the optional (M,) entry `key` of `target` as booleans; all False if it is absent."""
    if key in target:
        return target[key].bool()
    return torch.zeros_like(target["labels"], dtype=torch.bool)


def get_ignore_mask(target: Target) -> Tensor:
    """Return the (M,) mask of the objects of `target` that do not count toward recall."""
    return get_flags(target, "difficult") | get_flags(target, "iscrowd")


def _sort_by_score(prediction: Prediction, is_selected: np.ndarray) -> np.ndarray:
    """Return the indices where (M,) `is_selected`, by decreasing score, with ties in order."""
    score_order = prediction["scores"].argsort(descending=True, stable=True).numpy(force=True)
    return score_order[is_selected[score_order]]


def _compute_iou(
    intersection: Tensor, object_areas: Tensor, detection_areas: Tensor, is_crowd: Tensor
) -> Tensor:
    """Divide the (num_objects, num_detections) `intersection` by the union.

    Where `is_crowd`, divide by the detection's area instead, as pycocotools does: a detection of
    one object in a crowd covers only a small part of the region. The division is in float64, so
    that an IoU which equals a threshold is rounded as in pycocotools.
    """
    union = object_areas[:, None].double() + detection_areas - intersection
    denominator = torch.where(is_crowd[:, None].cpu(), detection_areas, union)
    return intersection / denominator.clamp(min=torch.finfo(denominator.dtype).tiny)


def _validate_instances(target: Target, prediction: Prediction) -> None:
    """Raise ValueError if `target` or `prediction` lacks one item per box, or on invalid scores."""
    if "scores" not in prediction:
        raise ValueError(
            f'prediction must have the key "scores", got {sorted(prediction)}. '
            "The ground truth is the first argument."
        )
    for parameter_name, instances in (("target", target), ("prediction", prediction)):
        num_boxes = len(instances["boxes"])
        for key in ("labels", "scores", "difficult", "iscrowd", "masks"):
            if key not in instances:
                continue
            shape = tuple(instances[key].shape)
            instance_shape = shape[:1] if key == "masks" else shape
            if instance_shape != (num_boxes,):
                raise ValueError(
                    f'{parameter_name}["{key}"] must have one item for each of the {num_boxes} '
                    f"boxes, got shape {shape}."
                )
    num_nan_scores = int(prediction["scores"].isnan().sum())
    if num_nan_scores:
        raise ValueError(f'prediction["scores"] must not contain NaN, got {num_nan_scores} NaN.')
