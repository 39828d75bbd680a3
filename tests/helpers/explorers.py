"""Pointer input for explorers, without a browser."""

from itertools import count

from tools.gallery.pointer import map_to_view_coordinates

PRESS_IDS = count(1)


def drag_pointer(explorer, axes, start, end):
    """Drag on `explorer` from `start` to `end`, both in data coordinates of `axes`."""
    view_start = map_to_view_coordinates(axes, *start)
    view_end = map_to_view_coordinates(axes, *end)
    explorer.view.pointer = [*view_end, next(PRESS_IDS), *view_start]
    assert explorer.error is None
