"""Exercises of chapter 08, the R-CNN family."""

from torch import arange, tensor

from d2lnotes.exercises.checker import Case, Exercise
from d2lnotes.exercises.solutions import rcnn as solutions

_PROPOSALS = tensor([[0.0, 0, 4, 2], [10, 10, 12, 12], [20, 20, 22, 22]])
BEST_OVERLAP = Exercise(
    "best_overlap",
    Case(
        (_PROPOSALS[:1], tensor([[0.0, 0, 2, 2]])),
        0.5,
        "With one proposal and one box, the result is their IoU.",
    ),
    Case(
        (_PROPOSALS, tensor([[0.0, 0, 2, 2], [10, 10, 12, 12]])),
        0.75,
        "Average over the ground-truth boxes. An unmatched proposal does not change the result.",
    ),
    solution=solutions.best_overlap,
)

OWN_OFFSETS = Exercise(
    "own_offsets",
    Case(
        (arange(12.0).view(1, 12), tensor([1])),
        tensor([[4.0, 5, 6, 7]]),
        "Each class has four consecutive columns, and the background has the first four.",
    ),
    Case(
        (arange(24.0).view(2, 12), tensor([2, 0])),
        tensor([[8.0, 9, 10, 11], [12, 13, 14, 15]]),
        "Each row has its own label: index the rows and the labels together.",
    ),
    solution=solutions.own_offsets,
)

RPN_LABELS = Exercise(
    "rpn_labels",
    Case(
        (tensor([[0.9], [0.8], [0.5], [0.1]]),),
        tensor([1, 1, -1, 0]),
        "An anchor with an IoU from 0.3 to 0.7 is ignored.",
    ),
    Case(
        (tensor([[0.8, 0.0], [0.1, 0.25], [0.4, 0.1]]),),
        tensor([1, 1, -1]),
        "The best anchor of each ground-truth box is positive, whatever its IoU.",
    ),
    solution=solutions.rpn_labels,
)

_FEATURE_MAP = tensor([[0.0, 1, 5], [10, 11, 19]])
BILINEAR_SAMPLE = Exercise(
    "bilinear_sample",
    Case((_FEATURE_MAP, 0.5, 0.5), 5.5, "Midway between four cells, each has a weight of 1/4."),
    Case(
        (_FEATURE_MAP, 0.25, 0.0),
        0.25,
        "x is the column coordinate, and the nearer cell has more weight.",
    ),
    Case(
        (_FEATURE_MAP, 2.0, 1.0),
        19.0,
        "At the last cell, the next index is out of bounds.",
        hint_errors=(IndexError,),
    ),
    Case((_FEATURE_MAP, 1.5, 0.25), 6.0, "Multiply the weight along x by the weight along y."),
    solution=solutions.bilinear_sample,
)
