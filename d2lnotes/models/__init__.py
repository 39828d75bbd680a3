"""The networks that the chapters train. Those of a single chapter are in its own module."""

# Each chapter imports only the models that it uses.
__lazy_modules__ = [
    "d2lnotes.models.checkpoint",
    "d2lnotes.models.classifier",
    "d2lnotes.models.detection.fast_rcnn",
    "d2lnotes.models.detection.faster_rcnn",
    "d2lnotes.models.detection.mask_rcnn",
    "d2lnotes.models.detection.rcnn",
    "d2lnotes.models.detection.ssd",
    "d2lnotes.models.detection.yolo",
    "d2lnotes.models.fcn",
]

from d2lnotes.models.checkpoint import load_checkpoint, save_checkpoint
from d2lnotes.models.classifier import Classifier
from d2lnotes.models.detection.fast_rcnn import FastRCNN
from d2lnotes.models.detection.faster_rcnn import FasterRCNN
from d2lnotes.models.detection.mask_rcnn import MaskRCNN
from d2lnotes.models.detection.rcnn import RCNN
from d2lnotes.models.detection.ssd import SSD
from d2lnotes.models.detection.yolo import YOLOv1
from d2lnotes.models.fcn import FCN

__all__ = [
    "FCN",
    "RCNN",
    "SSD",
    "Classifier",
    "FastRCNN",
    "FasterRCNN",
    "MaskRCNN",
    "YOLOv1",
    "load_checkpoint",
    "save_checkpoint",
]
