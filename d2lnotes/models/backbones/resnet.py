"""ResNet-18 (He et al., 2016), pretrained on ImageNet."""

from collections import OrderedDict
from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import ResNet, resnet18

from d2lnotes.models.backbones.base import Backbone
from d2lnotes.runtime.downloads import fetch
from d2lnotes.transforms import Normalize


def load_pretrained_resnet18() -> ResNet:
    """Load the equivalent of torchvision's `resnet18(weights="IMAGENET1K_V1").eval()`."""
    with torch.device("meta"):  # skips the random initialization
        model = resnet18()
    model.load_state_dict(load_file(fetch("resnet18")), assign=True)
    return model.eval()


class ResNetBackbone(Backbone):
    """A pretrained ResNet-18 without its output layer. A frozen batch norm keeps its statistics."""

    name = "resnet18"
    out_channels = (128, 256, 512)
    embedding_size = 512

    def __init__(self) -> None:
        super().__init__()
        self.normalize = Normalize()
        self.resnet = load_pretrained_resnet18()
        self.resnet.fc = nn.Identity()
        self.to(memory_format=torch.channels_last).requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        """Set the training `mode` of every layer but the frozen batch norms."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
                module.eval()
        return self

    def forward(self, images: Tensor, num_levels: int = 3) -> list[Tensor]:
        """Map (N, 3, H, W) `images` in [0, 1] to the last `num_levels` feature maps."""
        resnet = self.resnet
        images = images.to(resnet.conv1.weight.device, memory_format=torch.channels_last)
        c1 = resnet.relu(resnet.bn1(resnet.conv1(self.normalize(images))))
        c2 = resnet.layer1(resnet.maxpool(c1))
        c3 = resnet.layer2(c2)
        c4 = resnet.layer3(c3)
        c5 = resnet.layer4(c4)
        return [c3, c4, c5][-num_levels:]


def split_resnet(model: ResNet, split_at: str = "layer4") -> tuple[nn.Sequential, nn.Sequential]:
    """Split `model` just before its child `split_at`. Both parts share the model's parameters.

    Returns:
        The first part, which takes images in [0, 1], and the second, which returns logits.
    """
    *body, head = model.to(memory_format=torch.channels_last).named_children()
    named_layers = [("normalize", Normalize()), *body, ("flatten", nn.Flatten()), head]
    split_index = [name for name, _ in named_layers].index(split_at)
    leading_layers = nn.Sequential(OrderedDict(named_layers[:split_index]))
    trailing_layers = nn.Sequential(OrderedDict(named_layers[split_index:]))
    return leading_layers, trailing_layers


def class_activation_maps(features: Tensor, head: nn.Linear) -> Tensor:
    """Apply `head` at every position of `features` (Zhou et al., 2016).

    Args:
        features: (N, C, H, W), the feature maps before global average pooling.

    Returns:
        (N, num_classes, H, W) scores. Their mean over H and W equals the network's logits.
    """
    return head(features.movedim(1, -1)).movedim(-1, 1)
