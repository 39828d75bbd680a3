"""Exercise every control of every explorer, which nbval does not do.

Run one topic with, for example, `pytest tests/lessons/test_explorers.py -k yolo`.
"""

import random
from contextlib import suppress
from importlib import import_module

import pytest
from ipywidgets import Checkbox, Play, Text

from d2lnotes.viz import DraggableBoxes, ImageUpload, Sketchpad
from d2lnotes.viz.draggable_boxes import MIN_SIZE_FRACTION
from tests.helpers.uploads import make_sample_upload
from tools.gallery import LESSON_NAMES, build_explorer, list_explorer_names, load_explorer_arguments
from tools.gallery.pointer import find_first_box_center

EDGE_CASE_STROKES = [
    [],
    [[[0.5, 0.5]]],
    [[[0, 0], [1, 1]], [[1, 0], [0, 1]]],
    [[[0, 0.5], [1, 0.5]]],
]


def list_importable_explorer_names():
    explorer_names = []
    for topic in LESSON_NAMES:
        # A topic that cannot be imported fails test_gallery_lists_every_explorer, and no other.
        with suppress(Exception):
            explorer_names += list_explorer_names([topic])
    return explorer_names


EXPLORER_NAMES = list_importable_explorer_names()


def list_edge_case_boxes(control):
    width, height = control.limits
    normalized_intervals = [(0, MIN_SIZE_FRACTION), (0, 1), (1 - MIN_SIZE_FRACTION, 1)]
    top_left_box, full_box, bottom_right_box = [
        [start * width, start * height, end * width, end * height]
        for start, end in normalized_intervals
    ]
    num_boxes = len(control.value)
    alternating_boxes = ([bottom_right_box, top_left_box] * num_boxes)[:num_boxes]
    return [
        [top_left_box] * num_boxes,
        [full_box] * num_boxes,
        [bottom_right_box] * num_boxes,
        alternating_boxes,
    ]


def list_edge_case_values(control):
    if isinstance(control, Text):
        return ["", r"$\nope$ <b> 猫", "word " * 100]
    if isinstance(control, Sketchpad):
        return EDGE_CASE_STROKES
    if isinstance(control, DraggableBoxes):
        return list_edge_case_boxes(control)
    if isinstance(control, Checkbox):
        return [False, True]
    if isinstance(control, ImageUpload):
        return [make_sample_upload("rocket")]
    if hasattr(control, "options"):
        return [option[1] if isinstance(option, tuple) else option for option in control.options]
    return [control.min, control.min + control.step, control.max]


def simulate_random_drag(explorer, rng, press_id):
    # A random press would seldom select a small box, so every second one is on a box's center.
    box_center = find_first_box_center(explorer) if press_id % 2 else None
    press_position = box_center or [rng.random(), rng.random()]
    explorer.view.pointer = [rng.random(), rng.random(), press_id, *press_position]
    assert explorer.error is None


@pytest.mark.parametrize("topic", LESSON_NAMES)
def test_gallery_lists_every_explorer(topic):
    lesson_module = import_module(f"d2lnotes.lessons.{topic}")
    expected = {value for name, value in vars(lesson_module).items() if name.startswith("explore_")}
    assert set(load_explorer_arguments(topic)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPLORER_NAMES)
@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
def test_each_control_changes_frame_and_reset_restores_it(name):
    explorer = build_explorer(name)
    widgets = [*explorer.controls.values(), *explorer.extra_widgets]
    initial_value_by_widget = {widget: widget.value for widget in widgets}
    explorer.redraw_frame()
    initial_frame = explorer.view.frame
    for control in [widget for widget in widgets if not isinstance(widget, Play)]:
        distinct_frames = {initial_frame}
        for value in list_edge_case_values(control):
            control.value = value
            assert explorer.error is None, (control, value)
            distinct_frames.add(explorer.view.frame)
        assert len(distinct_frames) > 1, control
        if isinstance(control, ImageUpload):
            break  # an upload cannot be undone
        for widget, value in initial_value_by_widget.items():
            widget.value = value
        assert explorer.view.frame == initial_frame, control


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPLORER_NAMES)
def test_combined_edge_cases_and_drags_raise_no_error(name):
    explorer = build_explorer(name)
    rng = random.Random(0)
    for _ in range(30):
        control = rng.choice(list(explorer.controls.values()))
        control.value = rng.choice(list_edge_case_values(control))
        assert explorer.error is None
    if not explorer.view.draggable:
        return
    for press_id in range(10):
        simulate_random_drag(explorer, rng, press_id)

    explorer = build_explorer(name)  # at edge-case values, a drag may have no visible effect
    distinct_frames = set()
    for press_id in range(40):
        simulate_random_drag(explorer, rng, press_id)
        distinct_frames.add(explorer.view.frame)
    assert len(distinct_frames) > 1
