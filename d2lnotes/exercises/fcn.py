"""Exercises of chapter 10, fully convolutional networks."""

from torch import tensor

from d2lnotes.exercises.checker import Case, Exercise
from d2lnotes.exercises.solutions import fcn as solutions

HEAT_MAP_SIDE = Exercise(
    "heat_map_side",
    Case((64, 32, 1), 2, "A 1×1 kernel gives one logit for each cell of the last feature map."),
    Case(
        (224, 32, 7), 1, "Without padding, the output is smaller than the input by kernel_size - 1."
    ),
    Case((500, 32, 7), 9, "Pooling drops an incomplete window: round down."),
    solution=solutions.heat_map_side,
)

_PALETTE = tensor([[0, 0, 0], [128, 0, 0], [0, 128, 0]])
COLOURS_TO_CLASSES = Exercise(
    "colours_to_classes",
    Case(
        (tensor([[[128, 0]], [[0, 0]], [[0, 0]]]), _PALETTE),
        tensor([[1, 0]]),
        "The channel dimension is first in rgb_mask, but last in palette.",
    ),
    Case(
        (tensor([[[128, 0]], [[0, 128]], [[0, 0]]]), _PALETTE),
        tensor([[1, 2]]),
        "All three channels must match, not their sum or any one of them.",
    ),
    Case(
        (tensor([[[64, 0]], [[64, 128]], [[0, 0]]]), _PALETTE),
        tensor([[255, 2]]),
        "A color that is not in palette gets the ignore index, not the background label.",
    ),
    solution=solutions.colours_to_classes,
)

PIXEL_ACCURACY = Exercise(
    "pixel_accuracy",
    Case(
        (tensor([[0, 1], [2, 2]]), tensor([[0, 1], [2, 0]])),
        0.75,
        "Divide the number of correct pixels by the number of pixels.",
    ),
    Case(
        (tensor([[0, 1], [2, 2]]), tensor([[0, 255], [255, 0]])),
        0.5,
        "Exclude ignored pixels from both the numerator and the denominator.",
    ),
    solution=solutions.pixel_accuracy,
)

DICE_SCORES = Exercise(
    "dice_scores",
    Case(
        (tensor([[3, 1], [1, 1]]),),
        tensor([0.75, 0.5]),
        "The intersection counts twice, and is not subtracted from the sum of the sizes.",
    ),
    Case(
        (tensor([[2, 2], [0, 4]]),),
        tensor([2 / 3, 0.8]),
        "A row's sum counts ground-truth pixels, and a column's sum predicted pixels.",
    ),
    solution=solutions.dice_scores,
)
