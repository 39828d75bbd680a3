"""Classifiers that map (N, 1, 28, 28) images to (N, num_classes) logits."""

from typing import Any

from torch import nn


def build_reference_cnn(num_classes: int = 10) -> nn.Sequential:
    """Build the three-block network of Meier and Wüthrich (2020), with `num_classes` logits.

    The paper's final softmax is omitted, because the loss applies it.
    """

    def build_block(in_channels: int, out_channels: int, pool_stride: int) -> nn.Sequential:
        conv = nn.Conv2d(in_channels, out_channels, kernel_size=3)
        pool = nn.MaxPool2d(2, pool_stride)
        return nn.Sequential(conv, nn.BatchNorm2d(out_channels), nn.ReLU(), pool)

    return nn.Sequential(
        build_block(1, 10, pool_stride=2),  # 28 -> 26 -> 13
        build_block(10, 20, pool_stride=1),  # 13 -> 11 -> 10
        build_block(20, 40, pool_stride=2),  # 10 -> 8 -> 4
        nn.Flatten(),
        nn.Linear(40 * 4 * 4, num_classes),
    )


def build_compact_cnn(num_classes: int = 10, width: int = 32, padding: int = 0) -> nn.Sequential:
    """Build a network that is fast on a CPU: it downsamples early, and has many channels.

    Pooling precedes batch norm and ReLU, which then process a quarter of the values. A layer
    before batch norm has no bias, because batch norm would subtract it.

    Args:
        width: the first block's number of channels. Later layers have multiples of it.
        padding: of the second convolution, 0 or 1.
    """

    def build_block(in_channels: int, out_channels: int, **conv_options: Any) -> nn.Sequential:
        conv = nn.Conv2d(in_channels, out_channels, bias=False, **conv_options)
        return nn.Sequential(conv, nn.MaxPool2d(2), nn.BatchNorm2d(out_channels), nn.ReLU())

    feature_map_size = 2 + padding  # after the second block
    hidden_size = 6 * width
    return nn.Sequential(
        build_block(1, width, kernel_size=6, stride=2),  # 28 -> 12 -> 6
        build_block(width, 2 * width, kernel_size=3, padding=padding),  # 6 -> 4 -> 2 if unpadded
        nn.Flatten(),
        nn.Linear(2 * width * feature_map_size**2, hidden_size, bias=False),
        nn.BatchNorm1d(hidden_size),
        nn.ReLU(),
        nn.Linear(hidden_size, num_classes),
    )
