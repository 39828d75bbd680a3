"""Exercises of chapter 07."""

from torch import tensor

from d2lnotes.exercises.checker import Case, Exercise
from d2lnotes.exercises.solutions import yolo as solutions

OUTPUT_LENGTH = Exercise(
    "output_length",
    Case((1, 1, 3), 8, "A box has five outputs: four coordinates and a confidence."),
    Case((7, 2, 20), 1470, "There are S × S cells, each with one set of class probabilities."),
    solution=solutions.output_length,
)

CELL_OF = Exercise(
    "cell_of",
    Case((tensor([10.0, 10, 50, 50]), 70, 70, 7), (3, 3), "Use the center, not a corner."),
    Case((tensor([0.0, 40, 10, 50]), 70, 70, 7), (4, 0), "Return the row first. It depends on y."),
    Case(
        (tensor([80.0, 20, 100, 30]), 140, 70, 7),
        (2, 4),
        "The image is not square: divide x by image_width, and y by image_height.",
    ),
    solution=solutions.cell_of,
)

_EMPTY_CELL = [0.0] * 6
MIRROR_TARGET = Exercise(
    "mirror_target",
    Case(
        (tensor([[[0.25, 0.1, 0.3, 0.4, 1, 1]]]),),
        tensor([[[0.75, 0.1, 0.3, 0.4, 1, 1]]]),
        "The center is also flipped within its cell, which changes x.",
    ),
    Case(
        (tensor([[[0.25, 0.1, 0.3, 0.4, 1, 1], _EMPTY_CELL], [_EMPTY_CELL, _EMPTY_CELL]]),),
        tensor([[_EMPTY_CELL, [0.75, 0.1, 0.3, 0.4, 1, 1]], [_EMPTY_CELL, _EMPTY_CELL]]),
        "The order of the columns is reversed too, and an empty cell stays all zeros.",
    ),
    solution=solutions.mirror_target,
)

CONFIDENCE_LOSS = Exercise(
    "confidence_loss",
    Case((tensor([[[0.5]]]), tensor([[[1.0]]]), 0.5), 0.25, "Square the difference from 1."),
    Case(
        (tensor([[[0.5, 0.2]]]), tensor([[[1.0, 0]]]), 0.5),
        0.27,
        "The other box of an object's cell is noobj too. Sum the errors; do not average.",
    ),
    Case(
        (tensor([[[0.5, 1]]]), tensor([[[0.0, 0]]]), 0.1), 0.125, "Use the lambda_noobj argument."
    ),
    solution=solutions.confidence_loss,
)
