"""Fast R-CNN (Girshick, 2015): one forward pass of the backbone, shared by all proposals."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from d2lnotes import ops
from d2lnotes.models.backbones import Backbone
from d2lnotes.models.detection.base import Detector
from d2lnotes.models.detection.neck import Neck
from d2lnotes.models.detection.proposals import prepare_proposals
from d2lnotes.models.detection.roi_heads import RoIHeads, select_training_samples


class FastRCNN(Detector):
    """Fast R-CNN. `forward` takes each image's (P, 4) `proposals`, or runs selective search."""

    def __init__(
        self, num_classes: int, *, backbone: Backbone | None = None, image_size: int = 320
    ) -> None:
        super().__init__(num_classes, backbone, image_size)
        self.head = FastRCNNHead(self.backbone.out_channels, num_classes)

    def forward(
        self,
        images: Sequence[Tensor],
        targets: Sequence[ops.Target] | None = None,
        proposals: Sequence[Tensor] | None = None,
    ) -> dict[str, Tensor] | list[ops.Prediction]:
        """Return losses or predictions for `images`, given optional `proposals` in their pixels."""
        batch, resized_targets = self.preprocess(images, targets)
        proposals = prepare_proposals(images, batch, proposals)
        features = self.backbone(batch)
        if self.training:
            return self.compute_losses(features, attach_proposals(resized_targets, proposals))
        return self.postprocess(self.detect(features, proposals), images)

    def compute_losses(
        self, features: Sequence[Tensor], targets: Sequence[ops.Target]
    ) -> dict[str, Tensor]:
        """Compute the losses from the backbone's `features`, and `targets` with "proposals"."""
        return self.head(features, targets)

    @torch.no_grad()
    def detect(  # type: ignore[override]
        self, features: Sequence[Tensor], proposals: Sequence[Tensor]
    ) -> list[ops.Prediction]:
        """Predict objects from the backbone's `features` and each image's (P, 4) `proposals`."""
        return self.head.roi_heads.detect(self.head.neck(features), proposals)


class FastRCNNHead(nn.Module):
    """The neck and the RoI heads, for a backbone whose feature maps have `in_channels`."""

    def __init__(self, in_channels: Sequence[int], num_classes: int) -> None:
        super().__init__()
        self.neck = Neck(in_channels)
        self.roi_heads = RoIHeads(self.neck.out_channels, num_classes)

    def forward(
        self, features: Sequence[Tensor], targets: Sequence[ops.Target]
    ) -> dict[str, Tensor]:
        """Compute the losses from the backbone's `features`, and `targets` with "proposals"."""
        proposals = [target["proposals"] for target in targets]
        samples = select_training_samples(proposals, targets)
        return self.roi_heads(self.neck(features), samples, targets)


def attach_proposals(
    targets: Sequence[ops.Target], proposals: Sequence[Tensor]
) -> list[ops.Target]:
    """Return copies of `targets` with each image's (P, 4) `proposals` as "proposals"."""
    return [target | {"proposals": boxes} for target, boxes in zip(targets, proposals, strict=True)]
