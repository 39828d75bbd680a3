"""The latency from Run All to a chapter's first figure, in Chromium."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import nbformat

from benchmarks.results import ResultRow, format_duration
from d2lnotes.jupyter.chapters import list_chapters
from tools.browser import open_page, serve_jupyterlab, start_run_all

TARGET_SECONDS = 5


def measure_first_figure_latency(path: Path) -> float:
    """Return the latency in seconds for the chapter at `path`, with no outputs, in a new kernel."""
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = []
    with TemporaryDirectory() as directory:
        nbformat.write(notebook, Path(directory) / list_chapters()[0].name)  # which `lab` opens
        with serve_jupyterlab(Path(directory)) as url, open_page(url) as page:
            page.wait_for_timeout(3000)  # the page is still typesetting
            start_run_all(page)
            start_time = perf_counter()
            page.wait_for_function("document.querySelector('.jp-OutputArea img')", polling=50)
            return perf_counter() - start_time


def run_benchmark() -> Iterator[ResultRow]:
    """Yield rows for the median and the maximum latency over the chapters."""
    latency_by_chapter = {path.stem: measure_first_figure_latency(path) for path in list_chapters()}
    print(latency_by_chapter, file=sys.stderr)
    slowest_chapter = max(latency_by_chapter, key=latency_by_chapter.__getitem__)
    seconds_by_label = {
        "median": median(latency_by_chapter.values()),
        f"`{slowest_chapter}`": latency_by_chapter[slowest_chapter],
    }
    for label, seconds in seconds_by_label.items():
        yield ResultRow(
            f"Run All to the first figure, {label}",
            format_duration(seconds),
            "",
            f"{TARGET_SECONDS} s",
            seconds <= TARGET_SECONDS,
        )
