"""Semantic segmentation metrics, computed from a confusion matrix of pixels."""

from torch import Tensor


def per_class_iou(matrix: Tensor) -> Tensor:
    """Compute each class's intersection over union from a (K, K) confusion `matrix`.

    Returns:
        (K,), with NaN for a class that is neither in the ground truth nor predicted.
    """
    intersection = matrix.diagonal()
    union = matrix.sum(dim=0) + matrix.sum(dim=1) - intersection
    return intersection / union


def mean_iou(matrix: Tensor) -> float:
    """Average `per_class_iou` over the classes that occur in the (K, K) confusion `matrix`."""
    return per_class_iou(matrix).nanmean().item()
