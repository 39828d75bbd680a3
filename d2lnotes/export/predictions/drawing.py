"""Drawing predictions on Pillow images, in place, with text that scales with the image."""

import colorsys
import math
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from d2lnotes.runtime.paths import DATA_DIRECTORY

type Color = tuple[int, int, int]
type Rectangle = tuple[float, float, float, float]  # x1, y1, x2, y2

# Pillow has no font fallback, and each of these two fonts lacks the other's characters.
CJK_FONT_PATH = DATA_DIRECTORY / "fonts" / "NotoSansSC-subset.otf"
DEFAULT_FONT_PATH = Path(
    str(distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"))
)
FIRST_CJK_CHARACTER = "\u2e80"
MIN_FONT_SIZE = 12
FONT_SIZE_FRACTION = 1 / 32  # of the side of a square with the image's area
LINE_HEIGHT_RATIO = 1.3  # to the font size
BASELINE_RATIO = 1.0
BOX_WIDTH_RATIO = 0.14
PADDING_RATIO = 0.2
MASK_ALPHA = 128
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # its multiples spread consecutive hues far apart


def get_color(index: int) -> Color:
    """Return a color for the class or instance `index` that is light enough for black text."""
    hue = index * GOLDEN_RATIO % 1
    red, green, blue = colorsys.hls_to_rgb(hue, 0.65, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_legend(image: Image.Image, texts: Sequence[str], colors: Sequence[Color]) -> None:
    """List `texts` in the top-left corner of `image`, each on its entry of `colors`."""
    top = 0.0
    for text, color in zip(texts, colors, strict=True):
        rectangle = _position_caption(image, text, 0, top)
        if rectangle[1] < top:  # another line would exceed the image height
            break
        _draw_caption(image, text, rectangle, color)
        top = rectangle[3]


def draw_boxes(
    image: Image.Image, boxes: Sequence[Rectangle], texts: Sequence[str], colors: Sequence[Color]
) -> None:
    """Outline `boxes`, in pixels and by decreasing score, and caption them with `texts`."""
    font_size = _get_font_size(image)
    line_width = round(BOX_WIDTH_RATIO * font_size)
    for box, color in zip(boxes, colors, strict=True):
        ImageDraw.Draw(image).rectangle(box, outline=color, width=line_width)
    line_height = LINE_HEIGHT_RATIO * font_size
    rectangles: list[Rectangle] = []
    for (x1, y1, _, y2), text in zip(boxes, texts, strict=True):
        tops = (y1 - line_height, y1, y2 - line_height, y2)  # outside and inside each edge
        candidates = [_position_caption(image, text, x1, top) for top in tops]
        rectangles.append(min(candidates, key=lambda box: _sum_overlap_areas(box, rectangles)))
    captions = list(zip(texts, rectangles, colors, strict=True))
    for text, rectangle, color in reversed(captions):  # the highest score ends on top
        _draw_caption(image, text, rectangle, color)


def draw_regions(image: Image.Image, indices: np.ndarray, colors: Sequence[Color | None]) -> None:
    """Tint `image` by (h, w) uint8 `indices` into `colors`. A color of None leaves pixels as is."""
    palette = [(0, 0, 0, 0) if color is None else (*color, MASK_ALPHA) for color in colors]
    regions = Image.fromarray(indices).resize(image.size, Image.Resampling.NEAREST)
    regions.putpalette(np.array(palette, dtype=np.uint8).tobytes(), "RGBA")
    tint = regions.convert("RGBA")
    image.paste(tint, mask=tint)


def _position_caption(image: Image.Image, text: str, left: float, top: float) -> Rectangle:
    """Return the rectangle of `text` at (`left`, `top`), shifted to lie inside `image`."""
    font_size = _get_font_size(image)
    text_width = sum(font.getlength(run) for run, font in _split_by_font(text, font_size))
    width = text_width + 2 * PADDING_RATIO * font_size
    height = LINE_HEIGHT_RATIO * font_size
    left = max(0, min(left, image.width - width))
    top = max(0, min(top, image.height - height))
    return left, top, left + width, top + height


def _draw_caption(image: Image.Image, text: str, rectangle: Rectangle, color: Color) -> None:
    """Fill `rectangle` of `image` with `color`, and write `text` in it on one line."""
    font_size = _get_font_size(image)
    draw = ImageDraw.Draw(image)
    draw.rectangle(rectangle, fill=color)
    left = rectangle[0] + PADDING_RATIO * font_size
    baseline = round(rectangle[1] + BASELINE_RATIO * font_size)
    for run, font in _split_by_font(text, font_size):
        draw.text((round(left), baseline), run, "black", font, anchor="ls")
        left += font.getlength(run)


def _split_by_font(text: str, font_size: int) -> list[tuple[str, ImageFont.FreeTypeFont]]:
    """Split `text`, on one line, into runs of characters, each with the font that has them."""
    runs = groupby(" ".join(text.split()), key=lambda character: character >= FIRST_CJK_CHARACTER)
    return [
        ("".join(characters), _load_font(CJK_FONT_PATH if is_cjk else DEFAULT_FONT_PATH, font_size))
        for is_cjk, characters in runs
    ]


def _sum_overlap_areas(rectangle: Rectangle, other_rectangles: Sequence[Rectangle]) -> float:
    """Sum the areas that `rectangle` shares with each of `other_rectangles`."""
    left, top, right, bottom = rectangle
    return sum(
        max(0, min(right, x2) - max(left, x1)) * max(0, min(bottom, y2) - max(top, y1))
        for x1, y1, x2, y2 in other_rectangles
    )


def _get_font_size(image: Image.Image) -> int:
    return max(MIN_FONT_SIZE, round(FONT_SIZE_FRACTION * math.sqrt(image.width * image.height)))


@cache
def _load_font(path: Path, font_size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, font_size)
