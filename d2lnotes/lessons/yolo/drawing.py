"""Drawing YOLO's grid over a square image."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from d2lnotes import viz
from d2lnotes.models.detection.yolo import GRID_SIZE
from d2lnotes.viz.style import RED


def draw_grid(axes: Axes, image_size: float, color: str = "white") -> None:
    """Draw the lines that divide a square of `image_size` pixels into S×S cells."""
    line_positions = np.linspace(0, image_size, GRID_SIZE + 1) - 0.5  # pixel 0 spans [-0.5, 0.5]
    start, end = line_positions[0], line_positions[-1]
    vertical_lines = [[(x, start), (x, end)] for x in line_positions]
    horizontal_lines = [[(start, y), (end, y)] for y in line_positions]
    grid_lines = LineCollection(vertical_lines + horizontal_lines, colors=color, linewidths=0.8)
    axes.add_collection(grid_lines, autolim=False)


def highlight_cell(axes: Axes, row: int, column: int, image_size: float, color: str = RED) -> None:
    """Outline the grid cell at (`row`, `column`) of a square of `image_size` pixels."""
    cell_size = image_size / GRID_SIZE
    viz.draw_cell_outline(axes, row * cell_size, column * cell_size, cell_size, cell_size, color)


def plot_box(axes: Axes, box: list[float], color: str, linestyle: str = "-", **style: Any) -> None:
    """Plot the outline of an (x1, y1, x2, y2) `box` as one line, with matplotlib's `style`."""
    x1, y1, x2, y2 = box
    axes.plot([x1, x2, x2, x1, x1], [y1, y1, y2, y2, y1], linestyle, color=color, **style)
