import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torchvision.models.detection._utils import BoxCoder

from d2lnotes import ops
from d2lnotes.ops.boxes import BOX_DELTA_WEIGHTS, BOX_FORMATS
from tests.helpers.operator_inputs import SEEDS, sample_boxes

BOX = torch.tensor([[0.0, 0, 2, 2]])


@given(SEEDS, st.integers(0, 9), st.integers(0, 9))
def test_box_iou_matches_torchvision(seed, num_rows, num_columns):
    torch.manual_seed(seed)
    boxes1, boxes2 = sample_boxes(num_rows), sample_boxes(num_columns)
    assert_close(ops.box_iou(boxes1, boxes2), torchvision.ops.box_iou(boxes1, boxes2))


@given(SEEDS, st.integers(0, 9), st.sampled_from(BOX_FORMATS), st.sampled_from(BOX_FORMATS))
def test_box_convert_matches_torchvision(seed, num_boxes, in_fmt, out_fmt):
    torch.manual_seed(seed)
    boxes = sample_boxes(num_boxes)
    expected = torchvision.ops.box_convert(boxes, in_fmt, out_fmt)
    assert_close(ops.box_convert(boxes, in_fmt, out_fmt), expected)


def test_clip_boxes_to_image_matches_torchvision():
    boxes = sample_boxes(50) - 20
    expected = torchvision.ops.clip_boxes_to_image(boxes, (40, 70))
    assert_close(ops.clip_boxes_to_image(boxes, (40, 70)), expected)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int64, torch.half, torch.double])
def test_iou_and_nms_accept_any_dtype_and_zero_area(dtype):
    box_coordinates = [[0, 0, 160, 160], [80, 80, 240, 240], [250, 250, 255, 255], [5, 5, 5, 5]]
    boxes = torch.tensor(box_coordinates, dtype=dtype)
    expected = torch.tensor([[1, 1 / 7, 0, 0], [1 / 7, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]])
    assert_close(ops.box_iou(boxes, boxes).float(), expected)
    assert ops.nms(boxes, torch.ones(4), 0.1).tolist() == [0, 2, 3]


def test_float16_area_does_not_overflow():
    boxes = torch.tensor([[0, 0, 900, 900]], dtype=torch.half)
    assert ops.box_iou(boxes, boxes) == 1


@given(SEEDS, st.integers(1, 9))
def test_box_encoding_matches_torchvision_and_is_invertible(seed, num_boxes):
    torch.manual_seed(seed)
    boxes, anchors = sample_boxes(num_boxes, 30), sample_boxes(num_boxes, 30)
    box_deltas = ops.encode_boxes(boxes, anchors)
    expected = BoxCoder(BOX_DELTA_WEIGHTS).encode_single(boxes, anchors)
    assert_close(box_deltas, expected, atol=1e-3, rtol=1e-4)
    assert_close(ops.decode_boxes(box_deltas, anchors), boxes, atol=1e-3, rtol=0)


def test_decode_boxes_clamps_scale_like_torchvision():
    box_deltas = torch.tensor([[1.0, -2, 500, 3]])
    expected = BoxCoder(BOX_DELTA_WEIGHTS).decode_single(box_deltas, BOX)
    assert_close(ops.decode_boxes(box_deltas, BOX), expected)


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        (BOX.flip(1), r"boxes1.*x1 <= x2.*\[2.0, 2.0, 0.0, 0.0\]"),
        (BOX * torch.nan, "boxes1 must be finite"),
        (BOX[0], r"\(N, 4\).*\(4,\)"),
    ],
)
def test_box_iou_rejects_invalid_boxes(boxes, message):
    with pytest.raises(ValueError, match=message):
        ops.box_iou(boxes, BOX)


def test_encode_boxes_rejects_zero_area():
    with pytest.raises(ValueError, match="boxes must have positive width and height, got 0"):
        ops.encode_boxes(BOX * 0, BOX)
    with pytest.raises(ValueError, match="anchors must have positive width and height, got 0"):
        ops.encode_boxes(BOX, BOX * 0)
