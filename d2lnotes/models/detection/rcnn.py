"""R-CNN (Girshick, Donahue, Darrell and Malik, 2014): classify each proposal as an image.

The paper fine-tunes its CNN, warps to 227 pixels, mines hard negatives, and has a box regressor
for each class. Here the CNN is frozen, the crops are small, and one regressor serves all classes.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import roi_align

from d2lnotes import ops
from d2lnotes.models.backbones import Backbone
from d2lnotes.models.detection.base import Detector
from d2lnotes.models.detection.proposals import (
    SampledProposals,
    concatenate_samples,
    prepare_proposals,
    refine_proposals,
    sample_proposals,
)
from d2lnotes.transforms import to_float

CROP_SIZE = 96  # pixels
CONTEXT_FRACTION = 0.1  # the margin on each side of a crop, as a fraction of its box
C4_POOL_SIZE = 2
MAX_PROPOSALS = 40  # per image, since each costs a forward pass of the backbone
SAMPLES_PER_IMAGE = 16
AMBIGUOUS_IOU_RANGE = (0.35, 0.65)  # the SVMs do not train on these proposals
STD_SMOOTHING = 0.3  # the fraction of the mean standard deviation that is added to each
SVM_SCORE_SCALE = 3  # the sigmoid maps the margins at -1 and 1 to 0.05 and 0.95
NMS_IOU_THRESHOLD = 0.2


class RCNN(Detector):
    """R-CNN. `forward` also takes (P, 4) `proposals` for each image, or runs selective search."""

    def __init__(
        self, num_classes: int, *, backbone: Backbone | None = None, image_size: int = 320
    ) -> None:
        super().__init__(num_classes, backbone, image_size)
        *_, c4_channels, c5_channels = self.backbone.out_channels
        self.head = RCNNHead(c4_channels * C4_POOL_SIZE**2 + c5_channels, num_classes)

    def forward(
        self,
        images: Sequence[Tensor],
        targets: Sequence[ops.Target] | None = None,
        proposals: Sequence[Tensor] | None = None,
    ) -> dict[str, Tensor] | list[ops.Prediction]:
        """Return losses or predictions for the first `MAX_PROPOSALS` `proposals` of each image."""
        batch, resized_targets = self.preprocess(images, targets)
        proposals = [boxes[:MAX_PROPOSALS] for boxes in prepare_proposals(images, batch, proposals)]
        if self.training:
            samples = [
                sample_proposals(boxes, target, SAMPLES_PER_IMAGE)
                for boxes, target in zip(proposals, resized_targets, strict=True)
            ]
            features = self._extract_batch_features(batch, [sample.boxes for sample in samples])
            return self.compute_losses(features, samples)
        with torch.no_grad():
            features = self._extract_batch_features(batch, proposals)
            return self.postprocess(self.detect(features, proposals), images)

    def compute_losses(  # type: ignore[override]
        self, features: Sequence[Tensor], samples: Sequence[SampledProposals]
    ) -> dict[str, Tensor]:
        """Compute the losses of each image's `samples` from their (K, D) RoI `features`."""
        return self.head(torch.cat(list(features)), concatenate_samples(samples))

    @torch.no_grad()
    def detect(  # type: ignore[override]
        self, features: Sequence[Tensor], proposals: Sequence[Tensor]
    ) -> list[ops.Prediction]:
        """Predict objects from each image's (P, 4) `proposals` and their (P, D) RoI `features`."""
        image_size = (self.image_size, self.image_size)
        predictions = []
        for roi_features, boxes in zip(features, proposals, strict=True):
            svm_scores, box_deltas = self.head.predict(roi_features)
            scores = (SVM_SCORE_SCALE * svm_scores).sigmoid()  # monotonic, and not calibrated
            box_deltas = box_deltas[:, None].expand(-1, self.num_classes, -1)
            predictions.append(
                refine_proposals(boxes, scores, box_deltas, image_size, NMS_IOU_THRESHOLD)
            )
        return predictions

    def _extract_batch_features(self, batch: Tensor, boxes: Sequence[Tensor]) -> list[Tensor]:
        return [
            extract_roi_features(self.backbone, image, image_boxes)
            for image, image_boxes in zip(batch, boxes, strict=True)
        ]


