"""Scoring lists of detections."""

from d2lnotes import metrics


def compute_detection_metrics(targets, predictions):
    """Return the result of a `DetectionEvaluator` for `targets` and `predictions`."""
    evaluator = metrics.DetectionEvaluator()
    for target, prediction in zip(targets, predictions, strict=True):
        evaluator.update(target, prediction)
    return evaluator.compute()
