"""Selective search."""

import torch

from d2lnotes import ops
from d2lnotes.datasets.scenes import make_detection_scenes
from d2lnotes.models.detection.selective_search import merge_regions, selective_search


def test_constant_image_gives_one_proposal():
    assert selective_search(torch.zeros(3, 100, 200)).tolist() == [[0, 0, 200, 100]]


def test_proposals_cover_a_uniform_rectangle():
    image = torch.zeros(3, 100, 200)
    image[0, 20:70, 120:180] = 1
    expected_box = torch.tensor([[120, 20, 180, 70]])
    assert ops.box_iou(selective_search(image), expected_box).max() > 0.8


def test_uint8_and_float_images_give_equal_proposals():
    [(image, _)] = make_detection_scenes(1, "val", 128)
    proposals = selective_search(image, max_proposals=7)
    assert proposals.shape == (7, 4)
    assert torch.equal(proposals, selective_search(image / 255)[:7])


def test_every_region_is_merged_once():
    [(image, _)] = make_detection_scenes(1, "val", 128)
    segments, merged_pairs, boxes = merge_regions(image)
    merged_regions = [region for pair in merged_pairs for region in pair]
    assert sorted(merged_regions) == list(range(2 * segments.max()))
    assert boxes[-1].tolist() == [0, 0, 1, 1]
