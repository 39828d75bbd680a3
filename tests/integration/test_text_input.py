"""Typing into chapter 13's explorers in a real JupyterLab."""

import pytest
from playwright.sync_api import expect

from tests.helpers.browser import find_explorer
from tools.browser import run_all_cells

pytestmark = pytest.mark.slow

SETUP_SOURCE = """\
from d2lnotes.viz import use_style
from tools.gallery import build_explorer
use_style()"""
TRUNCATION_WARNING_BY_EXPLORER = {
    "explore_preprocessing": "The sentence is truncated to the first 8 of 100 tokens.",
    "explore_hidden_states": "The text is truncated to the first 32 of 400 characters.",
    "explore_generation": "The prefix is truncated to the last 200 of 400 characters.",
}


@pytest.fixture(scope="module")
def page(lab_server, lab_page):
    """Return a page with each explorer that takes text, over an English vocabulary."""
    sources = [f'build_explorer("rnn.{name}")' for name in TRUNCATION_WARNING_BY_EXPLORER]
    notebook_path = lab_server.write_notebook("text_input", [SETUP_SOURCE, *sources])
    lab_server.open_notebook(lab_page, notebook_path)
    run_all_cells(lab_page)
    return lab_page


@pytest.mark.parametrize("name", TRUNCATION_WARNING_BY_EXPLORER)
def test_explorer_warns_about_unknown_and_truncated_text(page, name):
    cell, _ = find_explorer(page, name)
    explorer = cell.locator(".d2lnotes-explorer")
    text_input = explorer.locator("input[type=text]")
    warnings = explorer.get_by_role("status")

    text_input.fill("the 白日")
    expect(warnings).to_have_text(
        ["Not in the vocabulary, so read as the unknown token (index 0): “白” “日”"]
    )
    text_input.fill("the " * 100)
    expect(warnings).to_have_text([TRUNCATION_WARNING_BY_EXPLORER[name]])
    text_input.fill("the sea")
    expect(warnings).to_have_count(0)


def test_step_slider_ends_at_the_last_character(page):
    cell, _ = find_explorer(page, "explore_hidden_states")
    for text in ("", "whale"):
        cell.locator("input[type=text]").fill(text)
        expect(cell.locator(".widget-readout")).to_have_text(str(max(1, len(text))))
    expect(cell.locator(".noUi-handle")).to_have_attribute("aria-valuemax", "5.0")
