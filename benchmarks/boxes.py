"""Time anchors, IoU, NMS, target assignment and decoding against d2l and torchvision."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import torchvision
from d2l import torch as d2l
from torch import Tensor

from benchmarks.results import ResultRow, make_speedup_row, measure_seconds
from d2lnotes import ops

SCALES = [0.75, 0.5, 0.25]
ASPECT_RATIOS = [1.0, 2.0, 0.5]
NUM_ANCHORS = 5444  # as in d2l's TinySSD
NMS_CASES = [  # (baseline name, baseline function, number of boxes, target speedup)
    ("d2l", d2l.nms, 300, 12),
    ("d2l", d2l.nms, NUM_ANCHORS, 12),
    ("torchvision", torchvision.ops.nms, NUM_ANCHORS, 3),
    ("torchvision", torchvision.ops.nms, 20_000, 3),
]


def sample_boxes(num_boxes: int) -> Tensor:
    """Sample (num_boxes, 4) boxes with centers in the unit square and sides in [0.05, 0.45]."""
    centers = torch.rand(num_boxes, 2)
    sizes = 0.05 + 0.4 * torch.rand(num_boxes, 2)
    return torch.cat([centers - sizes / 2, centers + sizes / 2], dim=1)


def measure_speedup(
    description: str,
    operator_fn: Callable[[], object],
    baseline_fn: Callable[[], object],
    target_speedup: float,
) -> ResultRow:
    """Time `operator_fn` and `baseline_fn`, and compare their ratio with `target_speedup`."""
    seconds = measure_seconds(operator_fn, 21)
    baseline_seconds = measure_seconds(baseline_fn, 7)
    return make_speedup_row(description, seconds, baseline_seconds, target_speedup)


def measure_anchor_generation() -> ResultRow:
    """Time the generation of five anchors for each pixel of a 561×728 image."""
    image_size = (561, 728)

    def generate_anchors() -> Tensor:
        anchor_sizes = ops.generate_anchor_sizes(image_size, SCALES, ASPECT_RATIOS)
        return ops.generate_grid_anchors(anchor_sizes, image_size, stride=1)

    return measure_speedup(
        f"{len(generate_anchors()):,} anchors, against `d2l.multibox_prior`",
        generate_anchors,
        partial(d2l.multibox_prior, torch.zeros(1, 3, *image_size), SCALES, ASPECT_RATIOS),
        target_speedup=10,
    )


def measure_iou() -> ResultRow:
    """Time the pairwise IoU of 5,000 and 300 boxes against torchvision."""
    boxes1, boxes2 = sample_boxes(5000), sample_boxes(300)
    return measure_speedup(
        f"IoU of {len(boxes1):,} by {len(boxes2):,} boxes, against torchvision",
        partial(ops.box_iou, boxes1, boxes2),
        partial(torchvision.ops.box_iou, boxes1, boxes2),
        target_speedup=2,
    )


def measure_nms() -> Iterator[ResultRow]:
    """Time NMS for each of `NMS_CASES`."""
    for baseline_name, baseline_fn, num_boxes, target_speedup in NMS_CASES:
        boxes, scores = sample_boxes(num_boxes), torch.rand(num_boxes)
        yield measure_speedup(
            f"NMS of {num_boxes:,} boxes, against {baseline_name}",
            partial(ops.nms, boxes, scores, 0.5),
            partial(baseline_fn, boxes, scores, 0.5),
            target_speedup,
        )


def measure_target_assignment(anchors: Tensor) -> ResultRow:
    """Time the assignment of four objects per image to (A, 4) `anchors`, for one batch."""
    batch_size = 32
    boxes = [sample_boxes(4) for _ in range(batch_size)]
    padded_targets = ops.pad_targets(boxes, [torch.arange(4)] * batch_size)
    return measure_speedup(
        f"Targets of {len(anchors):,} anchors for {batch_size} images, "
        "against `d2l.multibox_target`",
        partial(ops.assign_targets_to_anchors, anchors, padded_targets),
        partial(d2l.multibox_target, anchors[None], padded_targets),
        target_speedup=3,
    )


def measure_decoding(anchors: Tensor) -> ResultRow:
    """Time decoding and NMS for (A, 4) `anchors`, most of which predict the background."""
    box_deltas = torch.randn(len(anchors), 4)
    background_bias = torch.tensor([6, 0])
    class_probs = (3 * torch.randn(len(anchors), 2) + background_bias).softmax(dim=1)
    return measure_speedup(
        f"Decoding {len(anchors):,} anchors with NMS, against `d2l.multibox_detection`",
        partial(ops.postprocess_detections, anchors, box_deltas, class_probs),
        partial(d2l.multibox_detection, class_probs.T[None], box_deltas.view(1, -1), anchors[None]),
        target_speedup=20,
    )


def run_benchmark() -> Iterator[ResultRow]:
    """Yield the speedup of each box operator."""
    torch.manual_seed(101)
    yield measure_anchor_generation()
    yield measure_iou()
    yield from measure_nms()
    anchors = sample_boxes(NUM_ANCHORS)
    yield measure_target_assignment(anchors)
    yield measure_decoding(anchors)
