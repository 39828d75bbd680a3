"""Simulated countries, whose migration waves and census errors are known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from d2lnotes.datasets.mortality.countries import Country, build_country

YEARS = np.arange(1950, 2011)
AGES = np.arange(86)
MIGRATION_WAVE = "migration wave"
CENSUS_ERROR = "census error"
WAVE_DURATION = 3  # years
WAVE_AGE_STD = 3  # years
REGISTRATION_DELAY = 3  # years
CENSUS_INTERVAL = 10  # years
LIFE_EXPECTANCY = 70  # years; sets the number of births for a given population size
MAX_EVENT_MAGNITUDE = 0.25


class Event(NamedTuple):
    """An anomaly in a country's counts. `magnitude` is a signed fraction of the population.

    A migration wave adds that fraction around `age` in each of three years, and is registered
    three years late. A census error miscounts three cohorts until the next census.
    """

    event_type: str
    year: int
    age: int
    magnitude: float


def simulate_country(
    name: str, events: Sequence[Event], population_size: float, seed: int = 0
) -> Country:
    """Simulate about `population_size` people from 1950 to 2010, with the anomalies `events`.

    Death counts have sampling noise, but no registration error.
    """
    rng = np.random.default_rng(seed)
    true_q = _sample_death_probabilities(rng)
    young_adult_profile = np.exp(-(((AGES - 25) / 15) ** 2))
    baseline_migration = rng.normal(0, 0.004, (len(YEARS), 1)) * young_adult_profile
    migration, count_error = _compute_event_effects(events)
    registered_migration = np.pad(migration, ((REGISTRATION_DELAY, 0), (0, 0)))[: len(YEARS)]
    # By the time that they are registered, the migrants are older.
    registered_migration = np.roll(registered_migration, REGISTRATION_DELAY, axis=1)

    true_population = _project_population(true_q, baseline_migration + migration, population_size)
    estimated_population = _project_population(
        true_q, baseline_migration + registered_migration, population_size
    )
    estimated_population = estimated_population * (1 + count_error)
    expected_deaths = true_population * true_q
    noise = np.sqrt(expected_deaths) * rng.normal(size=true_q.shape)  # approximately Poisson
    deaths = (expected_deaths + noise).round()
    q = torch.from_numpy(deaths / estimated_population)
    return build_country(name, int(YEARS[0]), q, torch.from_numpy(estimated_population))


def simulate_countries(num_countries: int = 12, seed: int = 0) -> dict[str, Country]:
    """Simulate `num_countries` countries of 3 to 100 million people, each with random events."""
    rng = np.random.default_rng(seed)
    country_by_name = {}
    for country_number in range(1, num_countries + 1):
        name = f"S{country_number:02}"
        population_size = 10 ** rng.uniform(6.5, 8)
        events = _sample_events(rng)
        country_by_name[name] = simulate_country(
            name, events, population_size, int(rng.integers(2**31))
        )
    return country_by_name


def _sample_events(rng: np.random.Generator) -> list[Event]:
    """Sample events with `rng`: an old-age error per census, two other errors and two waves."""
    error_scale = rng.lognormal(0, 0.5)
    crisis_year = int(rng.integers(1955, 2000))

    def sample_event(
        event_type: str, year: int, age_range: tuple[int, int], median_magnitude: float
    ) -> Event:
        magnitude = min(MAX_EVENT_MAGNITUDE, median_magnitude * error_scale * rng.lognormal(0, 0.4))
        sign = rng.choice([-1, 1])
        return Event(event_type, year, int(rng.integers(*age_range)), magnitude * sign)

    census_years = range(1951 + crisis_year % CENSUS_INTERVAL, 2011, CENSUS_INTERVAL)
    events = [sample_event(CENSUS_ERROR, year, (74, 81), 0.055) for year in census_years]
    events += [sample_event(CENSUS_ERROR, crisis_year + 1, (35, 70), 0.04) for _ in range(2)]
    for year in (crisis_year, crisis_year + 8):
        events.append(sample_event(MIGRATION_WAVE, year, (22, 32), 0.05))
    return events


def _sample_death_probabilities(rng: np.random.Generator) -> np.ndarray:
    """Sample the true (2, years, ages) q, which rises with age and falls with time."""
    log_odds_offset = rng.normal(0, 0.2)
    annual_improvement = rng.uniform(0.008, 0.02)
    male_excess_knots = rng.uniform([0.5, 0.3, 0.1], [1.4, 1.1, 0.7])  # at ages 20, 50 and 85
    male_excess = np.interp(AGES, [20, 50, 85], male_excess_knots)
    sex_effect = np.stack([male_excess, np.zeros_like(male_excess)])  # (2, ages), in log odds
    annual_noise = rng.normal(0, 0.02, len(YEARS))
    period_effect = log_odds_offset - annual_improvement * (YEARS - YEARS[0]) + annual_noise
    baseline_odds = 4e-4 + 3e-5 * np.exp(0.097 * AGES)  # the Gompertz-Makeham law
    odds = baseline_odds * np.exp(period_effect[:, None] + sex_effect[:, None])
    return odds / (1 + odds)


def _compute_event_effects(events: Sequence[Event]) -> tuple[np.ndarray, np.ndarray]:
    """Return the net migration and the count error of `events`, as (years, ages) fractions."""
    migration = np.zeros((len(YEARS), len(AGES)))
    count_error = np.zeros_like(migration)
    for event in events:
        years_since_event = YEARS[:, None] - event.year
        if event.event_type == MIGRATION_WAVE:
            is_active = (years_since_event >= 0) & (years_since_event < WAVE_DURATION)
            age_profile = np.exp(-((AGES - event.age) ** 2) / (2 * WAVE_AGE_STD**2))
            migration += event.magnitude * is_active * age_profile
        elif event.event_type == CENSUS_ERROR:
            is_active = (years_since_event >= 0) & (years_since_event < CENSUS_INTERVAL)
            is_in_cohorts = abs(AGES - years_since_event - event.age) <= 1
            count_error += event.magnitude * is_active * is_in_cohorts
        else:
            raise ValueError(
                f"event_type must be {MIGRATION_WAVE!r} or {CENSUS_ERROR!r}, "
                f"got {event.event_type!r}."
            )
    return migration, count_error


def _project_population(q: np.ndarray, migration: np.ndarray, population_size: float) -> np.ndarray:
    """Project the (2, years, ages) population from death probabilities `q` and net `migration`."""
    births_per_sex = population_size / 2 / LIFE_EXPECTANCY
    population = np.full_like(q, births_per_sex)
    population[:, 0, 1:] *= (1 - q[:, 0, :-1]).cumprod(axis=1)
    for year_index in range(1, len(YEARS)):
        survivors = population[:, year_index - 1] * (1 - q[:, year_index - 1])
        population[:, year_index, 1:] = survivors[:, :-1] * (1 + migration[year_index, 1:])
    return population
