"""Exercises of chapter 11."""

from torch import tensor

from d2lnotes.exercises.checker import Case, Exercise
from d2lnotes.exercises.solutions import style_transfer as solutions

CHANNEL_CORRELATIONS = Exercise(
    "channel_correlations",
    Case(
        (tensor([[[1.0, -1]], [[3, -3]]]),),
        tensor([[1.0, 1], [1, 1]]),
        "L2-normalize each channel, so that the diagonal is 1.",
    ),
    Case(
        (tensor([[[1.0, 2, 3]], [[3, 2, 1]]]),),
        tensor([[1.0, -1], [-1, 1]]),
        "These channels are negatively correlated. Subtract each channel's mean first.",
    ),
    solution=solutions.channel_correlations,
)

SQUARED_VARIATION = Exercise(
    "squared_variation",
    Case((tensor([[0.0, 3, 1]]),), 13.0, "Square each difference between neighbors, then sum."),
    Case((tensor([[1.0, 2], [4, 8]]),), 62.0, "Each pixel also has a neighbor below it."),
    solution=solutions.squared_variation,
)

MATCH_COLOURS = Exercise(
    "match_colours",
    Case(
        (tensor([[[0.0, 1]]]), tensor([[[0.4, 0.6]]])),
        tensor([[[0.4, 0.6]]]),
        "Standardize the image, then apply the style image's standard deviation and mean.",
    ),
    Case(
        (tensor([[[0.0, 1]], [[0.5, 0.4]]]), tensor([[[0.2, 0.4]], [[0.0, 1]]])),
        tensor([[[0.2, 0.4]], [[1.0, 0]]]),
        "Each channel has its own mean and standard deviation.",
    ),
    Case(
        (tensor([[[0.0, 1]]]), tensor([[[0.2, 0.4], [0.2, 0.4]]])),
        tensor([[[0.2, 0.4]]]),
        "The images differ in size, so divide by n, not n - 1: `correction=0`.",
    ),
    solution=solutions.match_colours,
)

_FEATURES = tensor([[[1.0, 2], [3, 4]], [[0, 1], [0, 1]]])
MASKED_GRAM = Exercise(
    "masked_gram",
    Case(
        (_FEATURES, tensor([[True, True], [True, True]])),
        tensor([[3.75, 0.75], [0.75, 0.25]]),
        "With a full mask, this is `ops.gram_matrix`: divide by the number of channels too.",
    ),
    Case(
        (_FEATURES, tensor([[True, True], [False, False]])),
        tensor([[1.25, 0.5], [0.5, 0.25]]),
        "Count only the positions inside the mask, in the sum and in the divisor.",
    ),
    solution=solutions.masked_gram,
)
