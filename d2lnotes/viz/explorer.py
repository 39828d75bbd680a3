"""An interactive figure that is redrawn whenever one of its controls changes."""

import html
import inspect
from base64 import b64encode
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from IPython.display import display
from ipywidgets import HTML, DOMWidget, Layout, VBox
from matplotlib.axes import Axes

from d2lnotes.viz.figures import NotebookFigure, remove_artists, subplots
from d2lnotes.viz.layout import arrange_widgets
from d2lnotes.viz.still import make_still_bundle
from d2lnotes.viz.widgets import ImageView

FAST_ENCODER_OPTIONS = {"png": {"compress_level": 1}, "jpeg": {"quality": 90, "subsampling": 0}}
ERROR_STYLE = "margin: 0; padding: 6px; white-space: pre-wrap; color: #222; background: #FBD9C4"

type PointerCallback = Callable[[float, float], None]  # takes x and y in data coordinates


class Explorer(VBox):
    """A widget that calls `draw_fn(axes, **values)` on one figure whenever a control changes.

    The first frame fixes the layout, and is the static image that readers without a kernel see.
    An error in it is raised; a later error is displayed above the last successful frame.
    Raise `ValueError` for invalid input: its message is displayed without the type.

    Args:
        figure_and_axes: the result of `subplots`; a single axes by default.
        extra_widgets: shown after the controls. `draw_fn` does not receive their values.
        num_columns: the maximum number of controls per row, above the figure;
            0 stacks them on its left.
        controls: widgets with a `value`, keyed by the parameter names of `draw_fn`.
    """

    def __init__(
        self,
        draw_fn: Callable[..., None],
        figure_and_axes: tuple[NotebookFigure, Any] | None = None,
        extra_widgets: Sequence[DOMWidget] = (),
        num_columns: int = 3,
        **controls: DOMWidget,
    ) -> None:
        self.draw_fn = draw_fn
        self.controls = controls
        self.extra_widgets = extra_widgets
        self.figure, self.axes = figure_and_axes or subplots(figsize=(7, 4))
        self.error: Exception | None = None
        self.error_message = HTML(layout=Layout(display="none"))
        self.view = ImageView(alt=_get_alt_text(draw_fn), layout=Layout(min_width="0"))
        self._is_updating = False
        self._callbacks: dict[DOMWidget, Callable[[Any], None]] = {}
        self.redraw_frame()
        self.figure.set_layout_engine("none")  # layout takes longer than drawing
        for name, control in controls.items():
            if getattr(control, "description", None) == "":
                control.description = name.replace("_", " ")
        widgets = [*controls.values(), *extra_widgets]
        for widget in widgets:
            widget.observe(self._handle_value_change, "value")
        super().__init__([self.error_message, arrange_widgets(widgets, num_columns, self.view)])
        self._unique_class = f"d2lnotes-{self.model_id}"
        self.add_class("d2lnotes-explorer").add_class(self._unique_class)

    def redraw_frame(self) -> None:
        """Call `draw_fn` with the values of `controls`, and send the frame to the browser."""
        for axes in self.figure.axes:
            remove_artists(axes)
        self.draw_fn(self.axes, **{name: control.value for name, control in self.controls.items()})
        image_format = "jpeg" if any(axes.images for axes in self.figure.axes) else "png"
        image_bytes = self.figure.encode(image_format, **FAST_ENCODER_OPTIONS[image_format])
        self.view.frame = (
            f"data:image/{image_format};base64,{b64encode(image_bytes).decode('ascii')}"
        )

    def on_change(self, widget: DOMWidget, callback: Callable[[Any], None]) -> None:
        """Call `callback(value)` when `widget` changes. The callback may set other controls."""
        self._callbacks[widget] = callback

    def on_drag(self, axes: Axes, callback: PointerCallback) -> None:
        """Call `callback(x, y)` for each click or drag that starts within `axes`.

        `x` and `y` are data coordinates, clamped to the limits of `axes`.
        """

        def clamp_to_limits(x: float, y: float) -> tuple[float, float]:
            (x_min, x_max), (y_min, y_max) = axes.get_xbound(), axes.get_ybound()
            return float(min(max(x, x_min), x_max)), float(min(max(y, y_min), y_max))

        def start_drag(start_x: float, start_y: float) -> PointerCallback | None:
            if clamp_to_limits(start_x, start_y) != (start_x, start_y):
                return None
            return lambda x, y: callback(*clamp_to_limits(x, y))

        self.on_drag_start(axes, start_drag)

    def on_drag_start(
        self, axes: Axes, drag_start_callback: Callable[[float, float], PointerCallback | None]
    ) -> None:
        """Call `drag_start_callback(x, y)` once per press, and its result on each pointer move.

        Both receive data coordinates of `axes`, even outside it. A result of None ignores the drag.
        """
        current_press_id = None
        move_callback = None

        def handle_pointer(change: dict[str, Any]) -> None:
            nonlocal current_press_id, move_callback
            view_x, view_y, press_id, press_x, press_y = change["new"]
            if press_id != current_press_id:
                move_callback = drag_start_callback(
                    *self._map_to_data_coordinates(axes, press_x, press_y)
                )
                current_press_id = press_id
            if move_callback is not None:
                x, y = self._map_to_data_coordinates(axes, view_x, view_y)
                self._run_action_and_redraw(partial(move_callback, x, y))

        self.view.draggable = True
        self.view.observe(handle_pointer, "pointer")

    def _map_to_data_coordinates(self, axes: Axes, view_x: float, view_y: float) -> list[float]:
        """Convert `view_x` and `view_y` (in [0, 1], y down) to data coordinates of `axes`."""
        display_point = self.figure.transFigure.transform((view_x, 1 - view_y))
        return axes.transData.inverted().transform(display_point).tolist()

    def _handle_value_change(self, change: dict[str, Any]) -> None:
        """Run the callback of `change["owner"]` and redraw. Skip extra widgets with none."""
        widget = change["owner"]
        if widget in self._callbacks:
            self._run_action_and_redraw(partial(self._callbacks[widget], change["new"]))
        elif widget in self.controls.values():
            self._run_action_and_redraw(lambda: None)

    def _run_action_and_redraw(self, action: Callable[[], None]) -> None:
        """Run `action` and redraw. Display any exception, which Jupyter would only log."""
        if self._is_updating:  # a callback has set a control, and the outer call will redraw
            action()
            return
        self._is_updating = True
        self.error = None
        try:
            action()
            self.redraw_frame()
        except Exception as error:
            self.error = error
            escaped_message = html.escape(_describe_error(error))
            self.error_message.value = (
                f'<pre role="alert" style="{ERROR_STYLE}">{escaped_message}</pre>'
            )
        finally:
            self._is_updating = False
            self.error_message.layout.display = "none" if self.error is None else None

    def _ipython_display_(self) -> None:
        display(self._repr_mimebundle_(), raw=True)
        display(make_still_bundle(self.view.frame, self.view.alt, self._unique_class), raw=True)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        static_output_by_mime_type = {
            "image/png": self.figure.encode(),
            "text/plain": f"Explorer({', '.join(self.controls)})",
        }
        return super()._repr_mimebundle_(**options) | static_output_by_mime_type


def _describe_error(error: Exception) -> str:
    """Return the message of `error`, preceded by its type unless it reports invalid input."""
    return str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"


def _get_alt_text(draw_fn: Callable[..., None]) -> str:
    """Return the first docstring line of `draw_fn`, which may be a `functools.partial`."""
    docstring = inspect.getdoc(getattr(draw_fn, "func", draw_fn)) or "An interactive figure"
    return docstring.splitlines()[0]
