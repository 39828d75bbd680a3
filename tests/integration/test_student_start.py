"""Navigating from the contents page to a clean chapter and its exercises, in Chromium."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from d2lnotes.jupyter.chapters import copy_chapters, list_chapters
from d2lnotes.jupyter.contents import copy_contents_page

pytestmark = pytest.mark.slow

ANSWER_SOURCES = [
    """\
import numpy as np
from d2lnotes.exercises.cnn_layers import CONV1D
def conv1d(signal, kernel, stride):
    return np.correlate(signal, kernel)[::stride]
CONV1D.check(conv1d)""",
    "CONV1D.check(lambda *args: conv1d(*args)[None])",
    "CONV1D.check(lambda signal, kernel, stride: conv1d(signal, kernel.flip(0), stride))",
    """\
def loop_forever(*args):
    print("Entered the loop.", flush=True)
    while True:
        pass
CONV1D.check(loop_forever)""",
    "CONV1D.check(lambda *args: conv1d(*args).tolist())",
]


def get_url(lab_server, url_path):
    return urlsplit(lab_server.url)._replace(path=url_path).geturl()


def list_kernel_ids(lab_server, page):
    return [kernel["id"] for kernel in page.request.get(get_url(lab_server, "/api/kernels")).json()]


def assert_thumbnails_are_loaded_and_fit(page, contents_page):
    expect(contents_page.locator("img")).to_have_count(len(list_chapters()))
    contents_page.evaluate("e => Promise.all([...e.querySelectorAll('img')].map(i => i.decode()))")
    for width in (700, 1366):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(
            "e => e.getBoundingClientRect().right <= innerWidth && e.scrollWidth <= e.clientWidth",
            arg=contents_page.element_handle(),
        )


@pytest.mark.parametrize(
    ("language", "contents_label", "first_title", "second_title"),
    [
        ("en", "Contents", "10. Fully convolutional networks", "11. Style transfer"),
        ("zh", "目录", "10. 全卷积网络", "11. 风格迁移"),
    ],
)
def test_contents_start_no_kernel_and_links_lead_through_clean_chapters(
    lab_server, lab_page, language, contents_label, first_title, second_title
):
    page = lab_page
    copy_chapters(lab_server.directory, language)
    contents_path = copy_contents_page(lab_server.directory, language)
    relative_path = contents_path.relative_to(lab_server.directory).as_posix()
    previous_kernel_ids = list_kernel_ids(lab_server, page)
    page.goto(get_url(lab_server, f"/lab/workspaces/contents-{language}/tree/{relative_path}"))
    contents_page = page.locator(".jp-MarkdownViewer:visible .jp-RenderedMarkdown")
    expect(contents_page.locator("h1")).to_contain_text(contents_label)
    assert_thumbnails_are_loaded_and_fit(page, contents_page)
    assert list_kernel_ids(lab_server, page) == previous_kernel_ids

    notebook = page.locator(".jp-Notebook:visible")
    contents_page.get_by_role("img", name=first_title).click()
    expect(notebook.locator("h1")).to_contain_text(first_title)
    expect(notebook.locator(".jp-MarkdownCell img").first).not_to_have_js_property(
        "naturalWidth", 0
    )
    expect(notebook.locator(".jp-OutputArea-child")).to_have_count(0)
    notebook.get_by_role("link", name=second_title).click()
    expect(notebook.locator("h1")).to_contain_text(second_title)
    notebook.get_by_role("link", name=contents_label, exact=True).click()
    expect(contents_page.locator("h1")).to_contain_text(contents_label)


def test_check_accepts_arrays_limits_hints_and_handles_an_interrupt(lab_server, lab_page):
    page = lab_page
    lab_server.open_notebook(page, lab_server.write_notebook("answers", ANSWER_SOURCES))
    notebook = page.locator(".jp-NotebookPanel:visible")
    outputs = notebook.locator(".jp-OutputArea")
    notebook.locator(".jp-InputPrompt").first.click()
    for _ in ANSWER_SOURCES:
        page.keyboard.press("Shift+Enter")
    expect(outputs.nth(3)).to_contain_text("Entered the loop.")
    notebook.locator("[data-command='notebook:interrupt-kernel']").click()

    expect(outputs.nth(4)).to_contain_text("conv1d: passed")
    expect(outputs.nth(0)).to_contain_text("conv1d: passed")
    expect(outputs.nth(0)).to_contain_text("expected type is a tensor, not a NumPy array")
    expect(outputs.nth(1)).to_contain_text("The shape is wrong: expected (3,), got (1, 3).")
    expect(outputs.nth(2).get_by_text("Do not flip the kernel")).to_be_visible()
    expect(outputs.nth(3)).to_contain_text("It was interrupted")
    expect(outputs.get_by_text("Hint", exact=True)).to_have_count(1)
