"""The convolutional layers of VGG-16 (Simonyan and Zisserman, 2015), pretrained on ImageNet."""

import math
from collections.abc import Collection

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import vgg16

from d2lnotes.runtime.downloads import fetch

MIN_IMAGE_SIZE = 16  # four pooling layers halve it to one pixel


def load_pretrained_vgg16() -> nn.Sequential:
    """Load the equivalent of torchvision's `vgg16(weights="IMAGENET1K_V1").features`, frozen."""
    with torch.device("meta"):  # skips the random initialization
        features = vgg16().features
    nn.ModuleDict({"features": features}).load_state_dict(load_file(fetch("vgg16")), assign=True)
    return features.requires_grad_(False).to(memory_format=torch.channels_last).eval()


def compute_stride(vgg: nn.Sequential, layer_index: int) -> int:
    """Return the distance, in image pixels, between adjacent features at `layer_index` of `vgg`."""
    return 2 ** sum(isinstance(layer, nn.MaxPool2d) for layer in vgg[:layer_index])


def compute_context_size(vgg: nn.Sequential, layer_index: int) -> int:
    """Return the pixels that features at `layer_index` of `vgg` read beyond each side of a region.

    The result is rounded up to a multiple of that layer's stride.
    """
    context_size = sum(
        compute_stride(vgg, index)
        for index, layer in enumerate(vgg[: layer_index + 1])
        if isinstance(layer, nn.Conv2d)  # a 3×3 kernel reads one more feature on each side
    )
    stride = compute_stride(vgg, layer_index)
    return stride * math.ceil(context_size / stride)


def extract_features(
    vgg: nn.Sequential, images: Tensor, return_layers: Collection[int]
) -> dict[int, Tensor]:
    """Run normalized (N, 3, H, W) `images` through `vgg`, up to the last of `return_layers`.

    Args:
        return_layers: indices of convolutions in `vgg`.

    Returns:
        For each index, that convolution's (N, C, h, w) feature maps, after its ReLU.
    """
    if min(images.shape[2:]) < MIN_IMAGE_SIZE:
        raise ValueError(
            f"images must be at least {MIN_IMAGE_SIZE} pixels high and wide, "
            f"got {tuple(images.shape[2:])}: crop the image to a less extreme aspect ratio."
        )
    device = next(vgg.parameters()).device
    activations = images.to(device, memory_format=torch.channels_last)
    features_by_layer = {}
    for index, layer in enumerate(vgg[: max(return_layers) + 2]):
        activations = layer(activations)
        if index - 1 in return_layers:  # a ReLU follows each convolution
            features_by_layer[index - 1] = activations
    return features_by_layer
