"""Exercises of chapter 09."""

from torch import ones, tensor, zeros

from d2lnotes.exercises.checker import Case, Exercise
from d2lnotes.exercises.solutions import transposed_conv as solutions

STAMP1D = Exercise(
    "stamp1d",
    Case(
        (tensor([1.0, 10]), tensor([1.0, 2]), 2),
        tensor([1.0, 2, 10, 20]),
        "Add signal[i] * kernel, unflipped, to the output from index i * stride.",
    ),
    Case(
        (tensor([1.0, 10]), tensor([1.0, 2, 3]), 1),
        tensor([1.0, 12, 23, 30]),
        "Overlapping contributions are summed: use +=. The length is (n - 1) * stride + K.",
    ),
    Case(
        (tensor([1.0, 10]), tensor([2.0]), 3),
        tensor([2.0, 0, 0, 20]),
        "A stride larger than the kernel leaves gaps of zeros, but none at the end.",
    ),
    solution=solutions.stamp1d,
)

OUTPUT_PADDING_FOR = Exercise(
    "output_padding_for",
    Case((7, 3, 2, 1), 0, "Compute the size after both layers, and subtract it from input_size."),
    Case((8, 3, 2, 1), 1, "The convolution's floor dropped a pixel. How many can it drop?"),
    Case((8, 4, 2, 1), 0, "The result depends on kernel_size too, not only on input_size."),
    Case((9, 3, 3, 1), 2, "Count the padding on both sides. The result can be up to stride - 1."),
    solution=solutions.output_padding_for,
)

_TWO_CHANNEL_WEIGHT = zeros(2, 2, 3, 3)
_TWO_CHANNEL_WEIGHT[0, 0] = 1
_TWO_CHANNEL_WEIGHT[1, 1] = 1
NEAREST_KERNEL = Exercise(
    "nearest_kernel",
    Case(
        (1, 2),
        ones(1, 1, 2, 2),
        "The kernel must copy each value, not divide it by the window's area.",
    ),
    Case((2, 3), _TWO_CHANNEL_WEIGHT, "Channels must not mix: weight[i, j] is zero unless i == j."),
    solution=solutions.nearest_kernel,
)

CONV_MATRIX1D = Exercise(
    "conv_matrix1d",
    Case(
        (tensor([1.0, 2]), 3, 1),
        tensor([[1.0, 2, 0], [0, 1, 2]]),
        "There is a row for each output and a column for each input.",
    ),
    Case(
        (tensor([1.0, 2, 3]), 5, 2),
        tensor([[1.0, 2, 3, 0, 0], [0, 0, 1, 2, 3]]),
        "Each row starts `stride` columns after the one above.",
    ),
    Case(
        (tensor([1.0, 2]), 5, 2),
        tensor([[1.0, 2, 0, 0, 0], [0, 0, 1, 2, 0]]),
        "An input that no window covers still has its column, of zeros.",
    ),
    solution=solutions.conv_matrix1d,
)
