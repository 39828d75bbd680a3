"""SSD's anchors, head and loss."""

import pytest
import torch

from d2lnotes import ops
from d2lnotes.models.backbones import MobileNetBackbone
from d2lnotes.models.detection.ssd import (
    IMAGE_SIZE,
    SSD,
    SSDHead,
    generate_level_anchors,
    multibox_loss,
)

STRIDES = MobileNetBackbone.strides
BACKBONE_CHANNELS = MobileNetBackbone.out_channels
ANCHORS = torch.cat(generate_level_anchors(IMAGE_SIZE, STRIDES))


def make_zero_features(batch_size):
    return [
        torch.zeros(batch_size, num_channels, IMAGE_SIZE // stride, IMAGE_SIZE // stride)
        for num_channels, stride in zip(BACKBONE_CHANNELS, STRIDES, strict=True)
    ]


@pytest.mark.parametrize("level", range(3))
def test_feature_cell_affects_only_neighboring_anchors(level):
    features = make_zero_features(batch_size=2)
    features[level][1, :, 2, 5] = 1
    cls_logits, _ = SSDHead(BACKBONE_CHANNELS, num_classes=3).eval()(features)
    is_affected = (cls_logits[0] - cls_logits[1]).abs().amax(dim=1) > 1e-6
    centers = ops.box_convert(ANCHORS[is_affected], "xyxy", "cxcywh")[:, :2]
    affected_cells = (centers / STRIDES[level]).round().unique(dim=0)
    assert affected_cells.tolist() == [[x, y] for x in (4, 5, 6) for y in (1, 2, 3)]


def test_single_image_without_objects_trains_background_class():
    head = SSDHead(BACKBONE_CHANNELS, num_classes=3)
    features = [torch.rand_like(level) for level in make_zero_features(batch_size=1)]
    padded_targets = ops.pad_targets([torch.zeros(0, 4)], [torch.zeros(0).long()])
    losses = multibox_loss(head(features), ops.assign_targets_to_anchors(ANCHORS, padded_targets))
    sum(losses.values()).backward()
    assert losses["loss_box_reg"] == 0
    assert 0 < losses["loss_classification"] < torch.inf
    assert all(parameter.grad.isfinite().all() for parameter in head.parameters())


def test_loss_counts_three_hardest_negatives_and_only_positive_boxes():
    cls_logits = torch.tensor([[[0.0, logit] for logit in (0, -1, 3, -2, 1, 2)]])
    box_deltas = torch.full((1, 6, 4), 2.0)
    labels = torch.tensor([[1, 0, 0, 0, 0, 0]])
    regression_mask = (torch.arange(24) < 4)[None]
    losses = multibox_loss((cls_logits, box_deltas), (torch.zeros(1, 24), regression_mask, labels))
    selected_logits = torch.tensor([0.0, 3, 2, 1])
    expected_loss = selected_logits.exp().log1p().sum().item()
    assert losses["loss_classification"].item() == pytest.approx(expected_loss)
    assert losses["loss_box_reg"] == 4 * 1.5


@pytest.mark.parametrize("image_size", [96, 100])
def test_anchor_count_matches_head_outputs_at_any_image_size(image_size):
    model = SSD(num_classes=2, image_size=image_size).eval()
    cls_logits, box_deltas = model.head(model.forward_features([torch.rand(3, 50, 70)]))
    assert cls_logits.shape == (1, len(model.anchors), 3)
    assert box_deltas.shape == (1, len(model.anchors), 4)


def test_untrained_model_returns_at_most_200_detections():
    (prediction,) = SSD(num_classes=2).eval()([torch.rand(3, 50, 70)])
    assert [len(values) for values in prediction.values()] == [200] * 3