class RCNNHead(nn.Module):
    """A linear SVM for each class, and a linear bounding-box regressor."""

    def __init__(self, num_features: int, num_classes: int) -> None:
        super().__init__()
        self.scaler = FeatureScaler(num_features)
        self.svms = nn.Linear(num_features, num_classes)
        self.bbox_pred = nn.Linear(num_features, 4)

    def predict(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Map (K, D) RoI `features` to (K, num_classes) SVM scores and (K, 4) box deltas."""
        features = self.scaler(features)
        return self.svms(features), self.bbox_pred(features)

    def forward(self, features: Tensor, samples: SampledProposals) -> dict[str, Tensor]:
        """Compute the losses of K `samples` from their (K, D) RoI `features`."""
        svm_scores, box_deltas = self.predict(features)
        is_unambiguous = find_unambiguous_samples(samples.iou)
        svm_loss = squared_hinge_loss(svm_scores[is_unambiguous], samples.labels[is_unambiguous])
        is_positive = samples.labels > 0
        regression_targets = ops.encode_boxes(
            samples.matched_boxes[is_positive], samples.boxes[is_positive]
        )
        box_loss = F.mse_loss(box_deltas[is_positive], regression_targets, reduction="sum")
        return {
            "loss_classifier": svm_loss,
            "loss_box_reg": box_loss / max(1, regression_targets.numel()),
        }


class FeatureScaler(nn.Module):
    """Standardize `num_features` features to a norm of about 1. Until `fit`, it is the identity."""

    mean: Tensor
    scale: Tensor

    def __init__(self, num_features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(num_features))
        self.register_buffer("scale", torch.ones(num_features))

    @torch.no_grad()
    def fit(self, features: Tensor) -> None:
        """Estimate the mean and the scale from (K, D) training `features`."""
        std = features.std(dim=0, correction=0)
        smoothed_std = std + STD_SMOOTHING * std.mean()
        self.mean.copy_(features.mean(dim=0))
        self.scale.copy_((smoothed_std * features.shape[1] ** 0.5).clamp(min=1e-6))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.scale


def warp_crops(image: Tensor, boxes: Tensor) -> Tensor:
    """Warp (P, 4) `boxes` of a (3, H, W) `image`, with context, to (P, 3, CROP_SIZE, CROP_SIZE)."""
    margins = CONTEXT_FRACTION * (boxes[:, 2:] - boxes[:, :2])
    padded_boxes = boxes + torch.cat([-margins, margins], dim=1)
    batch = to_float(image)[None]
    return roi_align(batch, [padded_boxes], CROP_SIZE, sampling_ratio=1, aligned=True)


def extract_roi_features(backbone: nn.Module, image: Tensor, boxes: Tensor) -> Tensor:
    """Return (P, D) features for (P, 4) `boxes` of `image`, by running `backbone` on each crop."""
    *_, c4, c5 = backbone(warp_crops(image, boxes))
    spatial_features = F.adaptive_avg_pool2d(c4, C4_POOL_SIZE).flatten(1)
    semantic_features = c5.mean(dim=(2, 3))
    return torch.cat([F.normalize(spatial_features), F.normalize(semantic_features)], dim=1)


def find_unambiguous_samples(iou: Tensor) -> Tensor:
    """Return a (K,) mask of the samples whose (K,) `iou` is outside `AMBIGUOUS_IOU_RANGE`."""
    min_iou, max_iou = AMBIGUOUS_IOU_RANGE
    return (iou < min_iou) | (iou > max_iou)


def squared_hinge_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """Compute the one-vs-rest SVM loss, summed over the classes and averaged over the samples.

    Args:
        scores: (K, C) outputs of the SVMs.
        labels: (K,), 0 for the background and k + 1 for class k.
    """
    is_target_class = F.one_hot(labels, scores.shape[1] + 1)[:, 1:]
    signs = 2 * is_target_class - 1
    margin_violations = (1 - signs * scores).relu()
    return margin_violations.square().sum() / max(1, len(labels))
