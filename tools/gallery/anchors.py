"""Sample arguments for the explorers of chapter 06."""

import torch

from d2lnotes.datasets.scenes import make_detection_scenes
from d2lnotes.lessons import anchors
from d2lnotes.models.detection.ssd import SSD
from tools.gallery import ExplorerArguments
from tools.gallery.inputs import CLASS_NAMES


def make_detector_arguments() -> tuple[object, ...]:
    """Return an untrained SSD with a high background bias, eight images and the class names."""
    torch.manual_seed(0)
    model = SSD(len(CLASS_NAMES)).eval()
    for name, parameter in model.head.named_parameters():
        if name.endswith("4.bias"):  # of a predictor's last convolution
            parameter.data[:: model.head.outputs_per_anchor] = 3  # the background logits
        elif name.endswith("4.weight"):
            parameter.data *= 4
    images = [image for image, _ in make_detection_scenes(8, "val", model.image_size)]
    return model, images, CLASS_NAMES


def make_matching_arguments() -> tuple[object, ...]:
    """Return five anchors and two ground-truth boxes in a unit square."""
    anchor_boxes = [[0, 1, 2, 3], [1.5, 2, 4, 4], [6, 0, 8, 9], [7, 4, 8, 8], [6, 3, 9, 9]]
    object_boxes = [[1, 1, 5, 9], [5.5, 2, 9, 9]]
    return torch.tensor(anchor_boxes) / 10, torch.tensor(object_boxes) / 10


EXPLORER_ARGUMENTS: ExplorerArguments = {
    anchors.explore_anchor_targets: lambda: (),
    anchors.explore_anchors: lambda: (),
    anchors.explore_detector: make_detector_arguments,
    anchors.explore_iou: lambda: (),
    anchors.explore_matching: make_matching_arguments,
    anchors.explore_nms: lambda: (),
}
