"""Exercises of chapter 01."""

from torch import ones, tensor, zeros

from d2lnotes.exercises.checker import Case, Exercise
from d2lnotes.exercises.solutions import cnn_layers as solutions

SAME_PADDING = Exercise(
    "same_padding",
    Case((3, 1), 1, "With its center on a border pixel, how far does the kernel extend?"),
    Case((7, 1), 3, "Padding is added on both sides, so each side needs half of the total."),
    Case((3, 2), 2, "Dilation increases the effective kernel size to d(f - 1) + 1."),
    Case((5, 3), 6, "Set the output size to n in the output size formula, and solve for p."),
    Case((1, 4), 0, "Dilation does not change the effective size of a 1×1 kernel."),
    solution=solutions.same_padding,
)

CONV1D = Exercise(
    "conv1d",
    Case(
        (tensor([1.0, 2, 3, 4]), tensor([1.0, 1]), 1),
        tensor([3.0, 5, 7]),
        "A kernel of f weights has n - f + 1 positions.",
    ),
    Case(
        (tensor([1.0, 4, 9, 16]), tensor([-1.0, 1]), 1),
        tensor([3.0, 5, 7]),
        "Do not flip the kernel: its first weight multiplies the window's first value.",
    ),
    Case(
        (tensor([1.0, 2, 3, 4, 5]), tensor([1.0, 0, 2]), 2),
        tensor([7.0, 13]),
        "With stride s, window i starts at index i * s.",
    ),
    Case(
        (tensor([1.0, 2, 3, 4, 5, 6]), tensor([1.0, 1]), 3),
        tensor([3.0, 9]),
        "The whole kernel must fit in the signal. This is the floor in the output size formula.",
        hint_errors=(IndexError, RuntimeError),
    ),
    solution=solutions.conv1d,
)

MIN_POOL = Exercise(
    "min_pool",
    Case(
        (tensor([[4.0, 2], [3, 5]]), 2),
        tensor([[2.0]]),
        "Negation reverses the order of numbers. Remember to negate the result too.",
    ),
    Case(
        (tensor([[1.0, -2, 5, 6], [3, 4, 8, 7]]), 2),
        tensor([[-2.0, 5]]),
        "The windows do not overlap: the stride equals `kernel_size`.",
    ),
    Case(
        (tensor([[5.0, 6, 7, 0], [8, 4, 9, 0], [6, 7, 3, 0]]), 3),
        tensor([[3.0]]),
        "Use the `kernel_size` argument, and drop columns that do not fill a window.",
    ),
    solution=solutions.min_pool,
)

SEPARABLE_PARAMETERS = Exercise(
    "separable_parameters",
    Case((1, 1, 3), 12, "Count both layers, and the bias of each."),
    Case((4, 1, 3), 45, "Each filter of the depthwise layer reads only one input channel."),
    Case((3, 16, 5), 142, "The pointwise layer has `in_channels` weights for each filter."),
    solution=solutions.separable_parameters,
)

_TWO_FILTER_WEIGHT = tensor([1.0, 2, 3, 4]).view(2, 2, 1, 1)
FOLD_BATCH_NORM = Exercise(
    "fold_batch_norm",
    Case(
        (ones(1, 1, 1, 1), zeros(1), zeros(1), tensor([4.0]), tensor([6.0]), zeros(1)),
        (tensor([[[[3.0]]]]), zeros(1)),
        "Multiply the weight by gamma, and divide by the standard deviation, not the variance.",
    ),
    Case(
        (ones(1, 1, 1, 1), tensor([5.0]), ones(1), tensor([4.0]), tensor([6.0]), tensor([0.5])),
        (tensor([[[[3.0]]]]), tensor([12.5])),
        "Batch norm also transforms the bias: subtract the mean, scale, then add beta.",
    ),
    Case(
        (_TWO_FILTER_WEIGHT, zeros(2), zeros(2), ones(2), tensor([1.0, 10]), zeros(2)),
        (tensor([1.0, 2, 30, 40]).view(2, 2, 1, 1), zeros(2)),
        "There is one scale per filter, and filters are the weight's first dimension.",
    ),
    Case(
        (ones(1, 1, 1, 1), zeros(1), zeros(1), zeros(1), ones(1), zeros(1)),
        (tensor([[[[316.2278]]]]), zeros(1)),
        "A channel can have variance 0. Add epsilon, 1e-5, under the square root.",
    ),
    solution=solutions.fold_batch_norm,
)
