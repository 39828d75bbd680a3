import pytest
import torch
from hypothesis import given
from torch.testing import assert_close
from torchvision.ops import masks_to_boxes
from torchvision.transforms import v2

from d2lnotes import ops, transforms
from tests.helpers.operator_inputs import SEEDS, make_pair_strategy


@given(SEEDS, make_pair_strategy(2, 24), make_pair_strategy(2, 24))
def test_resized_crop_matches_torchvision(seed, input_size, output_size):
    torch.manual_seed(seed)
    images = torch.rand(4, 3, *input_size)
    crop_boxes = transforms.sample_crop_boxes(images, scale=(0.05, 1))
    crops = transforms.resized_crop(images, crop_boxes, output_size)
    for image, crop, crop_box in zip(images, crops, crop_boxes, strict=True):
        left, top, right, bottom = crop_box.int().tolist()
        height, width = bottom - top, abs(right - left)
        expected = v2.functional.resized_crop(
            image, top, min(left, right), height, width, output_size
        )
        assert_close(crop, expected.flip(-1) if left > right else expected, atol=1e-4, rtol=0)


@given(SEEDS)
def test_cropped_image_mask_and_box_are_aligned(seed):
    torch.manual_seed(seed)
    label, output_size = 7, (90, 120)
    masks = torch.zeros(1, 30, 40, dtype=torch.long)
    masks[0, 9:20, 4:17] = label
    boxes = torch.tensor([[4.0, 9, 17, 20]])
    crop_boxes = transforms.sample_crop_boxes(masks, scale=(0.1, 1))
    cropped_masks = transforms.resized_crop_masks(masks, crop_boxes, output_size)
    cropped_image = transforms.resized_crop(masks[:, None] / label, crop_boxes, output_size)[0]
    cropped_boxes, is_visible = transforms.resized_crop_boxes(boxes, crop_boxes[0], output_size)

    assert set(cropped_masks.unique().tolist()) <= {0, label}
    assert (cropped_masks[cropped_image > 0.99] == label).all()
    assert (cropped_masks[cropped_image < 0.01] == 0).all()
    assert is_visible.item() == cropped_masks.any()
    if is_visible:
        expected = masks_to_boxes(cropped_masks) + torch.tensor([0, 0, 1, 1])  # exclusive x2, y2
        assert_close(cropped_boxes, expected, atol=0.51, rtol=0)


def test_resized_crop_boxes_accepts_no_boxes():
    crop_box = torch.tensor([0.0, 0, 5, 5])
    boxes, is_visible = transforms.resized_crop_boxes(torch.zeros(0, 4), crop_box, 9)
    assert boxes.shape == (0, 4) and is_visible.shape == (0,)


def test_crop_boxes_cover_scale_range_and_half_are_flipped():
    images = torch.empty(400, 1, 64, 64)
    generator = torch.Generator().manual_seed(0)
    crop_boxes = transforms.sample_crop_boxes(images, scale=(0.3, 0.6), generator=generator)
    signed_areas = (crop_boxes[:, 2:] - crop_boxes[:, :2]).prod(dim=1) / 64**2
    assert 0.4 < (signed_areas < 0).float().mean() < 0.6
    assert len(crop_boxes.unique(dim=0)) > 390
    assert 0.28 < signed_areas.abs().min() < 0.32
    assert 0.58 < signed_areas.abs().max() < 0.62


def test_crop_boxes_cover_ratio_range():
    images = torch.empty(400, 0, 1000, 1000)
    generator = torch.Generator().manual_seed(0)
    crop_boxes = transforms.sample_crop_boxes(images, (0.1, 0.2), (2, 3), 0, generator)
    widths, heights = (crop_boxes[:, 2:] - crop_boxes[:, :2]).unbind(dim=1)
    assert (widths / heights).min() == pytest.approx(2, abs=0.05)
    assert (widths / heights).max() == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize(
    "options", [{"scale": (0.5, 2)}, {"ratio": (2, 1)}, {"flip_probability": 50}]
)
def test_sample_crop_boxes_rejects_invalid_range(options):
    (parameter_name,) = options
    with pytest.raises(ValueError, match=f"^{parameter_name} must"):
        transforms.sample_crop_boxes(torch.rand(1, 3, 6, 8), **options)


@pytest.mark.parametrize("crop_box", [[0, 0, 9, 4], [-1, 0, 3, 3], [2, 0, 2, 3]])
def test_resized_crop_rejects_empty_or_out_of_bounds_box(crop_box):
    with pytest.raises(ValueError, match="within the 8×6 image"):
        transforms.resized_crop(torch.rand(1, 3, 6, 8), torch.tensor([crop_box]), 4)


@pytest.mark.parametrize(("height", "width"), [(3, 20), (9, 9), (20, 30), (2, 2)])
def test_paired_crop_is_aligned_and_pads_mask_with_ignore_index(height, width):
    mask = torch.randint(1, 200, (height, width), dtype=torch.uint8)
    for _ in range(20):
        cropped_image, cropped_mask = transforms.random_paired_crop(mask.expand(3, -1, -1), mask, 9)
        is_padding = cropped_mask == ops.IGNORE_INDEX
        assert cropped_mask.shape == (9, 9)
        assert torch.equal(cropped_image[0], cropped_mask.masked_fill(is_padding, 0))
        assert (~is_padding).sum() == min(height, 9) * min(width, 9)
