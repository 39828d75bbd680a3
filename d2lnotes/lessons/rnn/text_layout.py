"""Drawing arbitrary text in a figure: whitespace, wide characters and missing glyphs."""

import unicodedata
from functools import cache
from typing import Any

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, findfont, get_font

SYMBOL_BY_WHITESPACE = {" ": "␣", "\n": "↵", "\t": "→", "\u3000": "␣"}
MISSING_GLYPH = "□"
CENTERED_TEXT_STYLE: dict[str, Any] = {
    "ha": "center",
    "va": "center",
    "parse_math": False,
    "in_layout": False,
}


def replace_unprintable_characters(text: str, mark_spaces: bool = True) -> str:
    """Replace whitespace in `text` with symbols, and characters that no font has with a square.

    Plain spaces are kept if `mark_spaces` is False.
    """
    symbol_by_character = SYMBOL_BY_WHITESPACE if mark_spaces else SYMBOL_BY_WHITESPACE | {" ": " "}
    font_families = tuple(rcParams["font.family"])
    characters = [symbol_by_character.get(character, character) for character in text]
    return "".join(
        char if _has_glyph(char, font_families) else MISSING_GLYPH for char in characters
    )


def get_display_width(text: str) -> int:
    """Return the number of columns that `text` occupies. A Chinese character occupies two."""
    width_classes = (unicodedata.east_asian_width(character) for character in text)
    return sum(2 if width_class in ("W", "F") else 1 for width_class in width_classes)


def wrap_text(text: str, num_columns: int) -> list[str]:
    """Split `text` at its newlines and at `num_columns`, preferably after a space."""
    lines = [""]
    for character in text:
        line = lines[-1]
        if line.endswith("\n"):
            lines.append("")
        elif get_display_width(line) >= num_columns and character != "\n":
            leading_text, separator, last_word = line.rpartition(" ")
            if leading_text:
                lines[-1] = leading_text + separator
                lines.append(last_word)
            else:
                lines.append("")
        lines[-1] += character
    return lines


def draw_characters(axes: Axes, text: str, y: float) -> None:
    """Draw character i of `text` at x = i, on the baseline `y`."""
    for x, character in enumerate(replace_unprintable_characters(text, mark_spaces=False)):
        axes.text(x, y, character, ha="center", parse_math=False, in_layout=False)


@cache
def _has_glyph(character: str, families: tuple[str, ...]) -> bool:
    """Return whether any of the font `families` can draw `character`."""
    fonts = (get_font(findfont(FontProperties(family=[family]))) for family in families)
    return character.isprintable() and any(font.get_char_index(ord(character)) for font in fonts)
