"""Solutions for chapter 11."""

import torch
from torch import Tensor


def channel_correlations(features: Tensor) -> Tensor:
    """Compute the (C, C) correlation matrix of the channels of (C, H, W) `features`."""
    channels = features.flatten(1)
    centered = channels - channels.mean(dim=1, keepdim=True)
    normalized = centered / centered.norm(dim=1, keepdim=True)
    return normalized @ normalized.T


def squared_variation(image: Tensor) -> float:
    """Sum the squared differences between adjacent pixels of an (H, W) `image`."""
    vertical = image.diff(dim=0).square().sum()
    horizontal = image.diff(dim=1).square().sum()
    return (vertical + horizontal).item()


def match_colours(image: Tensor, style_image: Tensor) -> Tensor:
    """Give each channel of a (C, H, W) `image` the mean and standard deviation in `style_image`."""
    std, mean = torch.std_mean(image, dim=(1, 2), correction=0, keepdim=True)
    style_std, style_mean = torch.std_mean(style_image, dim=(1, 2), correction=0, keepdim=True)
    return (image - mean) / std * style_std + style_mean


def masked_gram(features: Tensor, mask: Tensor) -> Tensor:
    """Compute the (C, C) Gram matrix of (C, H, W) `features` inside the boolean (H, W) `mask`."""
    selected = features[:, mask]  # (C, number of selected positions)
    return selected @ selected.T / selected.numel()
