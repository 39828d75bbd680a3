"""Exercises of chapter 03."""

from torch import full, tensor, zeros

from d2lnotes.exercises.checker import Case, Exercise
from d2lnotes.exercises.solutions import mortality as solutions

_POPULATION = tensor([[100.0, 200, 300], [400, 110, 170]])
IMPLIED_MIGRANTS = Exercise(
    "implied_migrants",
    Case(
        (_POPULATION, zeros(2, 3)),
        tensor([[10.0, -30]]),
        "Follow the diagonal: compare each cell with the one above it and to its left.",
    ),
    Case(
        (_POPULATION, full((2, 3), 0.1)),
        tensor([[20.0, -10]]),
        "Deaths are not emigration: only the fraction 1 - q is expected to survive.",
    ),
    Case(
        (_POPULATION, tensor([[0.1, 0.2, 0.3], [0.4, 0.5, 0.6]])),
        tensor([[20.0, 10]]),
        "Take q from the earlier year and the younger age, like the population.",
    ),
    solution=solutions.implied_migrants,
)

SHARED_CELLS = Exercise(
    "shared_cells",
    Case(((1951, 21), (1951, 26), 10), 50, "Multiply the shared years by the shared ages."),
    Case(((1956, 26), (1951, 21), 10), 25, "Either window may be the earlier, or the younger."),
    Case(((1951, 21), (1971, 41), 10), 0, "Clamp each overlap at 0 before you multiply."),
    Case(((1951, 21), (1952, 23), 4), 6, "Use `window_size`; it is not always 10."),
    solution=solutions.shared_cells,
)

PRECISION_AT = Exercise(
    "precision_at",
    Case((0.9, 0.3, 0.5), 0.75, "Divide the true positives by all flagged windows."),
    Case((0.8, 0.2, 0.05), 4 / 23, "Weight each rate by the fraction of windows in its class."),
    solution=solutions.precision_at,
)

_IS_POSITIVE = tensor([False, True, False, True])
BEST_HIT_RATE = Exercise(
    "best_hit_rate",
    Case(
        (tensor([0.1, 0.35, 0.4, 0.8]), _IS_POSITIVE, 0),
        0.5,
        "Set the threshold just above the highest negative score.",
    ),
    Case(
        (tensor([0.1, 0.35, 0.4, 0.8]), _IS_POSITIVE, 1),
        1.0,
        "Lower the threshold until just above the next negative.",
    ),
    Case(
        (tensor([0.1, 0.4, 0.4, 0.8]), _IS_POSITIVE, 0),
        0.5,
        "No threshold can separate two tied scores.",
    ),
    Case(
        (tensor([0.3, 0.1, 0.4, 0.2]), _IS_POSITIVE, 2),
        1.0,
        "The limit may allow every window to be flagged.",
        hint_errors=(IndexError, RuntimeError),
    ),
    solution=solutions.best_hit_rate,
)

_TRAIN_VALUES = tensor([[0.0, 10], [4, 30]]).view(2, 2, 1, 1)
SCALE_LIKE = Exercise(
    "scale_like",
    Case(
        (_TRAIN_VALUES, _TRAIN_VALUES),
        tensor([[0.0, 0], [1, 1]]).view(2, 2, 1, 1),
        "Each channel has its own minimum and maximum.",
    ),
    Case(
        (tensor([[1.0, 40], [2, 0]]).view(2, 2, 1, 1), _TRAIN_VALUES),
        tensor([[0.25, 1.5], [0.5, -0.5]]).view(2, 2, 1, 1),
        "Use the minimum and maximum of `train_values`. Results may fall outside [0, 1].",
    ),
    Case(
        (full((1, 1, 1, 2), 2.0), tensor([[[[0.0, 2]]], [[[4, 8]]]])),
        full((1, 1, 1, 2), 0.25),
        "All positions of a channel share its minimum and maximum.",
    ),
    solution=solutions.scale_like,
)
