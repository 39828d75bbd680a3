"""Exercises of chapter 06."""

from torch import tensor

from d2lnotes.exercises.checker import Case, Exercise
from d2lnotes.exercises.solutions import anchors as solutions

LOCATE_ANCHOR = Exercise(
    "locate_anchor",
    Case((3, 7, 4), (0, 0, 3), "The shape index changes fastest: a cell's anchors are adjacent."),
    Case((9, 7, 4), (0, 2, 1), "Cells are in row-major order. Return the row before the column."),
    Case((100, 7, 4), (3, 4, 0), "One row holds num_columns * anchors_per_cell anchors."),
    solution=solutions.locate_anchor,
)

GENERALISED_IOU = Exercise(
    "generalised_iou",
    Case(
        (tensor([0.0, 0, 4, 4]), tensor([1.0, 1, 3, 3])),
        0.25,
        "When one box contains the other, the enclosing box is the union, so GIoU equals IoU.",
    ),
    Case(
        (tensor([0.0, 0, 2, 2]), tensor([1.0, 1, 3, 3])),
        1 / 7 - 2 / 9,
        "Subtract the fraction of the enclosing box that neither box covers.",
    ),
    Case(
        (tensor([0.0, 0, 1, 1]), tensor([2.0, 2, 3, 3])),
        -7 / 9,
        "A negative width times a negative height is positive: clamp each at 0 first.",
    ),
    solution=solutions.generalised_iou,
)

# Adjacent boxes have IoUs of 0.5 and 0.2.
_CHAINED_BOXES = tensor([[0.0, 0, 6, 1], [2, 0, 8, 1], [6, 0, 12, 1]])
SOFT_NMS = Exercise(
    "soft_nms",
    Case(
        (_CHAINED_BOXES[:2], tensor([0.9, 0.8])),
        tensor([0.9, 0.4]),
        "The highest-scoring box keeps its score. The other's is multiplied by 1 - IoU.",
    ),
    Case(
        (_CHAINED_BOXES[:2], tensor([0.6, 0.8])),
        tensor([0.3, 0.8]),
        "`boxes` need not be sorted by score. Return the scores in the input order.",
    ),
    Case(
        (_CHAINED_BOXES, tensor([0.9, 0.8, 0.7])),
        tensor([0.9, 0.32, 0.7]),
        "Lowering a score can change the ranking: take the argmax again in every iteration.",
    ),
    solution=solutions.soft_nms,
)

ELEVEN_POINT_AP = Exercise(
    "eleven_point_ap",
    Case(
        (tensor([1.0]), tensor([0.25])),
        3 / 11,
        "There are eleven recall levels, 0 included. One that is never reached counts as 0.",
    ),
    Case(
        (tensor([1, 1 / 2, 1 / 3, 1 / 2, 3 / 5]), tensor([0.25, 0.25, 0.25, 0.5, 0.75])),
        6 / 11,
        "Take the maximum precision at that recall or beyond, not the first.",
    ),
    solution=solutions.eleven_point_ap,
)
