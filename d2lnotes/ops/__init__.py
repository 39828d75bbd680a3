"""Reference implementations of torch and torchvision operators."""

from d2lnotes.ops.anchors import (
    assign_targets_to_anchors,
    generate_anchor_sizes,
    generate_grid_anchors,
    match_anchors,
    pad_targets,
)
from d2lnotes.ops.bilinear import make_bilinear_kernel
from d2lnotes.ops.boxes import box_convert, box_iou, clip_boxes_to_image, decode_boxes, encode_boxes
from d2lnotes.ops.conv import conv2d, conv_transpose2d, insert_zeros
from d2lnotes.ops.nms import batched_nms, nms, postprocess_detections
from d2lnotes.ops.normalization import batch_norm
from d2lnotes.ops.pooling import avg_pool2d, avg_unpool2d, max_pool2d, max_unpool2d
from d2lnotes.ops.roi import paste_masks_in_image, roi_align, roi_pool
from d2lnotes.ops.sliding_window import compute_output_size, effective_kernel_size, extract_patches
from d2lnotes.ops.structures import IGNORE_INDEX, Prediction, Target
from d2lnotes.ops.style import gram_matrix, total_variation

__all__ = [
    "IGNORE_INDEX",
    "Prediction",
    "Target",
    "assign_targets_to_anchors",
    "avg_pool2d",
    "avg_unpool2d",
    "batch_norm",
    "batched_nms",
    "box_convert",
    "box_iou",
    "clip_boxes_to_image",
    "compute_output_size",
    "conv2d",
    "conv_transpose2d",
    "decode_boxes",
    "effective_kernel_size",
    "encode_boxes",
    "extract_patches",
    "generate_anchor_sizes",
    "generate_grid_anchors",
    "gram_matrix",
    "insert_zeros",
    "make_bilinear_kernel",
    "match_anchors",
    "max_pool2d",
    "max_unpool2d",
    "nms",
    "pad_targets",
    "paste_masks_in_image",
    "postprocess_detections",
    "roi_align",
    "roi_pool",
    "total_variation",
]
