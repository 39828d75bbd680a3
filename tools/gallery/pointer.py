"""Pointer positions on an explorer's view, for simulating drags."""

from matplotlib.axes import Axes

from d2lnotes.viz import DraggableBoxes, Explorer


def map_to_view_coordinates(axes: Axes, x: float, y: float) -> list[float]:
    """Convert data coordinates of `axes` to view coordinates, in [0, 1] with y downward."""
    data_to_figure = axes.transData - axes.figure.transFigure
    figure_x, figure_y = data_to_figure.transform((x, y)).tolist()
    return [figure_x, 1 - figure_y]


def find_first_box_center(explorer: Explorer) -> list[float] | None:
    """Return the view coordinates of the center of `explorer`'s first draggable box, or None."""
    for control in explorer.controls.values():
        if isinstance(control, DraggableBoxes):
            x1, y1, x2, y2 = control.value[0]
            return map_to_view_coordinates(control.axes, (x1 + x2) / 2, (y1 + y2) / 2)
    return None
