from types import SimpleNamespace

from d2lnotes.training import History
from d2lnotes.viz import LiveCurves, curves


def test_live_curves_update_one_display_and_draw_the_final_step(monkeypatch):
    frames = []
    display_handle = SimpleNamespace(update=frames.append)
    monkeypatch.setattr(curves, "display", lambda image, display_id: display_handle)
    callback = LiveCurves("accuracy")
    history = History(r"$\nope$", num_steps=3)  # invalid math, which must not be parsed
    for loss in (3.0, 2.0, 0.1):
        history.record_step(loss, {"box": loss}, 0.0)
        callback(history)
    history.is_running = False
    callback(history)
    assert frames
    assert list(callback.panels[0].lines[0].get_ydata()) == [3.0, 2.0, 0.1]
