import pytest
import torch

from d2lnotes.viz import show_images


@pytest.mark.filterwarnings("error")  # a missing glyph is only a warning
def test_titles_are_drawn_verbatim():
    titles = ["$5 to $10", "<b>", "猫", r"$\nope$"]
    figure = show_images(torch.rand(4, 3, 8, 8), titles)
    assert figure.encode()
    assert [axes.get_title() for axes in figure.axes] == titles


def test_scale_changes_figure_size_but_not_pixels():
    images = torch.rand(1, 3, 8, 8)
    small_figure, large_figure = show_images(images, scale=1), show_images(images, scale=3)
    assert large_figure.get_figwidth() == 3 * small_figure.get_figwidth()
    small_pixels = small_figure.axes[0].images[0].get_array()
    assert (large_figure.axes[0].images[0].get_array() == small_pixels).all()


def test_show_images_rejects_channels_last_shape():
    with pytest.raises(ValueError, match=r"\(8, 8, 3\)"):
        show_images(torch.rand(1, 8, 8, 3))


@pytest.mark.parametrize("size", [(2, 3000), (3000, 2)])
def test_very_thin_image_is_drawn(size):
    assert show_images([torch.rand(3, *size)]).encode()
