"""R-CNN, Fast R-CNN, Faster R-CNN and Mask R-CNN."""

import pytest
import torch
from torch.testing import assert_close

from d2lnotes import metrics, ops
from d2lnotes.datasets.scenes import make_detection_scenes
from d2lnotes.models import RCNN, FasterRCNN, FastRCNN, MaskRCNN
from d2lnotes.models.backbones import MobileNetBackbone
from d2lnotes.models.detection.mask_rcnn import project_masks_on_boxes
from d2lnotes.models.detection.rcnn import squared_hinge_loss

IMAGE_SIZE = 128
BOX_LOSS_NAMES = {"loss_classifier", "loss_box_reg"}
RPN_LOSS_NAMES = {"loss_objectness", "loss_rpn_box_reg"}
LOSS_NAMES_BY_MODEL_CLASS = {
    RCNN: BOX_LOSS_NAMES,
    FastRCNN: BOX_LOSS_NAMES,
    FasterRCNN: BOX_LOSS_NAMES | RPN_LOSS_NAMES,
    MaskRCNN: BOX_LOSS_NAMES | RPN_LOSS_NAMES | {"loss_mask"},
}


@pytest.fixture(scope="module")
def samples():
    return make_detection_scenes(4, "val", IMAGE_SIZE, with_masks=True)


@pytest.fixture(scope="module")
def backbone():
    return MobileNetBackbone()


def build_detector(model_class, backbone):
    torch.manual_seed(0)
    return model_class(num_classes=4, backbone=backbone, image_size=IMAGE_SIZE)


@pytest.mark.parametrize("model_class", LOSS_NAMES_BY_MODEL_CLASS)
def test_every_head_parameter_receives_gradient(model_class, backbone, samples):
    model = build_detector(model_class, backbone).train()
    image, target = samples[0]
    losses = model([image], [target])
    assert set(losses) == LOSS_NAMES_BY_MODEL_CLASS[model_class]
    sum(losses.values()).backward()
    assert all(parameter.grad is not None for parameter in model.head.parameters())


@pytest.mark.parametrize("model_class", LOSS_NAMES_BY_MODEL_CLASS)
@pytest.mark.parametrize("batch_size", [1, 2])
def test_images_without_objects_give_finite_losses(model_class, batch_size, backbone):
    model = build_detector(model_class, backbone).train()
    empty_target = {
        "boxes": torch.zeros(0, 4),
        "labels": torch.zeros(0, dtype=torch.long),
        "masks": torch.zeros(0, 50, 70, dtype=torch.bool),
    }
    losses = model([torch.rand(3, 50, 70)] * batch_size, [empty_target] * batch_size)
    total_loss = sum(losses.values())
    total_loss.backward()
    assert 0 < total_loss < torch.inf
    for parameter in model.parameters():
        assert parameter.grad is None or parameter.grad.isfinite().all()


@pytest.mark.parametrize("model_class", [RCNN, FastRCNN])
def test_given_proposals_replace_selective_search(model_class, backbone):
    model = build_detector(model_class, backbone).eval()
    for name, parameter in model.head.named_parameters():
        if "bbox_pred" in name:
            torch.nn.init.zeros_(parameter)
    images = [torch.rand(3, 60, 200), torch.rand(3, 90, 40)]
    box = torch.tensor([[20.0, 10, 150, 50]])
    first_prediction, second_prediction = model(images, proposals=[box, torch.zeros(0, 4)])
    assert_close(first_prediction["boxes"], box.expand(model.num_classes, 4))
    assert second_prediction["boxes"].shape == (0, 4)


@pytest.mark.parametrize("model_class", LOSS_NAMES_BY_MODEL_CLASS)
def test_batched_predictions_equal_per_image_predictions(model_class, backbone, samples):
    model = build_detector(model_class, backbone).eval()
    images = [image for image, _ in samples[:2]]
    _, prediction = model(images)
    [expected] = model(images[1:])
    assert len(expected["boxes"]) > 0
    assert_close(prediction, expected, atol=1e-2, rtol=0)


def test_rcnn_state_dict_contains_the_feature_statistics(backbone):
    features = 3 * torch.randn(50, 1408) + 1
    model = build_detector(RCNN, backbone)
    model.head.scaler.fit(features)
    restored_model = RCNN(4, backbone=backbone)
    restored_model.load_state_dict(model.state_dict())
    assert_close(restored_model.head.predict(features), model.head.predict(features))
    assert restored_model.head.scaler(features).mean(dim=0).abs().max() < 1e-5


def test_squared_hinge_loss_penalizes_scores_inside_the_margin():
    scores = torch.tensor([[2.0, -1], [0.5, 0], [1, -3]])
    loss = squared_hinge_loss(scores, torch.tensor([1, 1, 0]))
    assert_close(loss, torch.tensor((0 + 0.25 + 1 + 4) / 3))


def test_mask_rcnn_returns_probabilities_at_the_image_size(backbone):
    [prediction] = build_detector(MaskRCNN, backbone).eval()([torch.rand(3, 50, 70)])
    masks = prediction["masks"]
    assert masks.shape == (len(prediction["boxes"]), 1, 50, 70)
    assert masks.min() >= 0
    assert 0 < masks.max() <= 1


def test_mask_rcnn_without_detections_scores_zero(backbone, samples):
    model = build_detector(MaskRCNN, backbone).eval()
    model.head.roi_heads.cls_score.bias.data[0] = 50
    image, target = samples[0]
    predictions = model([image])
    assert predictions[0]["masks"].shape == (0, 1, IMAGE_SIZE, IMAGE_SIZE)
    assert metrics.mean_average_precision([target], predictions, iou_fn=metrics.mask_iou) == 0


def test_mask_rcnn_target_without_masks_raises(backbone, samples):
    image, target = samples[0]
    box_target = {"boxes": target["boxes"], "labels": target["labels"]}
    with pytest.raises(ValueError, match='must contain "masks"'):
        build_detector(MaskRCNN, backbone).train()([image], [box_target])


def test_pasted_mask_targets_match_the_ground_truth(samples):
    def compute_pasted_iou(target, roi_masks):
        masks = ops.paste_masks_in_image(roi_masks, target["boxes"], (IMAGE_SIZE, IMAGE_SIZE))
        return metrics.mask_iou(target, target | {"masks": masks}).diag()

    for _, target in samples:
        mask_targets = project_masks_on_boxes(target["masks"], target["boxes"])
        assert compute_pasted_iou(target, mask_targets).min() > 0.75
        assert compute_pasted_iou(target, 1 - mask_targets).max() < 0.2
