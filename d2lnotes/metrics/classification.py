"""Classification metrics, with the argument order of scikit-learn."""

import math

import torch
from torch import Tensor

from d2lnotes.ops.structures import IGNORE_INDEX


def accuracy_score(y_true: Tensor, y_pred: Tensor) -> float:
    """Return the fraction of the (N,) predicted labels `y_pred` that equal `y_true`."""
    _validate_labels(y_true, y_pred)
    if not y_true.numel():
        raise ValueError(f"y_true must not be empty, got shape {tuple(y_true.shape)}.")
    return int((y_true == y_pred).sum()) / y_true.numel()


def confusion_matrix(y_true: Tensor, y_pred: Tensor, num_classes: int) -> Tensor:
    """Count the pairs of true and predicted labels.

    Args:
        y_true, y_pred: labels in [0, num_classes), of any one shape.
        num_classes: K. If K <= 255, entries whose true label is `IGNORE_INDEX` are excluded.

    Returns:
        (K, K) counts, with a row for each true class and a column for each predicted class.
    """
    _validate_labels(y_true, y_pred)
    if num_classes <= IGNORE_INDEX:
        is_labeled = y_true != IGNORE_INDEX
        if not is_labeled.all():
            y_true, y_pred = y_true[is_labeled], y_pred[is_labeled]
    _validate_label_range(y_true, "y_true", num_classes)
    _validate_label_range(y_pred, "y_pred", num_classes)
    pair_indices = y_true.flatten().long() * num_classes + y_pred.flatten().long()
    pair_counts = torch.bincount(pair_indices, minlength=num_classes**2)
    return pair_counts.view(num_classes, num_classes)


def roc_auc_score(y_true: Tensor, y_score: Tensor) -> float:
    """Compute the area under the ROC curve for (N,) binary `y_true` and (N,) `y_score`.

    It equals the fraction of (positive, negative) pairs in which the positive has the higher score,
    with a tie counted as half. It is NaN if `y_true` contains only one class.
    """
    if y_true.ndim != 1 or y_score.shape != y_true.shape:
        raise ValueError(
            "y_true and y_score must have the same shape (N,), "
            f"got {tuple(y_true.shape)} and {tuple(y_score.shape)}."
        )
    if y_score.isnan().any():
        raise ValueError(f"y_score must not contain NaN, got {int(y_score.isnan().sum())} NaN.")
    is_positive = y_true == 1
    is_negative = y_true == 0
    if not (is_positive | is_negative).all():
        raise ValueError(f"y_true must contain only 0 and 1, got {y_true.unique()[:5].tolist()}.")
    positive_scores = y_score[is_positive].double()
    negative_scores = y_score[is_negative].double().sort().values
    num_pairs = len(positive_scores) * len(negative_scores)
    if not num_pairs:
        return math.nan
    num_lower = torch.searchsorted(negative_scores, positive_scores, side="left").sum()
    num_lower_or_equal = torch.searchsorted(negative_scores, positive_scores, side="right").sum()
    return int(num_lower + num_lower_or_equal) / (2 * num_pairs)


def _validate_labels(y_true: Tensor, y_pred: Tensor) -> None:
    """Raise ValueError if `y_true` and `y_pred` differ in shape, or if either contains scores."""
    if y_pred.shape != y_true.shape:
        raise ValueError(
            f"y_pred must have the shape of y_true {tuple(y_true.shape)}, "
            f"got {tuple(y_pred.shape)}. Convert logits to labels with argmax."
        )
    for parameter_name, labels in (("y_true", y_true), ("y_pred", y_pred)):
        if labels.is_floating_point() and labels.frac().any():
            non_integer_label = labels[labels.frac() != 0][0].item()
            raise ValueError(
                f"{parameter_name} must contain integer labels, got {non_integer_label:g}."
            )


def _validate_label_range(labels: Tensor, name: str, num_classes: int) -> None:
    """Raise ValueError, naming the parameter `name`, unless `labels` are in [0, num_classes)."""
    if not labels.numel():
        return
    min_label, max_label = int(labels.min()), int(labels.max())
    if min_label < 0 or max_label >= num_classes:
        raise ValueError(
            f"{name} must be in [0, {num_classes - 1}], got labels from {min_label} to {max_label}."
        )
