"""Mapping mask pixel values to class indices."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from d2lnotes.datasets import SegmentationDataset
from d2lnotes.datasets.segmentation.masks import get_voc_color
from tests.helpers.images import make_mask, write_mask_pair

BLACK, RED, GREEN = (0, 0, 0), (200, 30, 30), (30, 200, 30)


def load_masks(root, *masks, mask_path="masks/{}.png", **options):
    """Write `masks` to both splits under `root`, and return (class names, label arrays)."""
    for split in ("train", "test"):
        for index, mask in enumerate(masks):
            write_mask_pair(root / split, index, mask, mask_path=mask_path)
    dataset = SegmentationDataset(root, **options)
    return dataset.class_names, [mask.numpy() for _, mask in dataset]


def get_block_labels(labels):
    return labels[::8, ::8].tolist()


def draw_ellipses(*colors, mode="L", line_width=None):
    """Draw an ellipse, or its outline, in each of `colors` on black."""
    mask = Image.new(mode, (48 * len(colors) + 20, 70))
    for index, color in enumerate(colors):
        box = (48 * index + 9, 11, 48 * index + 50, 57)
        ImageDraw.Draw(mask).ellipse(box, None if line_width else color, color, line_width or 1)
    return mask


def compress_as_jpeg(mask, quality):
    buffer = BytesIO()
    mask.save(buffer, "JPEG", quality=quality)
    return Image.open(buffer)


def add_outlier_pixels(mask, value):
    pixels = np.array(mask)
    pixels[2, 2:5] = pixels[66, ::9] = value
    return Image.fromarray(pixels)


DEGRADATION_FN_BY_NAME = {
    "none": lambda mask: mask,
    "jpeg 10": lambda mask: compress_as_jpeg(mask, 10),
    "jpeg 50": lambda mask: compress_as_jpeg(mask, 50),
    "jpeg 75": lambda mask: compress_as_jpeg(mask, 75),
    "jpeg 95": lambda mask: compress_as_jpeg(mask, 95),
    "jpeg 100": lambda mask: compress_as_jpeg(mask, 100),
    "anti-aliased": lambda mask: mask.filter(ImageFilter.BoxBlur(0.5)),
    "blurred": lambda mask: mask.filter(ImageFilter.GaussianBlur(1.5)),
    "lanczos": lambda mask: mask.resize((50, 50), Image.Resampling.LANCZOS).resize(mask.size),
    "stray 1": lambda mask: add_outlier_pixels(mask, 1),
    "stray 77": lambda mask: add_outlier_pixels(mask, 77),
    "stray 254": lambda mask: add_outlier_pixels(mask, 254),
}


@pytest.mark.parametrize("mask_path", ["masks/{}.png", "masks/{}.jpg"])
@pytest.mark.parametrize("degradation_name", DEGRADATION_FN_BY_NAME)
@pytest.mark.parametrize("line_width", [None, 3])
def test_degraded_binary_masks_are_two_classes(tmp_path, degradation_name, mask_path, line_width):
    clean_mask = draw_ellipses(255, line_width=line_width)
    mask = DEGRADATION_FN_BY_NAME[degradation_name](clean_mask)
    class_names, (labels,) = load_masks(tmp_path, mask, mask_path=mask_path)
    assert class_names == ["background", "object"] and labels.max() == 1
    assert (labels == (np.array(clean_mask) > 0)).mean() > 0.97


@pytest.mark.parametrize(
    "degradation_name", ["none", "jpeg 50", "jpeg 95", "anti-aliased", "stray 1"]
)
@pytest.mark.parametrize(("mode", "colors"), [("L", (128, 255)), ("RGB", (GREEN, RED))])
def test_well_separated_levels_are_one_class_each(tmp_path, degradation_name, mode, colors):
    mask = DEGRADATION_FN_BY_NAME[degradation_name](draw_ellipses(*colors, mode=mode))
    class_names, (labels,) = load_masks(tmp_path, mask)
    assert len(class_names) == 3 and labels.max() == 2
    assert (labels == np.array(draw_ellipses(1, 2))).mean() > 0.95


@pytest.mark.parametrize(
    ("mask_values", "expected_labels"),
    [
        ([0, 1, 255], [0, 1, 255]),
        ([0, 15, 255], [0, 1, 255]),
        ([1, 2, 3], [0, 1, 2]),
        ([0, 1, 2, 70, 150, 255], [0, 1, 2, 3, 4, 255]),
        ([0, 50, 255], [0, 1, 2]),
        ([0, 254, 255], [0, 1, 1]),
        (list(range(0, 256, 17)), list(range(16))),
    ],
)
def test_255_is_ignored_only_among_class_indices(tmp_path, mask_values, expected_labels):
    _, (labels,) = load_masks(tmp_path, make_mask([mask_values]))
    assert get_block_labels(labels) == [expected_labels]


def test_thin_and_rare_classes_are_kept(tmp_path):
    pixels = np.array(draw_ellipses(255))
    pixels[3, 5:60] = 1
    pixels[64:68, 2:6] = 2
    class_names, (labels,) = load_masks(tmp_path, Image.fromarray(pixels))
    assert len(class_names) == 3 and np.array_equal(labels, pixels)


@pytest.mark.parametrize("mode", ["L", "1", "RGB", "I;16", "alpha", "palette"])
def test_binary_masks_are_two_classes_in_any_mode(tmp_path, mode):
    def convert_mask(mask):
        if mode == "alpha":
            return Image.merge("LA", [Image.new("L", mask.size), mask])
        if mode == "I;16":
            return Image.fromarray(np.array(mask, np.uint16) * 257)
        return mask.quantize() if mode == "palette" else mask.convert(mode)

    masks = [convert_mask(make_mask(blocks)) for blocks in ([[0, 0]], [[0, 255]])]
    class_names, labels = load_masks(tmp_path, *masks)
    assert len(class_names) == 2 and list(map(get_block_labels, labels)) == [[[0, 0]], [[0, 1]]]


def test_a_color_is_one_class_in_every_mask(tmp_path):
    first_mask, second_mask = make_mask([[0, 1, 2]], "P"), make_mask([[0, 2, 1]], "P")
    first_mask.putpalette([*BLACK, *RED, *GREEN])
    second_mask.putpalette([*BLACK, *GREEN, *RED])
    _, labels = load_masks(tmp_path, first_mask, second_mask, first_mask.convert("RGB"))
    assert list(map(get_block_labels, labels)) == [[[0, 2, 1]]] * 3


def test_voc_colors_in_rgb_masks_are_indices(tmp_path):
    assert get_voc_color(15) == (192, 128, 128) and get_voc_color(255) == (224, 224, 192)
    (tmp_path / "classes.txt").write_text("background\ncup\npen")
    _, (labels,) = load_masks(tmp_path, make_mask([[0, 2, 1, 255]], "P").convert("RGB"))
    assert get_block_labels(labels) == [[0, 2, 1, 255]]


@pytest.mark.parametrize(
    ("file_name", "text", "mask_values"),
    [
        ("classes.txt", "background\r\n$5 to $10\r\n猫\r\n", [0, 1, 2]),
        ("classes.txt", "\ufeff$5 to $10\n猫", [0, 1, 2]),
        ("classes.txt", "background\n$5 to $10\n猫", [0, 128, 255]),
        ("classes.txt", "0: background\n7: $5 to $10\n255: 猫", [0, 7, 255]),
        ("labels.txt", "__ignore__\nbackground\n$5 to $10\n猫", [0, 1, 2]),
        ("_classes.csv", "Pixel Value, Class\n0, background\n2, 猫\n1, $5 to $10", [0, 1, 2]),
        (
            "labelmap.txt",
            "# label:color_rgb:parts:actions\nbackground:0,0,0::\n$5 to $10:200,30,30::\n"
            "猫:30,200,30::",
            [BLACK, RED, GREEN],
        ),
        ("labelmap.txt", "background:0,0,0::\n$5 to $10:9,9,99::\n猫:99,9,9::", [0, 1, 2]),
        ("label_colors.txt", "200 30 30 $5 to $10\n30 200 30 猫", [BLACK, RED, GREEN]),
        (
            "class_dict.csv",
            "name,r,g,b\nbackground,0,0,0\n$5 to $10,200,30,30\n猫,30,200,30",
            [BLACK, RED, GREEN],
        ),
    ],
)
def test_class_file_formats_are_parsed(tmp_path, file_name, text, mask_values):
    (tmp_path / file_name).write_bytes(text.encode())
    mask = make_mask([mask_values], "RGB")
    class_names, (labels,) = load_masks(tmp_path, mask)
    assert class_names == ["background", "$5 to $10", "猫"]
    assert get_block_labels(labels) == [[0, 1, 2]]


def test_encoding_parameter_decodes_the_class_file(tmp_path):
    (tmp_path / "classes.txt").write_text("背景\n杯子", "gbk")
    with pytest.raises(ValueError, match=r"classes\.txt.*encoding parameter"):
        load_masks(tmp_path, make_mask([[0, 1]]))
    assert SegmentationDataset(tmp_path, encoding="gb18030").class_names == ["背景", "杯子"]


@pytest.mark.parametrize(
    ("file_name", "text", "mask_values", "message"),
    [
        ("classes.txt", "background", [0, 1, 2], "names 1 classes"),
        ("labelmap.txt", "background:0;0;0::\ncup:9;9;99::", [0, 1], "no color"),
        ("classes.txt", "", [0, 1], "is empty"),
        ("classes.txt", "cup\ncup", [0, 1], "same name"),
        ("classes.txt", "background\ncup\npen", [0, 255], "2 levels"),
        ("classes.txt", "background\ncup\npen", [BLACK, RED, GREEN], "does not map"),
        ("labelmap.txt", "background:0,0,0::\ncup:200,30,30::", [BLACK, GREEN], "30, 200, 30"),
        ("_classes.csv", "Pixel Value, Class\n0, background\nx, cup", [0, 1], "integer"),
    ],
)
def test_mismatched_class_file_is_an_error(tmp_path, file_name, text, mask_values, message):
    (tmp_path / file_name).write_text(text)
    with pytest.raises(ValueError, match=f"{file_name}.*{message}"):
        load_masks(tmp_path, make_mask([mask_values], "RGB"))


@pytest.mark.parametrize(
    ("masks", "suffix", "message"),
    [
        ([make_mask([[0, 1, 2]])], "jpg", "JPEG"),
        ([make_mask(np.arange(256).reshape(16, 16))], "png", "2 to 200 classes"),
        ([make_mask([[0, 1]]), make_mask([[0, 255]])], "png", "object or the ignore index"),
        ([draw_ellipses(15, 255).filter(ImageFilter.BoxBlur(0.5))], "png", "nearest-neighbor"),
        ([draw_ellipses(1, 2, 15).filter(ImageFilter.BoxBlur(0.5))], "png", "nearest-neighbor"),
        ([Image.effect_noise((64, 64), 60)], "png", "masks in"),
        ([make_mask([[0, 0]])], "png", "got 1"),
    ],
)
def test_ambiguous_masks_are_an_error(tmp_path, masks, suffix, message):
    with pytest.raises(ValueError, match=message):
        load_masks(tmp_path, *masks, mask_path="masks/{}." + suffix)


@pytest.mark.parametrize(
    ("file_name", "text"),
    [
        ("classes.txt", "road\nbackground"),
        ("labelmap.txt", "road:200,30,30::\nbackground:0,0,0::"),
        ("class_dict.csv", "name,r,g,b\nroad,255,255,255\nother,0,0,0"),
    ],
)
def test_white_is_the_object_in_any_order_of_the_class_file(tmp_path, file_name, text):
    (tmp_path / file_name).write_text(text)
    class_names, (labels,) = load_masks(tmp_path, make_mask([[0, 254]]))
    assert class_names[get_block_labels(labels)[0][1]] == "road"
