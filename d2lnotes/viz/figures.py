"""Creating, encoding and clearing matplotlib figures without pyplot."""

from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from d2lnotes.viz.canvas import TextCachingCanvas


class NotebookFigure(Figure):
    """A figure that displays as a cell's result. Pyplot keeps no reference to it."""

    def __init__(self, figsize: tuple[float, float]) -> None:
        super().__init__(figsize, layout="constrained")
        TextCachingCanvas(self)  # a canvas attaches itself to its figure

    def encode(self, image_format: str = "png", **save_options: int) -> bytes:
        """Render the figure as an `image_format` file, passing `save_options` to Pillow."""
        assert isinstance(self.canvas, TextCachingCanvas)
        self.canvas.draw()
        image = Image.fromarray(np.asarray(self.canvas.buffer_rgba())).convert("RGB")
        buffer = BytesIO()
        image.save(buffer, image_format, **save_options)
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.encode()


def subplots(
    nrows: int = 1, ncols: int = 1, figsize: tuple[float, float] = (10, 3.4), **options: Any
) -> tuple[NotebookFigure, Any]:
    """Return a figure of `figsize` inches and its `nrows` by `ncols` axes, like `plt.subplots`."""
    figure = NotebookFigure(figsize)
    return figure, figure.subplots(nrows, ncols, **options)


def subplot_mosaic(
    mosaic: str, figsize: tuple[float, float], **options: Any
) -> tuple[NotebookFigure, list[Axes]]:
    """Return a figure and its axes in alphabetical order. `mosaic="ab;cc"` puts c below a and b."""
    figure = NotebookFigure(figsize)
    axes_by_letter = figure.subplot_mosaic(mosaic, **options)
    return figure, [axes_by_letter[letter] for letter in sorted(axes_by_letter)]


def draw_text(axes: Axes, text: str, x: float = 0.5, y: float = 0.5, **options: Any) -> None:
    """Draw plain `text` centered at (`x`, `y`), in [0, 1] axes coordinates, and hide the axis."""
    text_artist = axes.text(x, y, text, transform=axes.transAxes, ha="center", va="center")
    text_artist.update({"parse_math": False, "linespacing": 1.5, "in_layout": False} | options)
    axes.set_axis_off()


def remove_artists(axes: Axes) -> None:
    """Remove all artists from `axes`. `Axes.clear` is much slower, as it rebuilds the ticks."""
    artist_lists = (
        axes.lines,
        axes.collections,
        axes.images,
        axes.patches,
        axes.texts,
        axes.artists,
    )
    for artist in [artist for artist_list in artist_lists for artist in artist_list]:
        artist.remove()
    legend = axes.get_legend()
    if legend is not None:
        legend.remove()
    axes.containers.clear()
    axes.set_title("")
    axes.set_prop_cycle(None)
    axes.relim()
    axes.autoscale()
