"""Sample inputs that the galleries of several topics share."""

from torch import Tensor

from d2lnotes.datasets import get_sample_image_path, read_image
from d2lnotes.datasets.scenes import make_detection_scenes
from d2lnotes.transforms import to_float

CLASS_NAMES = ["$5 to $10", "<b>", "猫", r"$\nope$"]  # must be drawn verbatim, not as markup


def load_sample_image() -> Tensor:
    """Return a (3, H, W) float image of a cat, 300 pixels on its longer side."""
    return read_image(get_sample_image_path("chelsea"), longest=300)


def load_grayscale_image() -> Tensor:
    """Return the sample image in grayscale, with shape (1, H, W)."""
    return load_sample_image().mean(dim=0, keepdim=True)


def make_scene_images() -> list[Tensor]:
    """Return 24 synthetic detection scenes as (3, 320, 320) float images."""
    return [to_float(image) for image, _ in make_detection_scenes(24, "val", 320)]
