"""Solutions for chapter 12."""

import torch
from torch import Tensor


def contrastive_loss(x1: Tensor, x2: Tensor, is_genuine: Tensor, margin: float) -> Tensor:
    """Compute the mean loss of the pairs (N, D) `x1` and `x2`, labeled by (N,) `is_genuine`."""
    distances = (x1 - x2).norm(dim=1)
    margin_violations = (margin - distances).relu()
    return torch.where(is_genuine, distances, margin_violations).square().mean()


def hardest_negatives(distances: Tensor, labels: Tensor) -> Tensor:
    """Find, for each row of (N, N) `distances`, the nearest column with a different label."""
    is_same_identity = labels[:, None] == labels
    return distances.masked_fill(is_same_identity, torch.inf).argmin(dim=1)


def person_template(embeddings: Tensor) -> Tensor:
    """Average (K, D) `embeddings` into one L2-normalized (D,) template."""
    mean = embeddings.mean(dim=0)  # its norm is below 1, unless all the rows are equal
    return mean / mean.norm()


def stranger_risk(false_accept_rate: float, gallery_size: int) -> float:
    """Compute the probability that an impostor matches any of `gallery_size` entries."""
    return 1 - (1 - false_accept_rate) ** gallery_size
