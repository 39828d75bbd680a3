"""A country with known mortality tables."""

import torch

from d2lnotes.datasets.mortality.countries import Country


def make_stationary_country(first_year, last_year, num_ages=81, name="stationary"):
    """Make a country with a constant death probability from `first_year` to `last_year`.

    All of its residuals are 0.
    """
    death_probabilities = torch.full((2, last_year - first_year + 1, num_ages), 0.01).double()
    return Country(
        name,
        first_year,
        death_probabilities,
        1000 * (1 - death_probabilities) ** torch.arange(num_ages),
    )
