"""Figures and explorers of chapter 07, YOLOv1."""

from d2lnotes.lessons.yolo.architecture import show_yolo_architecture
from d2lnotes.lessons.yolo.decoding import (
    explore_cells,
    explore_thresholds,
    show_class_scores,
    show_nms_steps,
)
from d2lnotes.lessons.yolo.encoding import show_target_encoding
from d2lnotes.lessons.yolo.loss import explore_loss, show_loss_terms, show_responsible_boxes
from d2lnotes.lessons.yolo.mosaics import make_mosaics, make_oracle_output, show_cell_collisions

__all__ = [
    "explore_cells",
    "explore_loss",
    "explore_thresholds",
    "make_mosaics",
    "make_oracle_output",
    "show_cell_collisions",
    "show_class_scores",
    "show_loss_terms",
    "show_nms_steps",
    "show_responsible_boxes",
    "show_target_encoding",
    "show_yolo_architecture",
]
