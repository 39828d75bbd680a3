"""Exercises of chapter 04."""

from torch import ones, tensor

from d2lnotes.exercises.checker import Case, Exercise
from d2lnotes.exercises.solutions import augmentation as solutions

_IMAGES = tensor([[[[1.0, 2], [3, 4]]], [[[5, 6], [7, 8]]]])
FLIP_SOME = Exercise(
    "flip_some",
    Case(
        (_IMAGES[:1], tensor([True])),
        tensor([[[[2.0, 1], [4, 3]]]]),
        "The width is the last dimension.",
    ),
    Case(
        (_IMAGES, tensor([False, True])),
        tensor([[[[1.0, 2], [3, 4]]], [[[6, 5], [8, 7]]]]),
        "`should_flip` must broadcast along the batch dimension: reshape it to (N, 1, 1, 1).",
    ),
    solution=solutions.flip_some,
)

FLIP_BOXES_VERTICALLY = Exercise(
    "flip_boxes_vertically",
    Case(
        (tensor([[1.0, 2, 4, 5]]), 10.0),
        tensor([[1.0, 5, 4, 8]]),
        "y becomes height - y, and then top and bottom must swap, so that y1 < y2.",
    ),
    Case(
        (tensor([[0.0, 0, 3, 6], [2, 0, 9, 1]]), 6.0),
        tensor([[0.0, 0, 3, 6], [2, 5, 9, 6]]),
        "Each row is a box. Its corners lie between pixels, so do not subtract 1.",
    ),
    solution=solutions.flip_boxes_vertically,
)

ERASE = Exercise(
    "erase",
    Case(
        (ones(1, 2, 3), 0, 2, 0),
        tensor([[[1.0, 1, 0], [1, 1, 1]]]),
        "A radius of 0 erases one pixel: the square's size is 2 * radius + 1.",
    ),
    Case(
        (ones(2, 3, 3), 0, 0, 1),
        tensor([[0.0, 0, 1], [0, 0, 1], [1, 1, 1]]).expand(2, 3, 3),
        "Erase every channel. At the border, a negative start index would count from the end.",
    ),
    solution=solutions.erase,
)

MIXUP = Exercise(
    "mixup",
    Case(
        (tensor([0.0, 1]).view(2, 1, 1, 1), tensor([0, 2]), 3, 0.75),
        (tensor([0.25, 0.75]).view(2, 1, 1, 1), tensor([[0.75, 0, 0.25], [0.25, 0, 0.75]])),
        "Mix one-hot vectors, not class indices: a mix of classes 0 and 2 is not class 1.",
    ),
    Case(
        (tensor([0.0, 0.2, 1]).view(3, 1, 1, 1), tensor([0, 0, 1]), 2, 0.5),
        (tensor([0.5, 0.2, 0.5]).view(3, 1, 1, 1), tensor([[0.5, 0.5], [1, 0], [0.5, 0.5]])),
        "The first image is paired with the last: `flip(0)` reverses a batch.",
    ),
    solution=solutions.mixup,
)
