"""Explorers, progress bars and live curves after a reload, a restart or a reopening."""

import shutil

import nbformat
import pytest
from playwright.sync_api import expect

from d2lnotes.jupyter.outputs import clean_notebook
from d2lnotes.viz.still import STILL_CAPTION
from tests.helpers.browser import find_cell, find_explorer
from tools.browser import run_all_cells

pytestmark = pytest.mark.slow

CELL_SOURCES = [
    """\
from d2lnotes.viz import Explorer, LiveCurves, make_slider
def draw_line(axes, slope):
    axes.plot([0, 1], [0, slope])
Explorer(draw_line, slope=make_slider(1, 0, 5))""",
    """\
import torch
from d2lnotes.training import fit
model, batches = torch.nn.Linear(1, 1), [(torch.ones(1, 1), torch.ones(1, 1))]
optimizer = torch.optim.SGD(model.parameters(), 0.1)
history = fit(model, batches, torch.nn.MSELoss(), optimizer, 5, callback=LiveCurves())""",
]


def save_notebook(page):
    with page.expect_response(
        lambda response: response.request.method == "PUT" and "/api/contents/" in response.url
    ):
        page.keyboard.press("Control+s")


def assert_shows_one_image_per_cell_and_no_error(page):
    for text in ("draw_line", "fit("):
        expect(find_cell(page, text).locator(".jp-OutputArea img:visible")).to_have_count(1)
    for text in ("Loading widget", "Error displaying widget"):
        expect(page.get_by_text(text).filter(visible=True)).to_have_count(0)
    expect(page.locator(".jp-OutputArea progress")).to_have_count(0)


def assert_shows_still(page):
    expect(page.get_by_text(STILL_CAPTION)).to_be_visible()
    assert_shows_one_image_per_cell_and_no_error(page)


def move_slider(page):
    """Move the slider of the explorer in `page`, and return the new frame."""
    cell, image_view = find_explorer(page, "draw_line")
    previous_frame = image_view.get_attribute("src")
    cell.locator(".noUi-handle").press("ArrowRight")
    expect(image_view).not_to_have_attribute("src", previous_frame)
    return image_view.get_attribute("src")


def check_reload(page):
    page.reload()
    move_slider(page)
    expect(page.get_by_text(STILL_CAPTION)).to_be_hidden()
    assert_shows_one_image_per_cell_and_no_error(page)


def check_kernel_restart(page):
    last_frame = move_slider(page)
    page.locator("[data-command='notebook:restart-kernel']").click()
    page.locator(".jp-Dialog .jp-mod-accept").click()
    cell = find_cell(page, "draw_line")
    expect(cell.get_by_text("The kernel was restarted.")).to_be_visible()
    expect(cell.locator(".d2lnotes-view")).to_have_attribute("src", last_frame)
    expect(cell.locator("[inert] .noUi-handle")).to_have_count(1)
    icons = cell.locator(".jupyter-widgets-disconnected").evaluate_all(
        "widgets => widgets.map(widget => getComputedStyle(widget, '::before').content)"
    )
    assert set(icons) == {"none"}


def test_explorer_stays_readable_after_reload_restart_and_reopening(lab_server, lab_page):
    path = lab_server.write_notebook("trusted", CELL_SOURCES)
    lab_server.open_notebook(lab_page, path)
    run_all_cells(lab_page)
    move_slider(lab_page)
    save_notebook(lab_page)
    check_reload(lab_page)
    check_kernel_restart(lab_page)

    lab_server.shut_down_kernels(lab_page)
    reopened_path = shutil.copy(path, path.with_stem("reopened"))  # the signature is of the content
    lab_server.open_notebook(lab_page, reopened_path)
    expect(lab_page.get_by_text("Error displaying widget")).to_be_attached()
    assert_shows_still(lab_page)

    notebook = nbformat.read(path, as_version=4)
    notebook.cells[0].source += "  # invalidates the signature"
    nbformat.write(notebook, path.with_stem("untrusted"))
    nbformat.write(clean_notebook(notebook), path.with_stem("built"))
    for name in ("untrusted", "built"):
        lab_server.open_notebook(lab_page, path.with_stem(name))
        assert_shows_still(lab_page)
    assert [len(cell.outputs) for cell in notebook.cells] == [2, 1]
    assert list(notebook.cells[0].outputs[1].data) == ["text/markdown"]
