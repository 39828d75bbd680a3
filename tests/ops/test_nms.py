import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from d2lnotes import ops
from tests.helpers.operator_inputs import SEEDS, sample_boxes

BOX = torch.tensor([[0.0, 0, 2, 2]])


@given(SEEDS, st.integers(0, 500), st.sampled_from([0, 0.1, 0.3, 0.5, 0.75, 1]))
def test_nms_matches_torchvision_and_leaves_scores_unchanged(seed, num_boxes, iou_threshold):
    torch.manual_seed(seed)
    boxes = sample_boxes(num_boxes)
    scores = torch.randperm(num_boxes).float()
    labels = torch.randint(3, (num_boxes,))
    original_scores = scores.clone()
    expected = torchvision.ops.nms(boxes, scores, iou_threshold)
    assert_close(ops.nms(boxes, scores, iou_threshold), expected)

    kept_indices_per_class = []
    for label in range(3):
        (indices,) = torch.where(labels == label)
        kept_indices = torchvision.ops.nms(boxes[indices], scores[indices], iou_threshold)
        kept_indices_per_class.append(indices[kept_indices])
    all_kept_indices = torch.cat(kept_indices_per_class)
    expected = all_kept_indices[scores[all_kept_indices].argsort(descending=True)]
    assert_close(ops.batched_nms(boxes, scores, labels, iou_threshold), expected)
    assert torch.equal(scores, original_scores)


def test_nms_keeps_ties_in_input_order():
    boxes = torch.tensor([[3.0 * index, 0, 3 * index + 10, 10] for index in range(301)])
    assert ops.nms(boxes, torch.ones(301), 0.5).tolist() == list(range(0, 301, 2))


def test_nms_of_no_boxes_returns_int64():
    kept_indices = ops.nms(torch.zeros(0, 4), torch.zeros(0), 0.5)
    assert kept_indices.shape == (0,) and kept_indices.dtype == torch.int64


def test_postprocess_detections_suppresses_within_each_class():
    class_probs = torch.tensor([[0.1, 0.9, 0], [0.2, 0, 0.8], [0.3, 0.7, 0], [1, 0, 0]])
    prediction = ops.postprocess_detections(BOX.expand(4, 4), torch.zeros(4, 4), class_probs)
    assert prediction["labels"].tolist() == [0, 1]
    assert torch.equal(prediction["scores"], torch.tensor([0.9, 0.8]))
    assert torch.equal(prediction["boxes"], BOX.expand(2, 4))


def test_postprocess_detections_can_return_no_detections():
    prediction = ops.postprocess_detections(BOX, torch.zeros(1, 4), torch.tensor([[1.0, 0]]))
    assert prediction["boxes"].shape == (0, 4) and prediction["labels"].dtype == torch.int64


@pytest.mark.parametrize(
    ("probability", "score_threshold", "message"),
    [(torch.nan, 0.5, "NaN"), (0.5, 50, r"score_threshold must be in \[0, 1\], got 50")],
)
def test_postprocess_detections_rejects_invalid_scores(probability, score_threshold, message):
    class_probs = torch.full((1, 2), probability)
    with pytest.raises(ValueError, match=message):
        ops.postprocess_detections(BOX, torch.zeros(1, 4), class_probs, score_threshold)


@pytest.mark.parametrize(
    ("boxes", "scores", "iou_threshold", "message"),
    [
        (BOX, [torch.nan], 0.5, "scores must not contain NaN"),
        (BOX, [1.0, 1.0], 0.5, r"scores.*\(1,\).*\(2,\)"),
        (BOX, [1.0], 50, r"iou_threshold must be in \[0, 1\], got 50"),
        (BOX, [1.0], -0.1, r"iou_threshold must be in \[0, 1\], got -0.1"),
        (BOX.flip(1), [1.0], 0.5, "x1 <= x2"),
    ],
)
def test_nms_rejects_invalid_arguments(boxes, scores, iou_threshold, message):
    with pytest.raises(ValueError, match=message):
        ops.nms(boxes, torch.tensor(scores), iou_threshold)
