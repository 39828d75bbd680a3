"""Solutions for chapter 03."""

import torch


def implied_migrants(population: torch.Tensor, q: torch.Tensor) -> torch.Tensor:
    survivors = population * (1 - q)
    # One row down and one column right is a year later and a year older.
    return population[1:, 1:] - survivors[:-1, :-1]


def shared_cells(
    first_origin: tuple[int, int], second_origin: tuple[int, int], window_size: int
) -> int:
    first_year, first_age = first_origin
    second_year, second_age = second_origin
    num_shared_years = max(0, window_size - abs(first_year - second_year))
    num_shared_ages = max(0, window_size - abs(first_age - second_age))
    return num_shared_years * num_shared_ages


def precision_at(true_positive_rate: float, false_positive_rate: float, prevalence: float) -> float:
    # Both are fractions of all windows.
    true_positives = true_positive_rate * prevalence
    false_positives = false_positive_rate * (1 - prevalence)
    return true_positives / (true_positives + false_positives)


def best_hit_rate(
    scores: torch.Tensor, is_positive: torch.Tensor, max_false_positives: int
) -> float:
    negative_scores = scores[~is_positive].sort(descending=True).values
    if max_false_positives >= len(negative_scores):
        return 1.0
    # The threshold must stay above the first negative that would exceed the limit.
    is_flagged = scores[is_positive] > negative_scores[max_false_positives]
    return is_flagged.float().mean().item()


def scale_like(values: torch.Tensor, train_values: torch.Tensor) -> torch.Tensor:
    minimum = train_values.amin(dim=(0, 2, 3), keepdim=True)
    maximum = train_values.amax(dim=(0, 2, 3), keepdim=True)
    return (values - minimum) / (maximum - minimum)
