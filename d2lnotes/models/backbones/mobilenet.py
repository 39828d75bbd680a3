"""The backbone of the detectors and the FCN: MobileNetV3-Large (Howard et al., 2019).

Its depthwise separable convolutions need an eighth of ResNet-18's FLOPs.
"""

__lazy_modules__ = ["timm"]  # slow to import, and most chapters do not need it

from itertools import pairwise
from typing import Any

import timm
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from d2lnotes.models.backbones.base import Backbone
from d2lnotes.runtime.downloads import fetch
from d2lnotes.transforms import Normalize


def load_pretrained_mobilenet() -> Any:
    """Load timm's MobileNetV3-Large classifier with ImageNet weights, in evaluation mode."""
    with torch.device("meta"):  # skips the random initialization
        model = timm.create_model("mobilenetv3_large_100.ra_in1k")
    model.load_state_dict(load_file(fetch("mobilenet")), assign=True)
    return model.eval()


class MobileNetBackbone(Backbone):
    """A pretrained MobileNetV3 that returns its feature maps at strides 8, 16 and 32.

    At stride s, cell (i, j) is centered on pixel (s * i, s * j). While it is frozen, its batch
    norms are too, so it computes the same function in training and evaluation mode.
    """

    name = "mobilenet"
    out_channels = (40, 112, 960)
    embedding_size = 960

    def __init__(self) -> None:
        super().__init__()
        mobilenet = load_pretrained_mobilenet()
        _pair_convs_with_norms_(mobilenet)
        self.normalize = Normalize()
        self.stem = nn.Sequential(mobilenet.conv_stem, mobilenet.bn1)
        self.stage8 = mobilenet.blocks[:3]
        self.stage16 = mobilenet.blocks[3:5]
        self.stage32 = mobilenet.blocks[5:]
        self.to(memory_format=torch.channels_last).requires_grad_(False)

    def forward(self, images: Tensor, num_levels: int = 3) -> list[Tensor]:
        """Map (N, 3, H, W) `images` in [0, 1] to the last `num_levels` feature maps."""
        device = next(self.parameters()).device
        images = images.to(device, memory_format=torch.channels_last)
        c3 = self.stage8(self.stem(self.normalize(images)))
        c4 = self.stage16(c3)
        c5 = self.stage32(c4)
        return [c3, c4, c5][-num_levels:]


class ConvBatchNorm(nn.Module):
    """A `conv` without bias, and then a batch norm with the state of timm's `norm`.

    With fixed statistics, batch norm only scales and shifts each channel, and it is cheaper to
    scale the kernel than the feature map. Training an unfrozen layer uses the batch's statistics:
    with fixed ones, MobileNet's activations can explode at ordinary learning rates.
    """

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        self.conv = conv
        self.norm = nn.BatchNorm2d(norm.num_features, norm.eps)
        self.norm.load_state_dict(norm.state_dict())

    def forward(self, inputs: Tensor) -> Tensor:
        conv: nn.Conv2d = self.conv
        norm: Any = self.norm
        if self.training and conv.weight.requires_grad:
            return norm(conv(inputs))
        inverse_std = (norm.running_var + norm.eps).rsqrt()
        weight = conv.weight * (norm.weight * inverse_std)[:, None, None, None]
        bias = norm.bias - norm.running_mean * inverse_std * norm.weight
        return F.conv2d(inputs, weight, bias, conv.stride, conv.padding, groups=conv.groups)


def _pair_convs_with_norms_(model: nn.Module) -> None:
    """Replace each convolution and batch norm of a timm `model` with a `ConvBatchNorm`."""
    for parent_module in list(model.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent_module.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent_module, conv_name, ConvBatchNorm(conv, norm))
                setattr(parent_module, norm_name, norm.act)  # timm's layer includes the activation
