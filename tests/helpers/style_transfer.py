"""A fast replacement for the pretrained VGG-16."""

import torch
from torch import nn
from torchvision.models.vgg import cfgs, make_layers


def make_narrow_vgg():
    """Return VGG-16's layers with four channels each and frozen random weights."""
    torch.manual_seed(0)
    vgg = make_layers([entry if entry == "M" else 4 for entry in cfgs["D"]])
    for layer in vgg:
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight)
    return vgg.requires_grad_(False)
