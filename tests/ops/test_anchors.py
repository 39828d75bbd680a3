import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from d2lnotes import ops
from tests.helpers.operator_inputs import SEEDS, sample_boxes


@pytest.fixture(scope="module")
def d2l():
    return pytest.importorskip("d2l.torch", reason="d2l is not installed: see CONTRIBUTING.md")


@pytest.mark.slow
@given(st.integers(1, 9), st.integers(1, 9))
def test_grid_anchors_match_d2l(d2l, height, width):
    scales, aspect_ratios = [0.75, 0.5, 0.25], [1, 2, 0.5]
    anchor_sizes = ops.generate_anchor_sizes((height, width), scales, aspect_ratios)
    anchors = ops.generate_grid_anchors(anchor_sizes, (height, width), stride=1)
    expected = d2l.multibox_prior(torch.zeros(1, 1, height, width), scales, aspect_ratios)[0]
    assert_close(anchors / torch.tensor([width, height, width, height]), expected)


def test_normalized_aspect_ratio_depends_on_image_shape():
    anchor_sizes = ops.generate_anchor_sizes((561, 728), [0.75], [1], "normalized")
    assert anchor_sizes.tolist() == [[546, 420.75]]


@pytest.mark.slow
@given(SEEDS, st.integers(6, 40), st.integers(1, 6))
def test_padded_targets_match_unpadded_d2l_targets(d2l, seed, num_anchors, num_objects):
    torch.manual_seed(seed)
    anchors = sample_boxes(num_anchors, 30)
    boxes = [sample_boxes(num_objects, 30), sample_boxes(9), sample_boxes(0)]
    labels = [torch.randint(3, (num_objects,)), torch.ones(9), torch.ones(0)]
    padded_targets = ops.pad_targets(boxes, labels)
    actual_outputs = ops.assign_targets_to_anchors(anchors, padded_targets)
    expected_outputs = d2l.multibox_target(anchors[None], padded_targets[:1, :num_objects])
    for actual, expected in zip(actual_outputs, expected_outputs, strict=True):
        assert_close(actual[:1], expected, atol=1e-3, rtol=1e-3)
        assert not actual[2].any()


@given(SEEDS, st.integers(1, 6), st.lists(st.integers(0, 9), min_size=1, max_size=4))
def test_batched_targets_equal_targets_of_each_image(seed, num_anchors, object_counts):
    torch.manual_seed(seed)
    anchors = sample_boxes(num_anchors, 30)
    boxes = [sample_boxes(count, 30) for count in object_counts]
    labels = [torch.randint(3, (count,)) for count in object_counts]
    batch_outputs = ops.assign_targets_to_anchors(anchors, ops.pad_targets(boxes, labels))
    for index, num_objects in enumerate(object_counts):
        unpadded_targets = ops.pad_targets([boxes[index]], [labels[index]])
        expected = ops.assign_targets_to_anchors(anchors, unpadded_targets)
        assert_close([output[index : index + 1] for output in batch_outputs], list(expected))
        class_targets = expected[2]
        assert class_targets.count_nonzero() >= min(num_anchors, num_objects)


@given(SEEDS, st.integers(0, 7), st.integers(0, 7))
def test_matching_is_greedy_with_ties_and_more_objects_than_anchors(seed, num_anchors, num_objects):
    torch.manual_seed(seed)
    iou = torch.randint(4, (num_anchors, num_objects)) / 4
    expected = [-1] * num_anchors
    remaining_iou = iou.clone()
    for _ in range(min(num_anchors, num_objects)):
        row, column = divmod(int(remaining_iou.argmax()), num_objects)
        expected[row] = column
        remaining_iou[row] = -1
        remaining_iou[:, column] = -1
    assert ops.match_anchors(iou, iou_threshold=1).tolist() == expected


def test_matching_handles_indices_beyond_float32_precision():
    iou = torch.zeros(2**23 + 9, 3)  # over 2**24 entries
    iou[-3:] = 0.3 * torch.eye(3).flip(0)
    matched_indices = ops.match_anchors(iou)
    assert matched_indices[-3:].tolist() == [2, 1, 0]
    assert (matched_indices >= 0).sum() == 3


def test_assign_targets_rejects_rows_without_labels():
    boxes = sample_boxes(1)
    with pytest.raises(ValueError, match=r"\(N, M, 5\).*\(1, 1, 4\)"):
        ops.assign_targets_to_anchors(boxes, boxes[None])


@pytest.mark.parametrize(
    ("scales", "aspect_ratios", "ratio_units", "message"),
    [
        ([], [1], "pixels", r"scales.*got \[\]"),
        ([0.5], [0], "pixels", r"aspect_ratios.*got \[0\]"),
        ([0.5], [1], "cells", "ratio_units.*got 'cells'"),
    ],
)
def test_generate_anchor_sizes_rejects_invalid_arguments(
    scales, aspect_ratios, ratio_units, message
):
    with pytest.raises(ValueError, match=message):
        ops.generate_anchor_sizes((8, 8), scales, aspect_ratios, ratio_units)
