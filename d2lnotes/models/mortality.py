"""Networks that predict the anomaly strength of (N, 3, 10, 10) windows of mortality tables."""

import torch
from torch import Tensor, nn

from d2lnotes.models.layers import init_zeros_

INITIAL_OUTPUT_BIAS = -2.5  # sigmoid(-2.5) = 0.08, which is close to most labels


def build_conv_block(
    in_channels: int, out_channels: int, kernel_size: int, groups: int = 1
) -> nn.Sequential:
    """Build an unpadded convolution, batch norm and ReLU.

    `in_channels` and `out_channels` are counted per group.
    """
    return nn.Sequential(
        nn.Conv2d(groups * in_channels, groups * out_channels, kernel_size, groups=groups),
        nn.BatchNorm2d(groups * out_channels),
        nn.ReLU(),
    )


def init_output_layer_(layer: nn.Linear | nn.Conv2d) -> nn.Module:
    """Set the weight of `layer` to 0 and its bias to `INITIAL_OUTPUT_BIAS`, unlike the study."""
    assert layer.bias is not None
    nn.init.zeros_(layer.weight)
    nn.init.constant_(layer.bias, INITIAL_OUTPUT_BIAS)
    return layer


def build_study_cnn() -> nn.Sequential:
    """Build the main network of Meier and Wüthrich (2020), which outputs (N, 1) in [0, 1]."""
    return nn.Sequential(
        nn.BatchNorm2d(3),
        *build_conv_block(3, 16, kernel_size=3),  # 10 x 10 -> 8 x 8
        *build_conv_block(16, 32, kernel_size=3),  # 6 x 6
        *build_conv_block(32, 64, kernel_size=3),  # 4 x 4
        nn.Flatten(),
        init_output_layer_(nn.Linear(64 * 4 * 4, 1)),
        nn.Sigmoid(),
    )


def build_country_cnns(num_countries: int) -> nn.Sequential:
    """Build K = `num_countries` independent small networks: (N, 3K, 10, 10) to (N, K) scores."""
    return nn.Sequential(
        nn.BatchNorm2d(3 * num_countries),
        *build_conv_block(3, 16, kernel_size=5, groups=num_countries),  # 10 x 10 -> 6 x 6
        *build_conv_block(16, 16, kernel_size=5, groups=num_countries),  # 2 x 2
        # In each group, this equals a fully connected layer from 16 x 2 x 2 inputs to one output.
        init_output_layer_(nn.Conv2d(16 * num_countries, num_countries, 2, groups=num_countries)),
        nn.Flatten(),
        nn.Sigmoid(),
    )


class TwoBranchNet(nn.Module):
    """Score a window with a linear branch on its context and a CNN branch on its pattern."""

    def __init__(self, num_ages: int = 11, num_channels: int = 8) -> None:
        super().__init__()
        self.age_bias = nn.Parameter(torch.zeros(num_ages, 1))
        self.linear = nn.Sequential(nn.BatchNorm1d(2, affine=False), nn.Linear(2, 1))
        self.cnn = nn.Sequential(
            build_conv_block(3, num_channels, kernel_size=3),
            build_conv_block(num_channels, num_channels, kernel_size=3),
            nn.AdaptiveAvgPool2d(1),  # global average pooling
            nn.Flatten(),
            nn.BatchNorm1d(num_channels, affine=False),  # so that this branch has mean 0
            nn.Linear(num_channels, 1, bias=False),
        )
        init_zeros_(self.linear[-1])
        init_zeros_(self.cnn[-1])

    def forward(self, age_indices: Tensor, level_and_slope: Tensor, centered: Tensor) -> Tensor:
        """Map (N,), (N, 2) and (N, 3, 10, 10) features to (N, 2): each branch's output."""
        linear_output = self.age_bias[age_indices] + self.linear(level_and_slope)
        cnn_output = self.cnn(centered)
        return torch.cat([linear_output, cnn_output], dim=1)
