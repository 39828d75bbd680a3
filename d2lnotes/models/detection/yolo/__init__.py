"""YOLOv1 (Redmon, Divvala, Girshick and Farhadi, 2016)."""

from d2lnotes.models.detection.yolo.decoding import (
    compute_class_scores,
    decode_multilabel,
    decode_single_label,
    suppress_scores,
)
from d2lnotes.models.detection.yolo.encoding import (
    BOXES_PER_CELL,
    GRID_SIZE,
    encode_target,
    split_output,
    split_predictions,
)
from d2lnotes.models.detection.yolo.loss import assign_responsibility, yolo_loss
from d2lnotes.models.detection.yolo.model import IMAGE_SIZE, YOLOHead, YOLOv1
from d2lnotes.models.detection.yolo.paper_network import PAPER_STAGES, build_paper_network

__all__ = [
    "BOXES_PER_CELL",
    "GRID_SIZE",
    "IMAGE_SIZE",
    "PAPER_STAGES",
    "YOLOHead",
    "YOLOv1",
    "assign_responsibility",
    "build_paper_network",
    "compute_class_scores",
    "decode_multilabel",
    "decode_single_label",
    "encode_target",
    "split_output",
    "split_predictions",
    "suppress_scores",
    "yolo_loss",
]
