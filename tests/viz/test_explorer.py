import pytest
from ipywidgets import ToggleButton

from d2lnotes.viz import Explorer, make_slider


def draw_line(axes, divisor):
    """Draw a line."""
    axes.plot([0, 1], [0, 1 / divisor])
    axes.set(xlim=(0, 1), ylim=(0, 1))


@pytest.fixture
def explorer():
    return Explorer(draw_line, divisor=make_slider(1, 0, 2))


def test_draw_error_is_displayed_above_the_last_successful_frame(explorer):
    initial_frame = explorer.view.frame
    explorer.controls["divisor"].value = 0
    assert "ZeroDivisionError" in explorer.error_message.value
    assert explorer.error_message.layout.display is None
    assert explorer.view.frame == initial_frame

    explorer.controls["divisor"].value = 2
    assert explorer.error is None
    assert explorer.error_message.layout.display == "none"
    assert explorer.view.frame != initial_frame


def test_callback_error_is_displayed_with_html_escaped():
    def raise_error(_):
        raise ValueError("<b>")

    button = ToggleButton()
    explorer = Explorer(draw_line, extra_widgets=[button], divisor=make_slider(1, 0, 2))
    explorer.on_change(button, raise_error)
    button.value = True
    assert isinstance(explorer.error, ValueError)
    assert "&lt;b&gt;" in explorer.error_message.value
    assert "ValueError" not in explorer.error_message.value


def test_error_in_first_frame_is_raised():
    with pytest.raises(ZeroDivisionError):
        Explorer(draw_line, divisor=make_slider(0, 0, 2))


def test_mime_bundle_has_static_image_and_widget(explorer):
    mime_bundle = explorer._repr_mimebundle_()
    assert mime_bundle["image/png"].startswith(b"\x89PNG")
    assert "application/vnd.jupyter.widget-view+json" in mime_bundle


def test_on_drag_must_start_within_its_axes_and_is_clamped_to_them(explorer):
    drag_points = []
    explorer.on_drag(explorer.axes, lambda x, y: drag_points.append((x, y)))
    axes_bounds = explorer.axes.get_position()
    view_x = axes_bounds.x0 + axes_bounds.width / 4
    view_y = 1 - axes_bounds.y1 + axes_bounds.height / 4
    explorer.view.pointer = [view_x, view_y, 1, view_x, view_y]
    explorer.view.pointer = [1.5, view_y, 1, view_x, view_y]  # beyond the right edge
    explorer.view.pointer = [view_x, view_y, 2, 0, 0]  # pressed outside the axes
    assert drag_points == [pytest.approx((0.25, 0.75)), pytest.approx((1, 0.75))]
