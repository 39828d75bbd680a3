"""The explorers of chapter 04."""

import pytest
import torch

from d2lnotes.datasets.scenes import make_scenes
from d2lnotes.lessons import augmentation as lesson
from tests.helpers.explorers import drag_pointer


def test_crop_box_moves_by_the_drag_offset():
    explorer = lesson.explore_crop(torch.rand(3, 100, 200))
    axes = explorer.axes[0]
    left, top = axes.patches[0].get_xy()
    drag_pointer(explorer, axes, (left + 5, top + 5), (left + 25, top + 5))
    assert axes.patches[0].get_xy() == pytest.approx((left + 20, top), abs=1)


def test_crop_box_reaches_the_corner_when_the_pointer_leaves_the_image():
    explorer = lesson.explore_crop(torch.rand(3, 100, 200))
    drag_pointer(explorer, explorer.axes[0], (60, 50), (400, 300))
    assert (explorer.controls["x"].value, explorer.controls["y"].value) == (100, 100)


def test_crop_box_on_the_image_border_differs_from_the_page_color():
    explorer = lesson.explore_crop(torch.rand(3, 100, 100))
    explorer.controls["size"].value = 100
    (outline,) = explorer.axes[0].patches
    assert outline.get_edgecolor() != explorer.figure.get_facecolor()


def test_wrong_mask_keeps_most_of_the_background_brightness():
    scene = make_scenes(1)[0]
    explorer = lesson.explore_labels(scene)
    explorer.controls["size"].value = 100
    explorer.controls["flip"].value = False
    original_pixels, overlaid_pixels = [axes.images[0].get_array() for axes in explorer.axes[:2]]
    is_background = (scene.mask == 0).numpy()
    assert overlaid_pixels[is_background].mean() > 0.6 * original_pixels[is_background].mean()
