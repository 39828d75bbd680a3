"""Exercises of chapter 12."""

from torch import tensor, zeros

from d2lnotes.exercises.checker import Case, Exercise
from d2lnotes.exercises.solutions import faces as solutions

CONTRASTIVE_LOSS = Exercise(
    "contrastive_loss",
    Case(
        (zeros(1, 2), tensor([[3.0, 4]]), tensor([True]), 1.0),
        tensor(25.0),
        "The loss of a genuine pair is its squared distance, whatever the margin.",
    ),
    Case(
        (zeros(1, 2), tensor([[0.3, 0.4]]), tensor([False]), 2.0),
        tensor(2.25),
        "Subtract the unsquared distance from the margin, and then square the result.",
    ),
    Case(
        (zeros(1, 2), tensor([[3.0, 4]]), tensor([False]), 2.0),
        tensor(0.0),
        "An impostor pair that is beyond the margin has loss 0.",
    ),
    Case(
        (zeros(2, 2), tensor([[0.0, 2], [1, 0]]), tensor([True, False]), 2.0),
        tensor(2.5),
        "Compute one distance for each row. Return the mean over the pairs.",
    ),
    solution=solutions.contrastive_loss,
)

HARDEST_NEGATIVES = Exercise(
    "hardest_negatives",
    Case(
        (tensor([[0.0, 1, 9], [1, 0, 4], [9, 4, 0]]), tensor([0, 1, 2])),
        tensor([1, 0, 1]),
        "The hardest negative is the nearest. A sample is not its own negative.",
    ),
    Case(
        (tensor([[0.0, 1, 900], [1, 0, 841], [900, 841, 0]]), tensor([7, 7, 3])),
        tensor([2, 2, 1]),
        "Exclude every sample with the same label: set those distances to `torch.inf`.",
    ),
    solution=solutions.hardest_negatives,
)

PERSON_TEMPLATE = Exercise(
    "person_template",
    Case((tensor([[0.6, 0.8]]),), tensor([0.6, 0.8]), "Average over the images, in dimension 0."),
    Case(
        (tensor([[0.6, 0.8], [0.6, -0.8]]),),
        tensor([1.0, 0]),
        "A mean of unit vectors can have a norm below 1. Divide it by its norm.",
    ),
    solution=solutions.person_template,
)

STRANGER_RISK = Exercise(
    "stranger_risk",
    Case((0.01, 1), 0.01, "With one entry, the result is the false accept rate."),
    Case((0.5, 3), 0.875, "The probabilities do not add. How likely is it that no entry matches?"),
    solution=solutions.stranger_risk,
)
