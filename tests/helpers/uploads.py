"""Simulated uploads for explorers."""

from io import BytesIO

from d2lnotes.datasets import get_sample_image_path
from d2lnotes.viz import UploadedImage


def make_upload(image, name="a.png"):
    """Return the `value` of an `ImageUpload` after uploading the Pillow `image` as a PNG file."""
    buffer = BytesIO()
    image.save(buffer, "png")
    return UploadedImage(name, buffer.getvalue())


def make_sample_upload(sample_name):
    """Return the `value` of an `ImageUpload` after uploading the bundled image `sample_name`."""
    path = get_sample_image_path(sample_name)
    return UploadedImage(path.name, path.read_bytes())
