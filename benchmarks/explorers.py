"""Latency from an input event to the new frame in Chromium: `Explorer` against `interact`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import nbformat
from ipywidgets import fixed, interact
from matplotlib.axes import Axes
from playwright.sync_api import Locator

from benchmarks.results import ResultRow, format_duration, make_speedup_row
from d2lnotes.jupyter.chapters import list_chapters
from d2lnotes.viz import DraggableBoxes, Explorer, Sketchpad, use_style
from tools.browser import open_page, run_all_cells, serve_jupyterlab
from tools.gallery import LESSON_NAMES, build_explorer, list_explorer_names
from tools.gallery.pointer import find_first_box_center

NUM_EVENTS = 10  # for each explorer
EVENT_INTERVAL_MS = 250
MAX_LATENCY_SECONDS = 0.1
SETUP_SOURCE = """\
from benchmarks.explorers import display_interact_widget
from d2lnotes.viz import use_style
from tools.gallery import build_explorer
use_style()"""
# Resolves to the time from the next input event until an image has loaded and is about to be
# painted, or to 0 if the event does not change the frame.
START_TIMER_SCRIPT = """(cell, eventTypes) => { cell.latencyMs = new Promise(resolve => {
    const options = { capture: true, once: true };
    let startTime;
    setTimeout(() => resolve(0), 3000);
    for (const eventType of eventTypes)
        cell.addEventListener(eventType, () => startTime ??= performance.now(), options);
    const stopTimer = () => resolve(performance.now() - startTime);
    cell.addEventListener("load", () => requestAnimationFrame(stopTimer), options);
}) }"""


def display_interact_widget(explorer: Explorer) -> None:
    """Display the drawing and controls of `explorer` with `interact`, reusing its axes' layout."""
    is_single_axes = isinstance(explorer.axes, Axes)

    def draw_frame(**control_values: object) -> None:
        figure = plt.figure(figsize=tuple(explorer.figure.get_size_inches()))
        source_axes = [explorer.axes] if is_single_axes else explorer.axes
        panels = [figure.add_axes(axes.get_position(original=True).bounds) for axes in source_axes]
        explorer.draw_fn(panels[0] if is_single_axes else panels, **control_values)
        plt.show()

    explorer.redraw_frame = lambda: None  # type: ignore[method-assign]  # its callbacks stay active
    controls = {
        name: fixed(control.value) if isinstance(control, DraggableBoxes) else control
        for name, control in explorer.controls.items()
    }
    interact(draw_frame, **controls)


def choose_arrow_key(slider_handle: Locator, previous_key: str) -> str:
    """Return `previous_key`, or the opposite arrow key if the slider is at the end of its range."""
    value = float(slider_handle.get_attribute("aria-valuenow") or 0)
    if value == float(slider_handle.get_attribute("aria-valuemin") or 0):
        return "ArrowRight"
    if value == float(slider_handle.get_attribute("aria-valuemax") or 0):
        return "ArrowLeft"
    return previous_key


def measure_control_latency(cell: Locator) -> float:
    """Return the median latency, in seconds, of the sketchpad, slider or buttons in `cell`."""
    sketchpad = cell.locator(".d2lnotes-sketchpad")
    slider_handle = cell.locator(".noUi-handle").first
    cell.locator(".d2lnotes-view").scroll_into_view_if_needed()
    arrow_key = "ArrowLeft"
    latencies = []
    for index in range(NUM_EVENTS):
        cell.page.wait_for_timeout(EVENT_INTERVAL_MS)
        cell.evaluate(START_TIMER_SCRIPT, ["keydown", "pointerdown"])
        if sketchpad.count():
            sketchpad.click(position={"x": 20 + 9 * index, "y": 20 + index**2 * 7 % 180})
        elif slider_handle.count():
            arrow_key = choose_arrow_key(slider_handle, arrow_key)
            slider_handle.press(arrow_key)
        else:
            cell.locator(".widget-toggle-button").nth(index % 4).click()
        latencies.append(cell.evaluate("cell => cell.latencyMs") / 1000)
    return median(filter(None, latencies))


