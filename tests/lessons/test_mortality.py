"""The explorers of chapter 03."""

import torch

from d2lnotes.datasets.mortality.simulation import simulate_countries
from d2lnotes.datasets.mortality.windows import make_windows
from d2lnotes.lessons import mortality as lesson
from tests.helpers.explorers import drag_pointer
from tests.helpers.mortality import make_stationary_country


def test_window_explorer_stays_in_bounds_for_short_series_with_markup_in_name():
    country_name = r"$\nope$"
    country_by_name = {
        country_name: make_stationary_country(1990, 2000, name=country_name)
    } | simulate_countries(1)
    windows = make_windows(country_by_name.values())
    explorer = lesson.explore_windows(country_by_name, windows, torch.rand(len(windows)))
    explorer.controls["country"].value = country_name
    explorer.controls["year"].value = 1951
    assert explorer.error is None and explorer.axes[0].patches[0].get_y() == 1990.5
    assert explorer.axes[4].texts[0].get_text().startswith("years 1991 to 2000, ages ")


def test_threshold_follows_the_pointer_among_the_highest_scores():
    scores = torch.cat([torch.linspace(0, 0.3, 996), torch.tensor([0.4, 0.5, 0.6, 0.7])])
    explorer = lesson.explore_threshold(scores > 0.35, scores)
    score_axes = explorer.axes[0]
    drag_pointer(explorer, score_axes, (0.2, 0.5), (0.45, 0.5))
    assert score_axes.get_title() == "true positives: 3 of 4; false positives: 0 of 996"
    assert [[0.5, 0.5]] in [line.get_xydata().tolist() for line in score_axes.lines]  # the handle


def test_event_of_magnitude_zero_is_marked_and_its_score_change_is_stated():
    explorer = lesson.explore_events(lambda logits: logits.mean(dim=(1, 2, 3)))
    explorer.controls["magnitude"].value = 0
    drag_pointer(explorer, explorer.axes[1], (61, 1971), (40, 1990))
    for axes in explorer.axes:
        assert axes.lines[0].get_xydata().tolist() == [[40, 1990]]
    assert explorer.axes[2].get_title() == "change in score: up to +0.0"
