"""Notebooks and mouse actions for the browser tests. Their fixtures are in integration/."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


@dataclass
class LabServer:
    """A running `d2lnotes lab`, with the `directory` that it serves and its `url` and token."""

    directory: Path
    url: str

    def write_notebook(self, name, cell_sources):
        """Write the code cells `cell_sources` to `name`.ipynb, and return the path."""
        cells = [nbformat.v4.new_code_cell(source) for source in cell_sources]
        kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
        path = self.directory / f"{name}.ipynb"
        nbformat.write(
            nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernelspec}), path
        )
        return path

    def open_notebook(self, page, path):
        """Open the notebook at `path` in a workspace of its own, and wait for an idle kernel."""
        url_parts = urlsplit(self.url)
        relative_path = path.relative_to(self.directory).as_posix()
        url_path = f"/lab/workspaces/{path.stem}/tree/{relative_path}"
        page.goto(url_parts._replace(path=url_path).geturl())
        page.get_by_text("| Idle").wait_for()

    def shut_down_kernels(self, page):
        """Leave JupyterLab in `page`, and end every session of the server."""
        page.goto("about:blank")
        url_parts = urlsplit(self.url)
        sessions_url = url_parts._replace(path="/api/sessions").geturl()
        for session in page.request.get(sessions_url).json():
            session_url = url_parts._replace(path=f"/api/sessions/{session['id']}").geturl()
            page.request.delete(session_url)


def find_cell(page, text):
    """Return the code cell that contains `text`."""
    return page.locator(".jp-CodeCell", has_text=text)


def find_explorer(page, text):
    """Return the code cell that contains `text`, and its explorer's image, scrolled into view."""
    cell = find_cell(page, text)
    image_view = cell.locator(".d2lnotes-view")
    image_view.scroll_into_view_if_needed()
    return cell, image_view


def drag_mouse(element, start, end):
    """Drag from `start` to `end`, given as fractions of the width and height of `element`."""
    element.scroll_into_view_if_needed()
    bounding_box = element.bounding_box()
    mouse = element.page.mouse

    def move_mouse(x, y):
        mouse.move(
            bounding_box["x"] + x * bounding_box["width"],
            bounding_box["y"] + y * bounding_box["height"],
            steps=4,
        )

    move_mouse(*start)
    mouse.down()
    move_mouse(*end)
    mouse.up()
