"""Arbitrary text in the figures and explorers of chapter 13."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from d2lnotes.datasets.text import Vocabulary, read_corpus, tokenize
from d2lnotes.lessons import rnn as lesson
from d2lnotes.lessons.rnn.text_input import WarningList, list_token_warnings
from d2lnotes.lessons.rnn.text_layout import (
    MISSING_GLYPH,
    get_display_width,
    replace_unprintable_characters,
    wrap_text,
)
from d2lnotes.models.rnn import CharacterModel
from d2lnotes.runtime.paths import BUNDLED_TEXT_NAMES


@pytest.mark.parametrize("name", BUNDLED_TEXT_NAMES)
def test_fonts_cover_bundled_corpus(name):
    characters = set(read_corpus(name)) - {MISSING_GLYPH}
    assert MISSING_GLYPH not in replace_unprintable_characters("".join(characters))


@given(st.text("ab 白\n"))
def test_wrap_text_preserves_characters_within_width(text):
    lines = wrap_text(text, 6)
    assert "".join(lines) == text
    assert max(get_display_width(line.strip("\n")) for line in lines) <= 7


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "input_text", ["", " ", r"$\nope$ <b>", "白日依山盡", "\U0001f9cc\0", "a " * 5000], ids=len
)
def test_explorers_accept_arbitrary_text(input_text):
    text = r"$\a$ 白日" + "\n"
    vocabulary = Vocabulary(text)
    torch.manual_seed(0)
    model = CharacterModel(nn.LSTM, torch.ones(len(vocabulary)), 32, hidden_size=8).eval()
    for explorer in (
        lesson.explore_preprocessing(tokenize(text), text),
        lesson.explore_hidden_states({"LSTM": model}, vocabulary, text),
        lesson.explore_generation(model, vocabulary, text),
    ):
        initial_frame = explorer.view.frame
        text_input = next(iter(explorer.controls.values()))
        text_input.value = input_text
        assert explorer.error is None and explorer.view.frame != initial_frame


@pytest.fixture
def english_model():
    """Return an untrained model and its vocabulary of a few English characters."""
    vocabulary = Vocabulary("the whale")
    return CharacterModel(nn.RNN, torch.ones(len(vocabulary)), 4, hidden_size=8), vocabulary


def test_token_warnings_list_each_unknown_token_once():
    [warning] = list_token_warnings("aabcdefghijk", Vocabulary("k"))
    assert warning.endswith("“a” “b” “c” “d” “e” “f” “g” “h” and 2 more")


def test_token_warnings_explain_missing_glyphs():
    assert list_token_warnings(MISSING_GLYPH, Vocabulary(MISSING_GLYPH)) == []
    [warning] = list_token_warnings("\U0001f9cc", Vocabulary("\U0001f9cc"))
    assert "font" in warning


def test_warnings_are_plain_text():
    warning_list = WarningList()
    warning_list.set_warnings(["<b>"])
    assert "&lt;b&gt;" in warning_list.value


def test_long_token_is_drawn_with_an_ellipsis():
    explorer = lesson.explore_preprocessing(["a", "b"], "incomprehensibilities")
    assert explorer.axes[0].texts[0].get_text() == "incomprehensi…"


def test_step_slider_spans_the_text(english_model):
    model, vocabulary = english_model
    explorer = lesson.explore_hidden_states({"RNN": model}, vocabulary, "the whale")
    step_slider = explorer.controls["step"]
    assert (step_slider.value, step_slider.max) == (7, 9)
    for text, expected in (("the whale ate", (7, 13)), ("", (1, 1)), ("the", (3, 3))):
        explorer.controls["text"].value = text
        assert (step_slider.value, step_slider.max) == expected


def test_long_prefix_fits_its_panel_after_an_ellipsis(english_model):
    explorer = lesson.explore_generation(*english_model, "W" * 96)
    text_axes = explorer.axes[0]
    prefix_artist = text_axes.texts[0]
    assert prefix_artist.get_text().startswith("…W")
    assert prefix_artist.get_window_extent().x1 <= text_axes.bbox.x1
