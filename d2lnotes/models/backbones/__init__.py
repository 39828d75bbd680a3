"""Networks that were pretrained on large datasets of images."""

from d2lnotes.models.backbones.base import Backbone
from d2lnotes.models.backbones.dinov2 import DINOv2Backbone
from d2lnotes.models.backbones.mobilenet import MobileNetBackbone, load_pretrained_mobilenet
from d2lnotes.models.backbones.resnet import (
    ResNetBackbone,
    class_activation_maps,
    load_pretrained_resnet18,
    split_resnet,
)
from d2lnotes.models.backbones.vgg import extract_features, load_pretrained_vgg16

__all__ = [
    "BACKBONES",
    "Backbone",
    "DINOv2Backbone",
    "MobileNetBackbone",
    "ResNetBackbone",
    "class_activation_maps",
    "create_backbone",
    "extract_features",
    "load_pretrained_mobilenet",
    "load_pretrained_resnet18",
    "load_pretrained_vgg16",
    "split_resnet",
]

BACKBONES = {
    backbone_class.name: backbone_class
    for backbone_class in (MobileNetBackbone, DINOv2Backbone, ResNetBackbone)
}


def create_backbone(name: str) -> Backbone:
    """Create the frozen, pretrained backbone called `name`, a key of `BACKBONES`."""
    if name not in BACKBONES:
        raise ValueError(f"backbone must be one of {', '.join(BACKBONES)}, got {name!r}.")
    return BACKBONES[name]()
