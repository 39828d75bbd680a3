"""Solutions for chapter 02."""

import torch


def stable_softmax(logits: torch.Tensor) -> torch.Tensor:
    """Compute the softmax of each row of (N, K) `logits` without overflow."""
    # The softmax is invariant to adding a constant to a row, so make each row's maximum 0.
    exponentials = (logits - logits.amax(dim=1, keepdim=True)).exp()
    return exponentials / exponentials.sum(dim=1, keepdim=True)


def smoothed_targets(labels: torch.Tensor, num_classes: int, smoothing: float) -> torch.Tensor:
    """Convert (N,) `labels` to (N, num_classes) targets, with `smoothing` in [0, 1]."""
    one_hot = torch.eye(num_classes)[labels]
    return (1 - smoothing) * one_hot + smoothing / num_classes


def top_k_accuracy(scores: torch.Tensor, labels: torch.Tensor, k: int) -> float:
    """Return the fraction of (N,) `labels` that are among the top `k` of their (N, K) `scores`."""
    top_labels = scores.topk(k, dim=1).indices  # (N, k)
    is_correct = (top_labels == labels[:, None]).any(dim=1)
    return is_correct.float().mean().item()


def recall_per_class(confusion_matrix: torch.Tensor) -> torch.Tensor:
    """Return the (K,) recalls from a (K, K) `confusion_matrix`, whose rows are true classes."""
    class_sizes = confusion_matrix.sum(dim=1)
    return confusion_matrix.diagonal() / class_sizes.clamp(min=1)  # an empty class gives 0 / 1


def shift_right(image: torch.Tensor, offset: int) -> torch.Tensor:
    """Translate an (H, W) `image` to the right by `offset` pixels, filling with zeros."""
    width = image.shape[1]
    source_columns = torch.arange(width) - offset
    is_in_bounds = (source_columns >= 0) & (source_columns < width)
    return image[:, source_columns.clamp(0, width - 1)] * is_in_bounds
