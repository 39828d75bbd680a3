"""Decoding images of every supported format, color mode and EXIF orientation."""

import numpy as np
import pillow_heif
import pytest
import torch
from PIL import ExifTags, Image
from torch.testing import assert_close

from d2lnotes.datasets import find_images, images, read_center_crop, read_image
from tests.helpers.images import save_image
from tests.helpers.symlinks import create_symlink_or_skip

PIXELS = np.zeros((32, 48, 3), np.uint8)
PIXELS[:16, :24] = (255, 0, 0)
PIXELS[:16, 24:] = (0, 255, 0)
PIXELS[16:, :24] = (0, 0, 255)
IMAGE = Image.fromarray(PIXELS)
EXPECTED_IMAGE = torch.tensor(PIXELS).permute(2, 0, 1) / 255
STORED_PIXELS_BY_ORIENTATION = {
    1: PIXELS,
    2: PIXELS[:, ::-1],
    3: PIXELS[::-1, ::-1],
    4: PIXELS[::-1],
    5: PIXELS.swapaxes(0, 1),
    6: np.rot90(PIXELS),
    7: PIXELS[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PIXELS, -1),
}


def assert_matches_image(actual_image):
    assert actual_image.shape == EXPECTED_IMAGE.shape and actual_image.dtype == torch.float32
    assert (actual_image - EXPECTED_IMAGE).abs().mean() < 0.03


@pytest.mark.parametrize(
    "file_name",
    [
        *("a.JPG", "a.jpeg", "a.jfif", "a.webp", "a.png", "a.tif", "a.gif", "a.avif", "a.ppm"),
        *("a.tga", "a.pcx", "a.jp2", "a.qoi", "a.sgi", "a.dds", "我的 照片/猫 1.bmp"),
    ],
)
def test_pillow_formats_are_found_and_read(tmp_path, file_name):
    assert_matches_image(read_image(save_image(IMAGE, tmp_path / file_name)))
    assert find_images(tmp_path) == [tmp_path / file_name]


def test_heic_is_found_and_read(tmp_path):
    pillow_heif.from_pillow(IMAGE).save(tmp_path / "IMG_0001.HEIC", quality=95)
    assert_matches_image(read_image(find_images(tmp_path)[0]))


def test_formats_that_need_an_external_program_are_rejected(tmp_path):
    path = save_image(IMAGE, tmp_path / "a.png", format="EPS")
    with pytest.raises(ValueError, match="not a readable image"):
        read_image(path)


@pytest.mark.parametrize(
    ("mode", "file_name"), [("P", "a.png"), ("RGBA", "a.png"), ("CMYK", "a.jpg")]
)
def test_color_modes_load_as_rgb(tmp_path, mode, file_name):
    assert_matches_image(read_image(save_image(IMAGE.convert(mode), tmp_path / file_name)))


@pytest.mark.parametrize(
    ("mode", "color", "expected_rgb"),
    [
        ("L", 51, [0.2] * 3),
        ("1", 1, [1.0] * 3),
        ("I;16", 13107, [0.2] * 3),
        ("LA", (0, 51), [0.8] * 3),
        ("RGBA", (255, 0, 0, 51), [1.0, 0.8, 0.8]),
        ("RGBA", (0, 0, 0, 0), [1.0] * 3),
    ],
)
def test_bit_depth_is_scaled_and_alpha_is_composited_on_white(tmp_path, mode, color, expected_rgb):
    image = read_image(save_image(Image.new(mode, (4, 4), color), tmp_path / "a.png"))
    assert_close(image[:, 0, 0], torch.tensor(expected_rgb), atol=0.005, rtol=0)


def test_transparent_palette_entry_is_white(tmp_path):
    path = save_image(Image.new("P", (4, 4)), tmp_path / "a.png", transparency=0)
    assert read_image(path).min() == 1


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", STORED_PIXELS_BY_ORIENTATION)
def test_every_orientation_loads_upright(tmp_path, monkeypatch, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored_image = Image.fromarray(STORED_PIXELS_BY_ORIENTATION[orientation])
    path = save_image(stored_image, tmp_path / f"a.{suffix}", exif=exif)
    assert_matches_image(read_image(path))
    assert read_image(path, longest=12).shape == (3, 8, 12)

    monkeypatch.setattr(images, "MAX_FULL_SIZE_PIXELS", 1000)
    monkeypatch.setattr(images, "DOWNSCALED_IMAGE_SIZE", 18)
    reduced_image = read_image(path)
    assert reduced_image.shape == (3, 12, 18) and reduced_image[0, 0, 0] > 0.9


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("file_name", "size"), [("a.jpg", (16320, 12240)), ("a.png", (12000, 9000))]
)
def test_large_images_are_downscaled_while_decoding(tmp_path, file_name, size):
    path = save_image(Image.new("L", size, 51), tmp_path / file_name)
    assert read_image(path, longest=400).shape == (3, 300, 400)
    assert read_image(path).shape == (3, 3000, 4000)


def test_too_many_pixels_are_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    with pytest.raises(ValueError, match=r"a\.png has over 1,000 pixels"):
        read_image(save_image(IMAGE, tmp_path / "a.png"))


@pytest.mark.parametrize("file_name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize("kept_fraction", [0, 0.7])
def test_truncated_file_error_includes_its_name(tmp_path, file_name, kept_fraction):
    path = save_image(Image.effect_noise((99, 99), 50), tmp_path / file_name)
    path.write_bytes(path.read_bytes()[: int(kept_fraction * path.stat().st_size)])
    with pytest.raises(ValueError, match=file_name):
        read_image(path)


def test_system_files_are_not_images_and_links_are_followed(tmp_path):
    for file_name in [
        "set/a.png",
        "set/._a.png",
        "set/.ipynb_checkpoints/a.png",
        "elsewhere/b.png",
    ]:
        save_image(IMAGE, tmp_path / file_name)
    for file_name in [".DS_Store", "Thumbs.db", "notes.txt"]:
        (tmp_path / "set" / file_name).write_text("metadata")
    create_symlink_or_skip(tmp_path / "set/linked", tmp_path / "elsewhere")
    create_symlink_or_skip(tmp_path / "set/loop", tmp_path / "set")
    assert find_images(tmp_path / "set") == [tmp_path / "set/a.png", tmp_path / "set/linked/b.png"]


def test_center_crop_keeps_the_central_square(tmp_path):
    wide_image = Image.new("RGB", (3000, 1000), "red")
    wide_image.paste("blue", (900, 0, 2100, 1000))
    red, _, blue = read_center_crop(save_image(wide_image, tmp_path / "a.jpg"), 50)
    assert red.shape == (50, 50) and red.max() < 0.05 and blue.min() > 0.95


def test_very_thin_image_keeps_one_row_when_scaled_down(tmp_path):
    Image.new("RGB", (3000, 2)).save(tmp_path / "strip.png")
    assert read_image(tmp_path / "strip.png", longest=100).shape == (3, 1, 100)
