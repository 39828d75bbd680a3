"""Batched image augmentation and normalization."""

from d2lnotes.transforms.color import adjust_color, color_jitter
from d2lnotes.transforms.crops import (
    random_paired_crop,
    resized_crop,
    resized_crop_boxes,
    resized_crop_masks,
    sample_crop_boxes,
)
from d2lnotes.transforms.geometry import affine, random_affine
from d2lnotes.transforms.normalize import IMAGENET_MEAN, IMAGENET_STD, Normalize, to_float

__all__ = [
    "IMAGENET_MEAN",
    "IMAGENET_STD",
    "Normalize",
    "adjust_color",
    "affine",
    "color_jitter",
    "random_affine",
    "random_paired_crop",
    "resized_crop",
    "resized_crop_boxes",
    "resized_crop_masks",
    "sample_crop_boxes",
    "to_float",
]
