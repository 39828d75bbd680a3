"""Sample arguments for the explorers of chapter 03."""

import torch
from torch import Tensor

from d2lnotes.datasets.mortality.countries import Country
from d2lnotes.datasets.mortality.simulation import simulate_countries
from d2lnotes.datasets.mortality.windows import Windows, build_features, make_windows
from d2lnotes.lessons import mortality
from tools.gallery import ExplorerArguments

NUM_HMD_WINDOWS = 4312


def make_scored_windows() -> tuple[dict[str, Country], Windows, Tensor]:
    """Return simulated countries, their windows, and a random score for each window."""
    countries = simulate_countries()
    windows = make_windows(countries.values())
    return countries, windows, torch.rand(len(windows))


def score_windows_by_largest_deviation(logits: Tensor) -> Tensor:
    """Score (N, 3, 10, 10) `logits` by their largest absolute double-centered value."""
    _, _, centered_logits = build_features(logits)
    return centered_logits.abs().amax(dim=(1, 2, 3))


EXPLORER_ARGUMENTS: ExplorerArguments = {
    mortality.explore_events: lambda: (score_windows_by_largest_deviation,),
    mortality.explore_threshold: lambda: (
        torch.rand(NUM_HMD_WINDOWS) < 0.05,
        torch.rand(NUM_HMD_WINDOWS),
    ),
    mortality.explore_windows: make_scored_windows,
}
