"""Exercises of chapter 13."""

from torch import arange, tensor, zeros

from d2lnotes.exercises.checker import Case, Exercise
from d2lnotes.exercises.solutions import rnn as solutions

PAD_LEFT = Exercise(
    "pad_left",
    Case(([1, 2], 4, 9), [9, 9, 1, 2], "The padding index fills the start of the list."),
    Case(([1, 2, 3, 4, 5], 3, 9), [3, 4, 5], "Truncate a long sequence at its start, not its end."),
    Case(([], 2, 7), [7, 7], "An empty sequence is all padding."),
    solution=solutions.pad_left,
)

LAST_STATES = Exercise(
    "last_states",
    Case(
        (arange(4.0).view(1, 2, 2), tensor([2])),
        tensor([[2.0, 3]]),
        "A sequence of length 2 ends at index 1. Return one row for each sequence.",
    ),
    Case(
        (arange(12.0).view(2, 3, 2), tensor([1, 3])),
        tensor([[0.0, 1], [10, 11]]),
        "The lengths differ: index the batch dimension and the time dimension together.",
    ),
    solution=solutions.last_states,
)

CLIP_TOGETHER = Exercise(
    "clip_together",
    Case(
        ([tensor([3.0, 4])], 1.0),
        [tensor([0.6, 0.8])],
        "Scale the gradient: clamping its elements changes its direction.",
    ),
    Case(
        ([tensor([6.0]), tensor([[0.0, 8]])], 5.0),
        [tensor([3.0]), tensor([[0.0, 4]])],
        "Compute one norm over all the tensors, as if they were concatenated.",
    ),
    Case(
        ([tensor([0.3, 0.4])], 1.0),
        [tensor([0.3, 0.4])],
        "A gradient whose norm is below the maximum stays unchanged.",
    ),
    Case(
        ([zeros(2)], 1.0),
        [zeros(2)],
        "Do not divide by a norm of zero.",
        hint_errors=(ZeroDivisionError,),
    ),
    solution=solutions.clip_together,
)

GATED_STEP = Exercise(
    "gated_step",
    Case(
        (tensor([1.0]), tensor([1.0]), tensor([[0.5, 0.5]]), zeros(1, 2)),
        tensor([0.8808]),
        "The gate is a sigmoid, so here it is 0.5. The candidate state is a tanh.",
    ),
    Case(
        (tensor([0.5]), tensor([0.5]), tensor([[-2.0, -2]]), tensor([[20.0, 20]])),
        tensor([0.5]),
        "A gate of 1 keeps the previous state.",
    ),
    Case(
        (tensor([0.0, 1]), tensor([2.0]), tensor([[0.0, 0, 1], [1, 0, 0]]), zeros(2, 3)),
        tensor([0.4820, 0.5]),
        "In [h; x] the state comes first, and the matrix multiplies it from the left.",
    ),
    solution=solutions.gated_step,
)

TOP_K_CHANCES = Exercise(
    "top_k_chances",
    Case(
        (tensor([3.0, 1, 0.5]).log(), 2),
        tensor([0.75, 0.25, 0]),
        "The other tokens have probability exactly 0, and the top k must sum to 1.",
    ),
    Case(
        (tensor([0.1, 0.2, 0.05, 0.6]).log(), 2),
        tensor([0, 0.25, 0, 0.75]),
        "Put each probability at the index of its token.",
    ),
    solution=solutions.top_k_chances,
)
