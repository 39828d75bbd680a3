"""The upload button, and chapter 12's crop boxes and gallery, in Chromium."""

import pytest
from PIL import Image
from playwright.sync_api import expect

from d2lnotes.datasets import get_sample_image_path
from d2lnotes.viz.upload import MAX_UPLOAD_BYTES
from tests.helpers.browser import drag_mouse, find_cell, find_explorer
from tools.browser import run_all_cells

pytestmark = pytest.mark.slow

# Labels repeat the kernel's state as text, which a test can wait for.
CELL_SOURCES = [
    """\
from ipywidgets import Label, VBox
from d2lnotes import viz
from d2lnotes.datasets import read_image
shapes, shape_label = [None], Label()
def read_shape(file):
    shape = "x".join(map(str, read_image(file).shape))
    shape_label.value = f"upload {len(shapes)}: {shape}"
    return shape
def draw_shape(axes, image_index):
    viz.draw_text(axes, f"{image_index} {shapes[image_index]}")
browser = viz.make_image_browser(draw_shape, viz.subplots(figsize=(3, 1)), shapes, read_shape)
VBox([browser, shape_label.add_class("kernel-state")])""",
    """\
from tools.gallery import build_explorer
explorer, text_label = build_explorer("faces.explore_enrollment"), Label()
def copy_figure_text(change):
    titles = [axes.get_title() for axes in explorer.axes[:2]]
    text_label.value = " | ".join([*titles, explorer.axes[-1].texts[-1].get_text()])
explorer.view.observe(copy_figure_text, "frame")
VBox([explorer, text_label.add_class("kernel-state")])""",
]
DROP_FILE_SCRIPT = """(element, [name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    element.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true, cancelable: true }));
}"""
# Records each text that the status element displays.
RECORD_STATUS_SCRIPT = """element => {
    element.texts = [];
    const recordTexts = records => element.texts.push(
        ...records.flatMap(record => [...record.addedNodes].map(node => node.textContent)));
    new MutationObserver(recordTexts).observe(element, { childList: true });
}"""


@pytest.fixture(scope="module")
def page(lab_server, lab_page):
    lab_server.open_notebook(lab_page, lab_server.write_notebook("uploads", CELL_SOURCES))
    run_all_cells(lab_page)
    return lab_page


@pytest.fixture
def cell(page):
    return find_cell(page, "make_image_browser")


def write_image(path, width, height):
    Image.new("RGB", (width, height), "red").save(path)
    return path


def choose_file(cell, path, label="your image"):
    with cell.page.expect_file_chooser() as file_chooser:
        cell.get_by_role("button", name=label).click()
    file_chooser.value.set_files(path)


def expect_upload(cell, file_name, shape):
    expect(cell.locator(".kernel-state")).to_contain_text(shape)
    expect(cell.get_by_role("status")).to_have_text(file_name)
    expect(cell.get_by_role("alert")).to_have_count(0)


def test_same_file_uploads_twice(cell, tmp_path):
    path = write_image(tmp_path / "a.png", 11, 10)
    choose_file(cell, path)
    expect_upload(cell, "a.png", "3x10x11")
    first_state = cell.locator(".kernel-state").inner_text()
    choose_file(cell, path)
    expect(cell.locator(".kernel-state")).not_to_have_text(first_state)
    expect_upload(cell, "a.png", "3x10x11")


def test_file_over_websocket_limit_uploads_with_progress(cell, tmp_path):
    status = cell.get_by_role("status")
    status.evaluate(RECORD_STATUS_SCRIPT)
    choose_file(cell, write_image(tmp_path / "large.bmp", 2400, 1800))  # 13 MB
    expect_upload(cell, "large.bmp", "3x1800x2400")
    status_texts = status.evaluate("element => element.texts")
    for stage in ("waiting for the kernel…", "uploading, 62%", "reading…"):
        assert f"large.bmp: {stage}" in status_texts


@pytest.mark.parametrize(
    ("file_size", "expected_message"),
    [
        (MAX_UPLOAD_BYTES + 1, "b.jpg is 251 MB, and the limit is 250 MB: save a smaller copy."),
        (100, "b.jpg is not a readable image: save it as JPEG or PNG."),
        (0, "b.jpg is not a readable image: save it as JPEG or PNG."),
    ],
)
def test_rejected_file_keeps_image_and_button(cell, tmp_path, file_size, expected_message):
    choose_file(cell, write_image(tmp_path / "before.png", 21, 20))
    expect_upload(cell, "before.png", "3x20x21")
    with (tmp_path / "b.jpg").open("wb") as file:
        file.truncate(file_size)
    choose_file(cell, tmp_path / "b.jpg")
    expect(cell.get_by_role("alert")).to_have_text(expected_message)
    expect(cell.get_by_role("status")).to_have_text("before.png")
    expect(cell.locator(".kernel-state")).to_contain_text("3x20x21")
    choose_file(cell, write_image(tmp_path / "after.png", 31, 30))
    expect_upload(cell, "after.png", "3x30x31")


def test_dropped_file_uploads_and_its_name_stays_text(cell, tmp_path):
    content = write_image(tmp_path / "a.png", 41, 40).read_bytes()
    cell.locator(".d2lnotes-upload").evaluate(DROP_FILE_SCRIPT, ["<b>猫.png", list(content)])
    expect_upload(cell, "<b>猫.png", "3x40x41")


@pytest.mark.parametrize(("key", "width"), [("Enter", 51), ("Space", 52)])
def test_keyboard_opens_file_chooser(cell, tmp_path, key, width):
    with cell.page.expect_file_chooser() as file_chooser:
        cell.get_by_role("button", name="your image").press(key)
    file_chooser.value.set_files(write_image(tmp_path / "key.png", width, 50))
    expect_upload(cell, "key.png", f"3x50x{width}")


def test_face_is_enrolled_cropped_and_deleted(page, tmp_path):
    cell, image_view = find_explorer(page, "explore_enrollment")
    figure_text = cell.locator(".kernel-state")
    choose_file(cell, get_sample_image_path("astronaut"), "enroll")
    expect(figure_text).to_contain_text("match: astronaut")
    expect(cell.locator("option:checked")).to_have_text("3. astronaut")

    cell.get_by_role("button", name="delete this entry").click()
    expect(cell.locator("option")).to_have_count(2)
    expect(figure_text).not_to_contain_text("match: astronaut")
    expect(cell.get_by_role("status").first).to_be_empty()

    Image.linear_gradient("L").save(tmp_path / "wall.png")
    choose_file(cell, tmp_path / "wall.png", "identify")
    expect(figure_text).to_contain_text("no face found: drag the box | not compared")
    drag_mouse(image_view, (0.46, 0.55), (0.48, 0.55))
    expect(figure_text).to_contain_text("drag the box to adjust it | d =")
