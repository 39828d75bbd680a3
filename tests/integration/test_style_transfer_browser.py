"""Uploading, stylizing and saving an image with chapter 11's own cells, in Chromium."""

from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from d2lnotes.datasets import get_sample_image_path
from tests.helpers.browser import find_cell
from tests.helpers.notebooks import list_code_cells
from tools.browser import run_all_cells
from tools.build_notebooks import read_editions

pytestmark = pytest.mark.slow

SOURCE_PATH = Path(__file__).parents[2] / "notebooks/src/11_style_transfer.py"
# A substring of each cell that the upload section needs.
CELL_MARKERS = (
    "setup_notebook(",
    "import StyleTransferConfig",
    "load_pretrained_vgg16()",
    "record_chapter_run",
    "explore_input_images",
    "stylize_selection",
)
PARAMETERS = "data = style = save = None\nseed, device, steps, size = 0, 'cpu', 1, 32"


def run_cell(cell, source=None):
    """Start `cell`, after replacing its code with `source` if that is given."""
    editor = cell.locator(".cm-content")
    if source:
        editor.fill(source)
    editor.press("Control+Enter")


def download_image(cell):
    with cell.page.expect_download() as download_info:
        cell.get_by_role("link", name="Save the image").click()
    return download_info.value.suggested_filename, Image.open(download_info.value.path())


@pytest.fixture
def chapter_page(lab_server, lab_page):
    code_cells = list_code_cells(read_editions(SOURCE_PATH)["en"])
    sources = [
        next(cell.source for cell in code_cells if marker in cell.source) for marker in CELL_MARKERS
    ]
    lab_server.open_notebook(lab_page, lab_server.write_notebook("style", [PARAMETERS, *sources]))
    run_all_cells(lab_page)
    return lab_page


def test_upload_is_kept_previewed_and_saved_at_512_pixels(chapter_page, tmp_path):
    page = chapter_page
    upload_cell = find_cell(page, "explore_input_images")
    result_cell = find_cell(page, "stylize_selection")
    save_link = result_cell.get_by_role("link", name="Save the image")
    expect(save_link).to_have_attribute("download", "china-stylized.png")

    upload_path = tmp_path / "me.png"
    Image.open(get_sample_image_path("astronaut")).resize((874, 1200)).save(upload_path)
    upload_cell.locator(".d2lnotes-upload input").first.set_input_files(upload_path)
    expect(result_cell.get_by_role("alert")).to_contain_text("earlier result: china.jpg")
    expect(save_link).to_have_count(0)

    run_cell(find_cell(page, "seed, device"), PARAMETERS.replace("32", "40"))
    run_all_cells(page)
    expect(result_cell).to_contain_text("me.png in the style of starry_night.webp, 373 × 512")
    expect(result_cell.get_by_role("img", name="The generated image")).to_have_js_property(
        "clientHeight", 512
    )
    file_name, saved_image = download_image(result_cell)
    assert (file_name, saved_image.size) == ("me-stylized.png", (373, 512))

    upload_cell.get_by_role("button", name="1024 px").click()
    expect(save_link).to_have_count(0)
    upload_cell.get_by_role("button", name="512 px").click()
    assert download_image(result_cell)[1].tobytes() == saved_image.tobytes()

    upload_cell.get_by_role("button", name="1024 px").click()
    expect(save_link).to_have_count(0)
    long_run = "lesson.stylize_selection(session, vgg, replace(config, num_steps=10_000))"
    run_cell(result_cell, f"{long_run}\nlesson.show_result(session)")
    expect(result_cell).to_contain_text("The stop button (■) keeps the image so far.")
    page.locator("[data-command='notebook:interrupt-kernel']").first.click()
    expect(result_cell).to_contain_text("746 × 1024 pixels, stopped after")
    assert download_image(result_cell)[1].size == (746, 1024)
