"""Boxes that the pointer moves and resizes. They are in the data coordinates of one axes."""

import math
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from ipywidgets import Box, Layout
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from traitlets import List

from d2lnotes.viz.explorer import Explorer, PointerCallback
from d2lnotes.viz.style import TEXT_COLOR

HANDLE_RADIUS = 14  # figure pixels; a press within this distance of a corner selects it
CORE_FRACTION = 0.7  # of a box's width and height; a press in this core never resizes it
SIMILAR_AREA_RATIO = 1.5
MIN_SIZE_FRACTION = 0.03  # of `limits`; a smaller box would be hard to select

type Corner = tuple[int, int]  # the indices of its x and y in [x1, y1, x2, y2]
type Point = Sequence[float]  # x and y


class Handle(NamedTuple):
    """The marker on one corner of a box, at `position` in figure pixels."""

    box_index: int
    corner: Corner
    position: Point


class DraggableBoxes(Box):
    """An invisible control whose `value` is a list of [x1, y1, x2, y2] boxes."""

    value: List[list[float]] = List()
    axes: Axes  # set by `enable_box_dragging`, as is `limits`
    limits: Sequence[float]

    def __init__(self, initial_boxes: Iterable[Iterable[float]]) -> None:
        super().__init__(layout=Layout(display="none"))
        self.value = [[float(coordinate) for coordinate in box] for box in initial_boxes]


def enable_box_dragging(
    explorer: Explorer, axes: Axes, boxes: DraggableBoxes, limits: Sequence[float], step: float = 1
) -> None:
    """Let the pointer move `boxes` on `axes` by their interior, and resize them by a corner.

    Args:
        boxes: in drawing order, so that the last one is on top.
        limits: (width, height). Boxes stay between (0, 0) and that point.
        step: coordinates change by its multiples, so that rounding cannot alter a moved box's size.
    """

    def start_drag(start_x: float, start_y: float) -> PointerCallback | None:
        corner_points = np.reshape(boxes.value, (-1, 2))
        pixel_boxes = axes.transData.transform(corner_points).reshape(-1, 4).tolist()
        press = axes.transData.transform((start_x, start_y)).tolist()
        selected_handle = _find_handle_at(pixel_boxes, press)
        box_index, corner = selected_handle or (_find_box_at(pixel_boxes, press), None)
        if box_index is None:
            return None
        start_box = boxes.value[box_index]

        def update_box(x: float, y: float) -> None:
            offset = [step * round(distance / step) for distance in (x - start_x, y - start_y)]
            new_boxes = list(boxes.value)  # traitlets notifies on assignment, not on mutation
            if corner is None:
                new_boxes[box_index] = _translate_box(start_box, offset, limits)
            else:
                new_boxes[box_index] = _resize_box(start_box, corner, offset, limits, step)
            boxes.value = new_boxes

        return update_box

    boxes.axes = axes
    boxes.limits = limits
    explorer.on_drag_start(axes, start_drag)


def draw_handles(axes: Axes, box: Iterable[float], color: str) -> None:
    """Outline the (x1, y1, x2, y2) `box` in `color`, with a handle on each corner."""
    x1, y1, x2, y2 = map(float, box)
    outline = Line2D([x1, x2, x2, x1, x1], [y1, y1, y2, y2, y1], color=color, linewidth=3)
    outline.set(linestyle="-", marker="s", markersize=8, markeredgecolor=TEXT_COLOR)
    outline.set(zorder=4.5, clip_on=False, in_layout=False)
    axes.add_artist(outline)


def _find_handle_at(pixel_boxes: list[list[float]], press: Point) -> tuple[int, Corner] | None:
    """Return the box index and the corner of the handle that `press` selects, or None.

    The nearest handle in range is selected, unless a later box draws a handle over it.
    """
    handles = [
        Handle(box_index, (x_index, y_index), (box[x_index], box[y_index]))
        for box_index, box in enumerate(pixel_boxes)
        for x_index, y_index in product((0, 2), (1, 3))
    ]
    handles_in_range = [
        handle
        for handle in handles
        if math.dist(handle.position, press) <= HANDLE_RADIUS
        and not _contains_point(pixel_boxes[handle.box_index], press, CORE_FRACTION)
    ]
    if not handles_in_range:
        return None
    nearest = min(handles_in_range, key=lambda handle: math.dist(handle.position, press))
    overlapping_handles = [
        handle for handle in handles if math.dist(handle.position, nearest.position) < HANDLE_RADIUS
    ]
    top_handle = min(
        overlapping_handles,
        key=lambda handle: (-handle.box_index, math.dist(handle.position, press)),
    )
    if _contains_point(pixel_boxes[top_handle.box_index], press, CORE_FRACTION):
        return None
    return top_handle.box_index, top_handle.corner


def _find_box_at(boxes: list[list[float]], press: Point) -> int | None:
    """Return the index of the smallest of `boxes` that contains `press`, or None.

    Among boxes of a similar area, the one drawn last is selected.
    """
    area_by_index = {
        index: abs((x2 - x1) * (y2 - y1))
        for index, (x1, y1, x2, y2) in enumerate(boxes)
        if _contains_point(boxes[index], press)
    }
    if not area_by_index:
        return None
    max_area = SIMILAR_AREA_RATIO * min(area_by_index.values())
    return max(index for index, area in area_by_index.items() if area <= max_area)


def _contains_point(box: list[float], point: Point, scale: float = 1) -> bool:
    """Return whether `box`, scaled by `scale` about its center, contains `point`."""
    x1, y1, x2, y2 = box
    x, y = point
    is_within_width = abs(x - (x1 + x2) / 2) <= scale * abs(x2 - x1) / 2
    is_within_height = abs(y - (y1 + y2) / 2) <= scale * abs(y2 - y1) / 2
    return is_within_width and is_within_height


def _translate_box(
    box: list[float], offset: Sequence[float], limits: Sequence[float]
) -> list[float]:
    """Return `box` translated by the (dx, dy) `offset`, within (width, height) `limits`."""
    x1, y1, x2, y2 = box
    dx = min(max(offset[0], -x1), limits[0] - x2)
    dy = min(max(offset[1], -y1), limits[1] - y2)
    return [x1 + dx, y1 + dy, x2 + dx, y2 + dy]


def _resize_box(
    box: list[float], corner: Corner, offset: Sequence[float], limits: Sequence[float], step: float
) -> list[float]:
    """Return `box` with `corner` moved by `offset`, clamped to `limits` and the minimum size."""
    resized_box = list(box)
    for coordinate_index, shift, limit in zip(corner, offset, limits, strict=True):
        min_size = step * math.ceil(MIN_SIZE_FRACTION * limit / step)
        if coordinate_index < 2:  # x1 or y1
            resized_box[coordinate_index] = max(
                min(box[coordinate_index] + shift, box[coordinate_index + 2] - min_size), 0.0
            )
        else:
            resized_box[coordinate_index] = min(
                max(box[coordinate_index] + shift, box[coordinate_index - 2] + min_size), limit
            )
    return resized_box
