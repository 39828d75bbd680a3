import pytest
import torch

from d2lnotes.datasets import read_image
from d2lnotes.viz import draw_image, make_image_browser, subplots
from tests.helpers.uploads import make_sample_upload


@pytest.fixture
def browser():
    images = [torch.zeros(3, 8, 8)]

    def draw_selected_image(axes, image_index):
        draw_image(axes, images[image_index])

    return make_image_browser(draw_selected_image, subplots(), images, read_image)


def test_uploaded_image_is_selected(browser):
    initial_frame = browser.view.frame
    browser.extra_widgets[0].value = make_sample_upload("rocket")
    assert browser.controls["image_index"].value == 1
    assert browser.view.frame != initial_frame


def test_unreadable_upload_keeps_selected_image(browser):
    initial_frame = browser.view.frame
    with pytest.raises(ValueError, match=r"^a\.pdf is not a readable image: save it as JPEG"):
        browser.extra_widgets[0].load_file("a.pdf", b"%PDF-1.7")
    assert browser.controls["image_index"].max == 0
    assert browser.view.frame == initial_frame
