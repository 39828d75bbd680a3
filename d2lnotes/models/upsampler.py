"""Networks that upsample images with transposed convolutions."""

import torch
from torch import Tensor, nn

from d2lnotes.ops import make_bilinear_kernel


def build_bilinear_upsampler(num_channels: int, scale_factor: int) -> nn.ConvTranspose2d:
    """Build a trainable layer, initialized to interpolate each channel by `scale_factor`."""
    weight = make_bilinear_kernel(num_channels, scale_factor)
    layer = nn.ConvTranspose2d(
        num_channels,
        num_channels,
        kernel_size=weight.shape[-1],
        stride=scale_factor,
        padding=scale_factor // 2,
        bias=False,
    )
    with torch.no_grad():
        layer.weight.copy_(weight)
    return layer


class Upsampler(nn.Module):
    """A super-resolution network: bilinear upsampling plus a learned residual.

    As in FSRCNN (Dong et al., 2016), it extracts features at low resolution and upsamples last.
    Unlike FSRCNN, it has two hidden layers of `hidden_channels`, ReLUs and the bilinear branch.
    """

    def __init__(self, hidden_channels: int = 32) -> None:
        super().__init__()
        self.bilinear = build_bilinear_upsampler(num_channels=1, scale_factor=2)
        self.features = nn.Sequential(
            nn.Conv2d(1, hidden_channels, kernel_size=5, padding=2),
            nn.ReLU(),
            nn.Conv2d(hidden_channels, hidden_channels, kernel_size=3, padding=1),
            nn.ReLU(),
        )
        self.residual = nn.ConvTranspose2d(hidden_channels, 1, 4, stride=2, padding=1, bias=False)
        nn.init.zeros_(self.residual.weight)  # so the network starts as bilinear interpolation

    def forward(self, images: Tensor) -> Tensor:
        """Upsample (N, 1, H, W) `images` in [0, 1] to (N, 1, 2H, 2W)."""
        centered_images = images - 0.5
        return self.bilinear(images) + self.residual(self.features(centered_images))
