"""YOLOv1's target encoding, loss, decoding and head."""

import pytest
import torch
from torch.testing import assert_close

from d2lnotes.models.backbones import MobileNetBackbone
from d2lnotes.models.detection import yolo

IMAGE_SIZE = 140  # a cell is 20 pixels wide
NUM_CLASSES = 4
BOXES = torch.tensor([[10.0, 20, 50, 80], [90, 80, 130, 110]])
LABELS = torch.tensor([3, 1])


def encode_boxes(boxes, labels):
    return yolo.encode_target(boxes, labels, IMAGE_SIZE, NUM_CLASSES)


def compute_total_loss(output, target):
    return sum(yolo.yolo_loss(output, target).values())


@pytest.fixture
def target_batch():
    empty_target = encode_boxes(BOXES[:0], LABELS[:0])
    return torch.stack([encode_boxes(BOXES, LABELS), empty_target])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.float16, torch.float64])
def test_encoding_is_independent_of_box_dtype(dtype):
    target = encode_boxes(BOXES.to(dtype), LABELS)
    assert target[..., 4].nonzero().tolist() == [[2, 1], [4, 5]]
    assert_close(target[2, 1], torch.tensor([0.5, 0.5, 2 / 7, 3 / 7, 1, 0, 0, 0, 1]))


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_shared_cell_encodes_only_largest_object(order):
    boxes = torch.tensor([[40.0, 40, 100, 100], [65, 65, 75, 75]])
    target = encode_boxes(boxes[order], LABELS[order])
    assert target[..., 4].sum() == 1
    assert target[3, 3, 5:].tolist() == [0, 0, 0, 1]


def test_center_outside_image_is_assigned_to_nearest_cell():
    boxes = torch.tensor([[-70.0, -70, 10, 10], [130, 130, 200, 200]])
    assert encode_boxes(boxes, LABELS)[..., 4].nonzero().tolist() == [[0, 0], [6, 6]]


@pytest.mark.parametrize("output_value", [0.0, -1.0])
def test_loss_and_gradient_are_finite_for_nonpositive_sizes(target_batch, output_value):
    output = torch.full((2, 7, 7, 14), output_value, requires_grad=True)
    loss = compute_total_loss(output, target_batch)
    loss.backward()
    assert 0 < loss < torch.inf
    assert output.grad.isfinite().all()


@pytest.mark.parametrize("output_value", [0.0, -1.0, 0.3])
def test_doubling_batch_leaves_each_loss_term_unchanged(target_batch, output_value):
    output = torch.full((2, 7, 7, 14), output_value)
    doubled_losses = yolo.yolo_loss(output.repeat(2, 1, 1, 1), target_batch.repeat(2, 1, 1, 1))
    assert_close(doubled_losses, yolo.yolo_loss(output, target_batch))


def test_confidence_loss_has_no_gradient_through_iou(target_batch):
    output = torch.full((2, 7, 7, 14), 0.5, requires_grad=True)
    yolo.yolo_loss(output, target_batch)["loss_object"].backward()
    center_gradient, size_gradient, confidence_gradient, _ = yolo.split_output(output.grad)
    assert confidence_gradient.count_nonzero() == len(BOXES)
    assert not center_gradient.any()
    assert not size_gradient.any()


def test_shape_mismatch_error_names_both_shapes():
    with pytest.raises(ValueError, match=r"\(1, 7, 7, 30\) and \(1, 7, 7, 9\)"):
        yolo.yolo_loss(torch.zeros(1, 7, 7, 30), torch.zeros(1, 7, 7, 9))


def test_only_multilabel_decoding_keeps_second_best_class():
    output = torch.zeros(7, 7, 14)
    output[3, 3, :5] = torch.tensor([0.5, 0.5, 0.5, 0.5, 0.5])
    output[3, 3, 10:] = torch.tensor([0.2, 0, 0.8, 0])
    expected = {
        "boxes": torch.tensor([[52.5, 52.5, 87.5, 87.5]] * 2),
        "labels": torch.tensor([2, 0]),
        "scores": torch.tensor([0.4, 0.1]),
    }
    assert_close(yolo.decode_multilabel(output, IMAGE_SIZE), expected)
    expected_single_label = {key: values[:1] for key, values in expected.items()}
    assert_close(yolo.decode_single_label(output, IMAGE_SIZE), expected_single_label)


@pytest.mark.parametrize("decode_fn", [yolo.decode_single_label, yolo.decode_multilabel])
def test_zero_confidence_decodes_to_empty_prediction(decode_fn):
    prediction = decode_fn(torch.zeros(7, 7, 14), IMAGE_SIZE)
    expected = {
        "boxes": torch.zeros(0, 4),
        "labels": torch.zeros(0, dtype=torch.int64),
        "scores": torch.zeros(0),
    }
    assert_close(prediction, expected)


def test_head_has_more_channels_than_classes():
    head = yolo.YOLOHead(MobileNetBackbone.out_channels, num_classes=80)
    assert head.predictor.in_channels > 80


def test_head_trains_on_single_image_batch(target_batch):
    head = yolo.YOLOHead(MobileNetBackbone.out_channels, NUM_CLASSES).train()
    features = [torch.rand(1, 112, 10, 10), torch.rand(1, 960, 5, 5)]
    compute_total_loss(head(features), target_batch[:1]).backward()
    assert all(parameter.grad.isfinite().all() for parameter in head.parameters())
