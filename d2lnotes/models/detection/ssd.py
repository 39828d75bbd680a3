"""A small single-shot multibox detector, SSD (Liu et al., 2016).

The paper trains all of VGG-16 and reads six feature maps. Here the backbone is a frozen MobileNet,
and each of its three feature maps passes through one hidden layer first. Hard negatives are mined
over the batch, not over each image.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2lnotes import ops
from d2lnotes.models.backbones import Backbone
from d2lnotes.models.detection.base import Detector

IMAGE_SIZE = 224
ANCHOR_SCALES = ((0.1, 0.16), (0.27, 0.38), (0.5, 0.75))  # by level, as fractions of the image size
ASPECT_RATIOS = (1, 2, 0.5)
ANCHORS_PER_CELL = len(ANCHOR_SCALES[0]) + len(ASPECT_RATIOS) - 1
HIDDEN_CHANNELS = (32, 96, 128)  # by level
NEGATIVES_PER_POSITIVE = 3
SCORE_THRESHOLD = 0.05
DETECTIONS_PER_IMAGE = 200  # at most, as in the paper


def generate_level_anchors(image_size: int, strides: Sequence[int]) -> list[Tensor]:
    """Generate the (cells * ANCHORS_PER_CELL, 4) anchors of each feature map, in row-major order.

    Args:
        image_size: the side of the square input image, in pixels.
        strides: the stride of each feature map, in pixels.
    """
    level_anchors = []
    for stride, scales in zip(strides, ANCHOR_SCALES, strict=True):
        anchor_sizes = ops.generate_anchor_sizes((image_size, image_size), scales, ASPECT_RATIOS)
        grid_size = (math.ceil(image_size / stride),) * 2
        # The backbone centers cell i on pixel stride * i, so there is no offset of half a cell.
        level_anchors.append(ops.generate_grid_anchors(anchor_sizes, grid_size, stride, offset=0))
    return level_anchors


class SSDHead(nn.Module):
    """A convolutional predictor for each feature map. `num_classes` excludes the background."""

    def __init__(self, in_channels: Sequence[int], num_classes: int) -> None:
        super().__init__()
        self.outputs_per_anchor = 1 + num_classes + 4
        out_channels = ANCHORS_PER_CELL * self.outputs_per_anchor
        self.predictors = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(level_channels, hidden_channels, kernel_size=1, bias=False),
                nn.BatchNorm2d(hidden_channels),
                nn.ReLU(),
                nn.Dropout2d(0.1),
                nn.Conv2d(hidden_channels, out_channels, kernel_size=3, padding=1),
            )
            for level_channels, hidden_channels in zip(in_channels, HIDDEN_CHANNELS, strict=True)
        )

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Map `features` to (N, A, 1 + num_classes) logits and (N, A, 4) offsets, for A anchors."""
        level_outputs = []
        for predictor, feature_map in zip(self.predictors, features, strict=True):
            output = predictor(feature_map).permute(0, 2, 3, 1)  # (N, h, w, out_channels)
            level_outputs.append(output.reshape(len(output), -1, self.outputs_per_anchor))
        outputs = torch.cat(level_outputs, dim=1)
        cls_logits, box_deltas = outputs[..., :-4], outputs[..., -4:]
        return cls_logits, box_deltas


def multibox_loss(outputs: Sequence[Tensor], targets: Sequence[Tensor]) -> dict[str, Tensor]:
    """Compute the classification and box-regression losses, per positive anchor.

    Args:
        outputs: `SSDHead`'s (N, A, 1 + num_classes) logits and (N, A, 4) offsets.
        targets: the three results of `ops.assign_targets_to_anchors`.
    """
    cls_logits, box_deltas = outputs
    regression_targets, regression_mask, labels = targets
    is_positive = labels > 0  # (N, A)
    num_positives = max(1, int(is_positive.sum()))  # a batch may contain no object

    anchor_losses = F.cross_entropy(cls_logits.transpose(1, 2), labels, reduction="none")
    negative_losses = anchor_losses[~is_positive]
    num_negatives = min(NEGATIVES_PER_POSITIVE * num_positives, len(negative_losses))
    hard_negative_losses = negative_losses.topk(num_negatives).values
    classification_loss = anchor_losses[is_positive].sum() + hard_negative_losses.sum()

    masked_deltas = box_deltas.flatten(1) * regression_mask
    box_loss = F.smooth_l1_loss(masked_deltas, regression_targets, reduction="sum")
    return {
        "loss_classification": classification_loss / num_positives,
        "loss_box_reg": box_loss / num_positives,
    }


class SSD(Detector):
    """SSD with torchvision's calling convention. `Detector` describes the arguments."""

    num_levels = 3
    anchors: Tensor  # (A, 4), in the order of the head's outputs

    def __init__(
        self,
        num_classes: int,
        backbone: Backbone | None = None,
        image_size: int = IMAGE_SIZE,
    ) -> None:
        super().__init__(num_classes, backbone, image_size)
        self.head = SSDHead(self.backbone.out_channels, num_classes)
        anchors = torch.cat(generate_level_anchors(image_size, self.backbone.strides))
        self.register_buffer("anchors", anchors, persistent=False)

    def compute_losses(
        self, features: Sequence[Tensor], targets: Sequence[ops.Target]
    ) -> dict[str, Tensor]:
        """Assign `targets` to the anchors, and compute `multibox_loss` on `features`."""
        boxes = [target["boxes"] for target in targets]
        labels = [target["labels"] for target in targets]
        padded_targets = ops.pad_targets(boxes, labels).to(self.anchors.device)
        anchor_targets = ops.assign_targets_to_anchors(self.anchors, padded_targets)
        return multibox_loss(self.head(features), anchor_targets)

    def detect(self, features: Sequence[Tensor]) -> list[ops.Prediction]:
        """Decode the head's outputs for `features`, and apply NMS within each class."""
        cls_logits, box_deltas = self.head(features)
        class_probs = cls_logits.softmax(dim=-1)
        predictions = []
        for deltas_per_image, probs_per_image in zip(box_deltas, class_probs, strict=True):
            prediction = ops.postprocess_detections(
                self.anchors, deltas_per_image, probs_per_image, SCORE_THRESHOLD
            )
            prediction = {key: value[:DETECTIONS_PER_IMAGE] for key, value in prediction.items()}
            boxes = ops.clip_boxes_to_image(prediction["boxes"], (self.image_size, self.image_size))
            predictions.append(prediction | {"boxes": boxes})
        return predictions
