import pytest

from d2lnotes.viz import DraggableBoxes, Explorer, draw_handles, enable_box_dragging
from tools.gallery.pointer import map_to_view_coordinates


def draw_all_handles(axes, boxes):
    axes.set(xlim=(0, 200), ylim=(100, 0))
    for box in boxes:
        draw_handles(axes, box, "red")


def make_box_explorer(*initial_boxes):
    boxes = DraggableBoxes(initial_boxes)
    explorer = Explorer(draw_all_handles, boxes=boxes)
    enable_box_dragging(explorer, explorer.axes, boxes, limits=(200, 100))
    return explorer


def simulate_drag(explorer, start, end, press_id=1):
    """Simulate a drag from `start` to `end` on `explorer`, and return the updated boxes.

    Only the final event is sent, as when the kernel is busy.
    """
    view_start = map_to_view_coordinates(explorer.axes, *start)
    view_end = map_to_view_coordinates(explorer.axes, *end)
    explorer.view.pointer = [*view_end, press_id, *view_start]
    assert explorer.error is None
    boxes = explorer.controls["boxes"].value
    return [[round(coordinate, 6) for coordinate in box] for box in boxes]


@pytest.mark.parametrize(
    ("start", "end", "expected_box"),
    [
        pytest.param((50, 40), (60, 35), [30, 15, 110, 55], id="move"),
        pytest.param((50, 40), (900, -900), [120, 0, 200, 40], id="move_past_limits"),
        pytest.param((101, 61), (121, 71), [20, 20, 120, 70], id="resize_keeps_press_offset"),
        pytest.param((20, 60), (-50, 500), [0, 20, 100, 100], id="resize_past_limits"),
        pytest.param((20, 20), (190, 90), [94, 57, 100, 60], id="top_left_to_min_size"),
        pytest.param((100, 60), (0, 0), [20, 20, 26, 23], id="bottom_right_to_min_size"),
        pytest.param((150, 80), (50, 40), [20, 20, 100, 60], id="press_outside_box"),
    ],
)
def test_drag_updates_box(start, end, expected_box):
    explorer = make_box_explorer([20, 20, 100, 60])
    assert simulate_drag(explorer, start, end) == [expected_box]


def test_drag_keeps_its_box_and_next_press_selects_the_smallest():
    explorer = make_box_explorer([0, 0, 150, 90], [40, 30, 80, 60])
    simulate_drag(explorer, (20, 45), (900, 45))
    assert simulate_drag(explorer, (20, 45), (30, 45)) == [[10, 0, 160, 90], [40, 30, 80, 60]]
    boxes = simulate_drag(explorer, (60, 45), (70, 45), press_id=2)
    assert boxes == [[10, 0, 160, 90], [50, 30, 90, 60]]


def test_box_of_minimum_size_can_be_moved():
    explorer = make_box_explorer([20, 20, 26, 23])
    assert simulate_drag(explorer, (23, 21.5), (33, 21.5)) == [[30, 20, 36, 23]]


@pytest.mark.parametrize("press", [(100, 60), (101, 61), (102, 63)])
def test_top_handle_is_selected_over_a_nearer_hidden_handle(press):
    explorer = make_box_explorer([20, 20, 101, 61], [20, 20, 100, 60])
    boxes = simulate_drag(explorer, press, (press[0] + 30, press[1]))
    assert boxes == [[20, 20, 101, 61], [20, 20, 130, 60]]


def test_top_box_is_moved_rather_than_a_slightly_smaller_hidden_box():
    explorer = make_box_explorer([21, 21, 99, 59], [20, 20, 100, 60])
    assert simulate_drag(explorer, (60, 40), (70, 40)) == [[21, 21, 99, 59], [30, 20, 110, 60]]


def test_press_off_center_moves_a_small_box():
    explorer = make_box_explorer([20, 20, 26, 26])
    assert simulate_drag(explorer, (24.9, 24.9), (34.9, 24.9)) == [[30, 20, 36, 26]]


def test_coordinates_stay_integers_so_that_rounding_keeps_the_area():
    explorer = make_box_explorer([20, 20, 100, 60])
    simulate_drag(explorer, (100, 60), (110.4, 70.4))
    assert simulate_drag(explorer, (50, 40), (55.3, 45.3), press_id=2) == [[25, 25, 115, 75]]
