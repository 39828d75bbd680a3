"""Sampling, labeling and refining proposals."""

import pytest
import torch
from torch.testing import assert_close

from d2lnotes import ops
from d2lnotes.models.detection.proposals import (
    prepare_proposals,
    refine_proposals,
    sample_proposals,
)

TARGET = {
    "boxes": torch.tensor([[0.0, 0, 10, 10], [20, 20, 30, 30]]),
    "labels": torch.tensor([2, 0]),
}


def test_samples_skip_empty_boxes_and_match_their_ground_truth():
    proposals = torch.tensor([[21.0, 20, 30, 30], [0, 0, 30, 30], [0, 0, 0, 0]])
    sampled_proposals = sample_proposals(proposals, TARGET, num_samples=8)
    assert sorted(sampled_proposals.labels.tolist()) == [0, 1, 1, 3]
    assert sampled_proposals.labels[-1] == 0
    assert torch.equal(
        sampled_proposals.matched_boxes, TARGET["boxes"][sampled_proposals.matched_indices]
    )
    assert (
        ops.box_iou(sampled_proposals.boxes, sampled_proposals.matched_boxes).diag()[:3] >= 0.9
    ).all()


def test_at_most_half_of_the_samples_are_positive():
    proposals = torch.tensor([[0.0, 0, 10, 10], [50, 50, 60, 60]]).repeat(10, 1)
    sampled_proposals = sample_proposals(proposals, TARGET, num_samples=8)
    assert (sampled_proposals.labels > 0).tolist() == [True] * 4 + [False] * 4


def test_box_voting_averages_within_each_class():
    boxes = torch.tensor([[0.0, 0, 10, 10], [2, 0, 12, 10], [1, 1, 11, 11]])
    scores = torch.tensor([[0.6, 0], [0.2, 0], [0, 0.5]])
    prediction = refine_proposals(boxes, scores, torch.zeros(3, 2, 4), (50, 50))
    assert_close(prediction["boxes"], torch.tensor([[0.5, 0, 10.5, 10], [1, 1, 11, 11]]))
    assert prediction["labels"].tolist() == [0, 1]


def test_given_proposals_are_resized_with_their_image():
    images = [torch.zeros(3, 32, 128)]
    proposals = [torch.tensor([[8, 4, 128, 16]])]
    [resized_proposals] = prepare_proposals(images, torch.zeros(1, 3, 64, 64), proposals)
    assert resized_proposals.tolist() == [[4, 8, 64, 32]]


@pytest.mark.parametrize("proposals", [[], [torch.zeros(4)], [torch.zeros(2, 5)]])
def test_proposals_of_the_wrong_shape_raise(proposals):
    resized_batch = torch.zeros(1, 3, 64, 64)
    with pytest.raises(ValueError, match=r"proposals must contain a \(P, 4\) tensor"):
        prepare_proposals(list(resized_batch), resized_batch, proposals)