def measure_drag_latency(cell: Locator, press_position: list[float]) -> float:
    """Return the median latency, in seconds, of dragging the box at `press_position` in `cell`."""
    image_view = cell.locator(".d2lnotes-view")
    image_view.scroll_into_view_if_needed()
    bounds = image_view.bounding_box()
    assert bounds is not None
    x = bounds["x"] + press_position[0] * bounds["width"]
    y = bounds["y"] + press_position[1] * bounds["height"]
    mouse = cell.page.mouse
    mouse.move(x, y)
    mouse.down()
    latencies = []
    for index in range(NUM_EVENTS):
        cell.page.wait_for_timeout(EVENT_INTERVAL_MS)
        cell.evaluate(START_TIMER_SCRIPT, ["pointermove"])
        offset = (-1) ** index * (10 + index)  # alternates, so the box is not clamped at an edge
        mouse.move(x + offset, y + offset)
        latencies.append(cell.evaluate("cell => cell.latencyMs") / 1000)
    mouse.up()
    return median(filter(None, latencies))


def requires_pointer(explorer: Explorer) -> bool:
    """Return whether `explorer` is timed on a sketchpad or a box, which `interact` lacks."""
    controls = explorer.controls.values()
    has_sketchpad = any(isinstance(control, Sketchpad) for control in controls)
    has_boxes = any(isinstance(control, DraggableBoxes) for control in controls)
    has_slider = any(hasattr(control, "step") for control in controls)
    return has_sketchpad or (has_boxes and not has_slider)


def measure_cell_latencies(
    press_position_by_source: dict[str, list[float] | None],
) -> dict[str, float]:
    """Return the latency of each cell, whose source is a key of `press_position_by_source`.

    A cell with a press position is timed on a drag, and any other on its controls.
    """
    chapter_path = list_chapters()[0]  # `lab` opens the notebook of this name
    notebook = nbformat.read(chapter_path, as_version=4)
    sources = [SETUP_SOURCE, *press_position_by_source]
    notebook.cells = [nbformat.v4.new_code_cell(source) for source in sources]
    latency_by_source = {}
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        nbformat.write(notebook, directory / chapter_path.name)
        with serve_jupyterlab(directory) as url, open_page(url) as page:
            run_all_cells(page)
            for index, (source, press_position) in enumerate(
                press_position_by_source.items(), start=1
            ):
                cell = page.locator(".jp-CodeCell").nth(index)
                if press_position is None:
                    latency_by_source[source] = measure_control_latency(cell)
                else:
                    latency_by_source[source] = measure_drag_latency(cell, press_position)
    return latency_by_source


def measure_topic_latencies(topic: str) -> Iterator[tuple[str, float, float | None]]:
    """Yield the name, latency and `interact` latency (if any) of each explorer of `topic`."""
    source_by_name = {name: f"build_explorer({name!r})" for name in list_explorer_names([topic])}
    press_position_by_source: dict[str, list[float] | None] = {}
    for name, source in source_by_name.items():
        explorer = build_explorer(name)
        if requires_pointer(explorer):
            press_position_by_source[source] = find_first_box_center(explorer)
        else:
            press_position_by_source[source] = None
            press_position_by_source[f"display_interact_widget({source})"] = None
    latency_by_source = measure_cell_latencies(press_position_by_source)
    for name, source in source_by_name.items():
        yield (
            name,
            latency_by_source[source],
            latency_by_source.get(f"display_interact_widget({source})"),
        )


def run_benchmark() -> Iterator[ResultRow]:
    """Yield the median speedup over `interact`, and the latency of the slowest explorer."""
    use_style()
    latency_by_name, peer_latency_by_name = {}, {}
    for topic in LESSON_NAMES:
        for name, latency, peer_latency in measure_topic_latencies(topic):
            print(f"{name}: {format_duration(latency)}", file=sys.stderr)
            latency_by_name[name] = latency
            if peer_latency is not None:
                peer_latency_by_name[name] = peer_latency

    workload = (
        f"Key press to new frame, median of {len(peer_latency_by_name)} explorers, "
        "against `interact`"
    )
    median_latency = median(latency_by_name[name] for name in peer_latency_by_name)
    row = make_speedup_row(
        workload, median_latency, median(peer_latency_by_name.values()), target_speedup=2
    )
    speedups = [peer_latency_by_name[name] / latency_by_name[name] for name in peer_latency_by_name]
    yield row._replace(result=f"{row.result} (each {min(speedups):.1f}× to {max(speedups):.1f}×)")

    slowest_name = max(latency_by_name, key=latency_by_name.__getitem__)
    max_latency = latency_by_name[slowest_name]
    yield ResultRow(
        workload=f"The slowest explorer, `{slowest_name}`",
        result=format_duration(max_latency),
        peer_result="",
        target=format_duration(MAX_LATENCY_SECONDS),
        meets_target=max_latency <= MAX_LATENCY_SECONDS,
    )
