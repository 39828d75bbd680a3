import pytest
import torch
import torch.nn.functional as F
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from d2lnotes import ops
from tests.helpers.operator_inputs import SEEDS, sample_boxes, sample_float64_leaf
from tests.helpers.parity import assert_matches_reference


@given(SEEDS, st.integers(1, 7), st.sampled_from([1, 0.5, 0.25]), st.integers(-1, 3), st.booleans())
def test_roi_layers_match_torchvision(seed, output_height, spatial_scale, sampling_ratio, aligned):
    torch.manual_seed(seed)
    inputs = [sample_float64_leaf(2, 2, 9, 11)]
    boxes = [(sample_boxes(num_boxes, 20, 15) - 5).double() for num_boxes in (3, 1)]
    pool_args = (boxes, (output_height, 3), spatial_scale)
    assert_matches_reference(ops.roi_pool, torchvision.ops.roi_pool, inputs, *pool_args)
    align_args = (*pool_args, sampling_ratio, aligned)
    assert_matches_reference(ops.roi_align, torchvision.ops.roi_align, inputs, *align_args)


def test_roi_layers_return_known_values():
    features = torch.arange(16.0).view(1, 1, 4, 4)
    rois = torch.tensor([[0.0, 0, 0, 2, 2]])
    assert ops.roi_pool(features, rois, 2).flatten().tolist() == [5, 6, 9, 10]
    assert ops.roi_pool(-features, rois, 2).flatten().tolist() == [0, -1, -4, -5]
    bin_means = ops.roi_align(features, rois * 1.5, 2, sampling_ratio=2)
    assert bin_means.flatten().tolist() == [3.75, 5.25, 9.75, 11.25]
    assert ops.roi_align(features, rois[:0], 2).shape == (0, 1, 2, 2)


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        (torch.ones(1, 5), r"image indices in \[0, 1\), got 1"),
        (torch.ones(1, 4), r"\(K, 5\), got \(1, 4\)"),
        ([torch.ones(1, 4)] * 2, "1 tensors, got 2"),
    ],
)
def test_roi_pool_rejects_invalid_boxes(boxes, message):
    with pytest.raises(ValueError, match=message):
        ops.roi_pool(torch.ones(1, 1, 4, 4), boxes, 2)


def test_pasted_mask_is_resized_inside_box_and_zero_outside():
    masks = torch.rand(1, 1, 4, 4)
    pasted_masks = ops.paste_masks_in_image(masks, torch.tensor([[3.0, 2, 15, 9]]), (10, 20))
    expected = torch.zeros(1, 1, 10, 20)
    expected[..., 2:9, 3:15] = F.interpolate(masks, (7, 12), mode="bilinear")
    assert_close(pasted_masks, expected)


@pytest.mark.parametrize("num_masks", [0, 2])
def test_pasted_masks_of_zero_area_boxes_are_empty(num_masks):
    masks = torch.ones(num_masks, 1, 4, 4)
    pasted_masks = ops.paste_masks_in_image(masks, torch.ones(num_masks, 4), (5, 6))
    assert torch.equal(pasted_masks, torch.zeros(num_masks, 1, 5, 6))
