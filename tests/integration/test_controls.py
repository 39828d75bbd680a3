"""The controls of explorers and the stop button, in Chromium."""

import pytest
from playwright.sync_api import expect

from d2lnotes.lessons.anchors import explore_anchor_targets
from tests.helpers.browser import drag_mouse, find_cell, find_explorer
from tools.browser import run_all_cells, start_run_all
from tools.gallery.pointer import map_to_view_coordinates

pytestmark = pytest.mark.slow

MIN_TRACK_WIDTH = 140  # CSS pixels
EXPLORER_CELL_SOURCES = [
    """\
from d2lnotes import viz
from tools.gallery import build_explorer
viz.use_style()
build_explorer("cnn_layers.explore_kernel")""",
    """\
def draw_step(axes, step, threshold, image):
    axes.plot([0, step], [0, threshold])
step_slider = viz.make_slider(3, 1, 3)
viz.Explorer(draw_step, extra_widgets=[viz.make_play_button(step_slider, interval_ms=200)],
             step=step_slider, threshold=viz.make_slider(0.5, 0, 1, 0.05, "minimum IoU of a match"),
             image=viz.make_slider(0, 0, 0))""",
    """\
from ipywidgets import Label, dlink
explorer, box_label = build_explorer("anchors.explore_anchor_targets"), Label()
boxes = explorer.controls["boxes"]
boxes.value = [[130, 14, 306, 230], boxes.value[1], [131, 15, 305, 231], *boxes.value[3:]]
dlink((boxes, "value"), (box_label, "value"), lambda value: str([value[0], value[2]]))
display(explorer, box_label)""",
]
TRAINING_CELL_SOURCES = [
    """\
import torch
from d2lnotes.training import fit
from d2lnotes.viz import LiveCurves
def train_model(name, num_steps, callback=None):
    model, batches = torch.nn.Linear(1, 1), [(torch.ones(1, 1), torch.ones(1, 1))]
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    return fit(model, batches, torch.nn.MSELoss(), optimizer, num_steps, name=name,
               callback=callback)""",
    """\
curves = LiveCurves()
histories = [train_model(name, 10**9, curves) for name in ("first", "second")]
print(*[text.get_text() for text in curves.panels[0].get_legend().get_texts()], sep="; ")""",
    'print(train_model("third", 3).label, len(histories))',
]
RECORD_TEXTS_SCRIPT = """readout => {
    window.readoutTexts = [];
    new MutationObserver(() => readoutTexts.push(readout.textContent))
        .observe(readout, { childList: true });
}"""


@pytest.fixture(scope="module")
def explorer_page(lab_server, lab_page):
    lab_server.open_notebook(lab_page, lab_server.write_notebook("controls", EXPLORER_CELL_SOURCES))
    run_all_cells(lab_page)
    expect(lab_page.locator(".d2lnotes-view")).to_have_count(len(EXPLORER_CELL_SOURCES))
    return lab_page


@pytest.mark.parametrize("window_width", [700, 900, 1366])
def test_controls_are_usable_beside_the_file_browser(explorer_page, window_width):
    explorer_page.set_viewport_size({"width": window_width, "height": 1000})
    expect(explorer_page.locator("#filebrowser")).to_be_visible()
    explorer_page.wait_for_function(
        "Math.abs(document.querySelector('#jp-main-content-panel').offsetWidth - innerWidth) < 2"
    )
    track_widths = explorer_page.locator(".noUi-target").evaluate_all(
        "tracks => tracks.map(track => track.offsetWidth)"
    )
    assert min(track_widths) >= MIN_TRACK_WIDTH
    containers = explorer_page.locator(".d2lnotes-explorer :is(.widget-label, .widget-gridbox)")
    overflows = containers.evaluate_all("boxes => boxes.map(b => b.scrollWidth - b.clientWidth)")
    assert max(overflows) <= 1

    cell = find_cell(explorer_page, "draw_step")
    _, threshold_track, single_value_track = cell.locator(".noUi-target").all()
    drag_mouse(single_value_track, (0.1, 0.5), (0.9, 0.5))
    for start_x, end_x, expected_text in ((0.5, 1.05, "1.00"), (1, 0.5, "0.50")):
        drag_mouse(threshold_track.locator(".noUi-base"), (start_x, 0.5), (end_x, 0.5))
        expect(cell.locator(".widget-readout")).to_have_text(["3", expected_text, "0"])


def test_preset_can_be_applied_twice(explorer_page):
    cell = find_cell(explorer_page, "explore_kernel")
    for _ in range(2):
        cell.get_by_role("button", name="blur").click()
        expect(cell.locator(".widget-readout")).to_have_text(["1"] * 9)
        cell.locator(".noUi-handle").first.press("ArrowRight")
        expect(cell.locator(".widget-readout").first).to_have_text("2")


def test_play_restarts_from_the_last_step(explorer_page):
    cell = find_cell(explorer_page, "draw_step")
    for _ in range(2):  # the second playback starts where the first one ended
        cell.locator(".widget-readout").first.evaluate(RECORD_TEXTS_SCRIPT)
        cell.locator(".widget-play button").first.click()
        explorer_page.wait_for_function("readoutTexts.includes('1') && readoutTexts.at(-1) == '3'")
        expect(cell.locator(".widget-play .fa-play")).to_be_attached()


def test_anchor_on_top_of_an_object_is_resized_and_moved(explorer_page):
    cell, image_view = find_explorer(explorer_page, "explore_anchor_targets")
    axes = explore_anchor_targets().axes[0]
    for start, end, expected_anchor in (
        ((307, 229), (347, 229), [131, 15, 345, 231]),  # nearer to the object's hidden handle
        ((200, 200), (-20, 200), [0, 15, 214, 231]),  # against the image's edge
    ):
        drag_mouse(
            image_view, map_to_view_coordinates(axes, *start), map_to_view_coordinates(axes, *end)
        )
        expected_text = str([[130, 14, 306, 230], expected_anchor])
        expect(cell.locator(".widget-label").last).to_have_text(expected_text)


def test_stop_button_ends_the_training_of_the_cell_and_cancels_the_queue(lab_server, lab_page):
    lab_server.open_notebook(lab_page, lab_server.write_notebook("stop", TRAINING_CELL_SOURCES))
    start_run_all(lab_page)
    _, training_cell, last_cell = (lab_page.locator(".jp-CodeCell").nth(i) for i in range(3))
    expect(training_cell.locator("progress")).to_be_visible()
    expect(training_cell.locator(".jp-OutputArea img")).to_be_visible()
    lab_page.locator("[data-command='notebook:interrupt-kernel']").click()
    expect(training_cell).to_contain_text("first (stopped); second (not trained)")
    expect(training_cell.locator("progress")).to_have_count(0)
    expect(last_cell.locator(".jp-InputPrompt")).to_have_text("[ ]:")

    last_cell.locator(".cm-content").press("Control+Enter")
    expect(last_cell.locator(".jp-OutputArea")).to_contain_text("third 2")
