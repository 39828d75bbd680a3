"""Export of a notebook as HTML."""

import shutil

import nbformat
import pytest
from PIL import Image

from d2lnotes.export.html_page import write_html_page
from d2lnotes.export.latex import render_formula
from d2lnotes.jupyter.chapters import find_chapter, list_notebooks
from tests.helpers.cli import run_cli
from tools.browser import CHROMIUM_SKIP_REASON, find_chromium, open_chromium


def test_invalid_formula_is_shown_as_escaped_text():
    expected = '<code class="invalid-formula">a&lt;\\left(</code>'
    assert render_formula("a<\\left(", inline=True) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "expected_cause"),
    [("01", "already exists"), ("broken.ipynb", "broken.ipynb is not a notebook")],
)
def test_existing_output_and_invalid_input_are_rejected(tmp_path, source, expected_cause):
    (tmp_path / "01_cnn_layers.html").write_text("my work")
    (tmp_path / "broken.ipynb").write_text("{")
    result = run_cli("export", source, "--to", "html", cwd=tmp_path)
    assert result.returncode == 1
    assert expected_cause in result.stderr
    assert "Traceback" not in result.stderr
    assert (tmp_path / "01_cnn_layers.html").read_text() == "my work"


@pytest.mark.slow
@pytest.mark.skipif(not find_chromium(), reason=CHROMIUM_SKIP_REASON)
def test_page_shows_images_and_formulas_without_any_request(tmp_path):
    notebook = nbformat.read(find_chapter("07", "zh"), 4)
    notebook.cells.append(nbformat.v4.new_markdown_cell("![a](a.png) $a<b$, and $\\frac{1$"))
    input_directory = tmp_path / "input"
    input_directory.mkdir()
    nbformat.write(notebook, input_directory / "我的.ipynb")
    Image.new("RGB", (9, 9)).save(input_directory / "a.png")
    result = run_cli("export", input_directory / "我的.ipynb", "--out", tmp_path / "a.html")
    assert result.returncode == 0, result.stderr
    shutil.rmtree(input_directory)
    with open_chromium() as page:
        requested_urls = []
        page.on("request", lambda request: requested_urls.append(request.url))
        page.goto((tmp_path / "a.html").as_uri())
        assert [url for url in requested_urls if not url.startswith("data:")] == [page.url]
        assert page.locator("script").count() == 0
        assert page.locator("img.formula").count() > 30
        assert page.locator("img:not(.formula)").count() > 10
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert "YOLOv1" in page.title()
        assert page.locator("html").get_attribute("lang") == "zh"


@pytest.mark.slow
@pytest.mark.parametrize("path", list_notebooks("zh"), ids=lambda path: path.stem)
def test_every_formula_is_rendered(path, tmp_path):
    write_html_page(path, tmp_path / "a.html")
    assert "invalid-formula" not in (tmp_path / "a.html").read_text("utf-8")
