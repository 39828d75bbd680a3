"""Imputation, the bundled Danish tables, and simulated countries."""

import pytest
from torch import nan, tensor

from d2lnotes.datasets.mortality.countries import impute_missing
from d2lnotes.datasets.mortality.reading import read_denmark
from d2lnotes.datasets.mortality.simulation import (
    CENSUS_ERROR,
    MIGRATION_WAVE,
    Event,
    simulate_country,
)
from d2lnotes.datasets.mortality.windows import compute_residuals


def test_missing_year_is_interpolated_and_missing_edge_is_copied():
    table = tensor([[1.0, 2], [nan, nan], [3, 6], [nan, nan]]).double()
    assert impute_missing(table).tolist() == [[1, 2], [2, 4], [3, 6], [3, 6]]


def test_denmark_derives_q_from_death_rates():
    denmark = read_denmark()
    death_rate = 459 / 35963.33
    assert denmark.years == range(1974, 2013)
    assert denmark.q[0, 0, 0].item() == pytest.approx(death_rate / (1 + death_rate / 2))
    assert compute_residuals(denmark)[:, 1:, 21:81].abs().max() < 0.05


@pytest.mark.parametrize(
    ("event_type", "year_index", "age", "expected_q_ratio"),
    [(CENSUS_ERROR, 30, 60, 1 / 1.1), (MIGRATION_WAVE, 33, 63, 1.1)],
)
def test_event_changes_the_residual_and_q(event_type, year_index, age, expected_q_ratio):
    baseline_country = simulate_country("", [], 1e9)
    country = simulate_country("", [Event(event_type, 1980, 60, 0.1)], 1e9)
    assert compute_residuals(baseline_country)[:, 1:, 1:].abs().max() < 0.02
    residual = compute_residuals(country)[0, year_index, age].item()
    assert residual == pytest.approx(0.1 / 1.1, abs=0.005)
    assert (country.q / baseline_country.q)[0, 30, 60].item() == pytest.approx(
        expected_q_ratio, abs=0.005
    )
