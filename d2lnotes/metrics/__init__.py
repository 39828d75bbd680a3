"""Evaluation metrics. The ground truth is the first argument, as in scikit-learn."""

from d2lnotes.metrics.classification import accuracy_score, confusion_matrix, roc_auc_score
from d2lnotes.metrics.detection import (
    DetectionEvaluator,
    average_precision,
    mean_average_precision,
    precision_recall_curves,
    predict_mean_boxes,
)
from d2lnotes.metrics.image import psnr
from d2lnotes.metrics.matching import (
    FALSE_POSITIVE,
    IGNORED,
    TRUE_POSITIVE,
    bbox_iou,
    mask_iou,
    match_detections,
)
from d2lnotes.metrics.segmentation import mean_iou, per_class_iou
from d2lnotes.metrics.text import perplexity
from d2lnotes.ops.structures import IGNORE_INDEX

__all__ = [
    "FALSE_POSITIVE",
    "IGNORED",
    "IGNORE_INDEX",
    "TRUE_POSITIVE",
    "DetectionEvaluator",
    "accuracy_score",
    "average_precision",
    "bbox_iou",
    "confusion_matrix",
    "mask_iou",
    "match_detections",
    "mean_average_precision",
    "mean_iou",
    "per_class_iou",
    "perplexity",
    "precision_recall_curves",
    "predict_mean_boxes",
    "psnr",
    "roc_auc_score",
]
