"""Windows, their labels and features, and folds."""

import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from d2lnotes.datasets.mortality.simulation import simulate_countries
from d2lnotes.datasets.mortality.windows import assign_group_folds, build_features, make_windows
from tests.helpers.mortality import make_stationary_country


@pytest.mark.parametrize(
    ("first_year", "last_year", "expected_years"),
    [(1900, 1964, [1951]), (1950, 1965, [1951, 1956]), (1951, 1969, [1956]), (1956, 1970, [1961])],
)
def test_windows_follow_the_grid_and_need_the_preceding_year(first_year, last_year, expected_years):
    short_country = make_stationary_country(2000, 2009)
    windows = make_windows([make_stationary_country(first_year, last_year), short_country])
    assert windows.years.unique().tolist() == expected_years and len(windows.country_names) == 1
    assert windows.ages.tolist() == list(range(21, 72, 5)) * len(expected_years)


def test_anomaly_strength_is_absolute_and_averaged_over_the_sexes():
    country = make_stationary_country(1950, 1960)
    country.population[:, -1, 21] *= 900 / 990
    country.population[0, -1, 80] /= 0.9
    country.q[0, -1] = 0.5
    windows = make_windows([country])
    assert_close(windows.anomaly_strengths, tensor([0.1, *[0] * 9, 0.05]))
    assert_close(windows.logits[0, :, -1, 0], tensor([0, -4.5951, 4.5951]), atol=1e-4, rtol=0)


def test_country_without_windows_is_an_error():
    zero_count_country = make_stationary_country(1950, 1960)
    zero_count_country.population[0, 5, 40] = 0
    for country, message in [
        (make_stationary_country(1951, 1964), "No country"),
        (make_stationary_country(1950, 1960, num_ages=60), "every age"),
        (zero_count_country, "never 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            make_windows([country])


@pytest.mark.parametrize("num_groups", [2, 3, 41])
def test_group_is_assigned_to_one_fold(num_groups):
    group_indices = torch.arange(num_groups).repeat_interleave(3)
    folds = assign_group_folds(group_indices, seed=1).view(num_groups, 3)
    assert (folds == folds[:, :1]).all()
    assert folds.unique().tolist() == list(range(min(5, num_groups)))


def test_features_do_not_depend_on_other_countries():
    windows = make_windows(simulate_countries(2).values())
    is_in_country = windows.country_indices == 1
    all_features = build_features(windows.logits)
    country_features = build_features(windows.logits[is_in_country])
    for actual, expected in zip(country_features, all_features, strict=True):
        assert_close(actual, expected[is_in_country])
    assert torch.equal(21 + 5 * all_features[0], windows.ages)
