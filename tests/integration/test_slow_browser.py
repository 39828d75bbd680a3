"""Widgets in a browser that is too slow for anywidget's two-second initialization timeout."""

import pytest
from playwright.sync_api import expect

from d2lnotes.datasets import get_sample_image_path
from tests.helpers.browser import find_explorer
from tools.browser import run_all_cells

pytestmark = pytest.mark.slow

CPU_SLOWDOWN = 3
CELL_SOURCES = [
    """\
from d2lnotes.viz import Explorer, ImageUpload, make_slider
def draw_line(axes, slope):
    axes.plot([0, 1], [0, slope])
Explorer(draw_line, extra_widgets=[ImageUpload()], slope=make_slider(1, 0, 5))""",
    *["total = sum(range(10**6))"] * 5,
]
# anywidget imports each script from a blob URL. Throttling alone only sometimes delays that import
# past the timeout, so the script first waits for a timeout of the same length to expire.
DELAY_WIDGET_SCRIPTS = """() => {
    const createObjectURL = URL.createObjectURL;
    const delay = "await new Promise(resolve => AbortSignal.timeout(2100).onabort = resolve);";
    URL.createObjectURL = blob => createObjectURL(
        blob.type === "text/javascript" ? new Blob([delay, blob], { type: blob.type }) : blob
    );
}"""


def test_widgets_receive_updates_after_their_scripts_load_slowly(lab_server, lab_page):
    lab_server.open_notebook(lab_page, lab_server.write_notebook("slow_browser", CELL_SOURCES))
    lab_page.evaluate(DELAY_WIDGET_SCRIPTS)
    devtools_session = lab_page.context.new_cdp_session(lab_page)
    devtools_session.send("Emulation.setCPUThrottlingRate", {"rate": CPU_SLOWDOWN})
    run_all_cells(lab_page)

    cell, image_view = find_explorer(lab_page, "draw_line")
    expect(image_view).to_have_js_property("naturalWidth", 700)
    devtools_session.send("Emulation.setCPUThrottlingRate", {"rate": 1})
    first_frame = image_view.get_attribute("src")
    cell.locator(".noUi-handle").press("ArrowRight")
    expect(image_view).not_to_have_attribute("src", first_frame)

    image_path = get_sample_image_path("rocket")
    cell.locator("input[type=file]").set_input_files(image_path)
    expect(cell.locator(".d2lnotes-upload [role=status]")).to_have_text(image_path.name)
