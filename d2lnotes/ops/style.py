"""Statistics for style transfer (Gatys, Ecker and Bethge, 2016), as means where the paper sums."""

import torch
from torch import Tensor


def gram_matrix(features: Tensor) -> Tensor:
    """Compute the (N, C, C) channel inner products of (N, C, H, W) `features`, over C * H * W."""
    vectors = features.flatten(2).mT  # (N, H * W, C), the memory order of channels-last tensors
    inner_products = torch.stack([matrix.T @ matrix for matrix in vectors])
    return inner_products / features[0].numel()


def total_variation(images: Tensor) -> Tensor:
    """Compute the mean absolute difference between adjacent pixels of (..., H, W) `images`."""
    vertical_variation = images.diff(dim=-2).abs().mean()
    horizontal_variation = images.diff(dim=-1).abs().mean()
    return (vertical_variation + horizontal_variation) / 2
