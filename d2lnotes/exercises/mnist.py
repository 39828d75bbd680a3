"""Exercises of chapter 02."""

from torch import tensor

from d2lnotes.exercises.checker import Case, Exercise
from d2lnotes.exercises.solutions import mnist as solutions

STABLE_SOFTMAX = Exercise(
    "stable_softmax",
    Case(
        (tensor([[1.0, 2, 3]]),),
        tensor([[0.09003, 0.24473, 0.66524]]),
        "Exponentiate each logit, then divide by the sum.",
    ),
    Case(
        (tensor([[0.0, 0], [0, 1.098612]]),),
        tensor([[0.5, 0.5], [0.25, 0.75]]),
        "Each row has its own sum: use dim=1 and keepdim=True.",
    ),
    Case(
        (tensor([[1000.0, 1000]]),),
        tensor([[0.5, 0.5]]),
        "exp(1000) overflows. What can you subtract from every logit without changing the result?",
        hint_errors=(OverflowError,),
    ),
    Case(
        (tensor([[1000.0, 1000], [-1000, -1000]]),),
        tensor([[0.5, 0.5], [0.5, 0.5]]),
        "Subtract each row's own maximum, or a row of low logits underflows to 0 / 0.",
    ),
    solution=solutions.stable_softmax,
)

SMOOTHED_TARGETS = Exercise(
    "smoothed_targets",
    Case(
        (tensor([1, 0]), 2, 0.0),
        tensor([[0.0, 1], [1, 0]]),
        "Start from one-hot vectors: they are the rows of `torch.eye(num_classes)`.",
    ),
    Case(
        (tensor([3]), 4, 0.2),
        tensor([[0.05, 0.05, 0.05, 0.85]]),
        "`smoothing` is divided among all the classes, the true one included.",
    ),
    Case(
        (tensor([0]), 4, 1.0),
        tensor([[0.25, 0.25, 0.25, 0.25]]),
        "Take the number of columns from `num_classes`, not from the largest label.",
    ),
    solution=solutions.smoothed_targets,
)

_SCORES = tensor([[0.1, 0.7, 0.2], [0.5, 0.3, 0.2], [0.2, 0.3, 0.5], [0.6, 0.1, 0.3]])
TOP_K_ACCURACY = Exercise(
    "top_k_accuracy",
    Case(
        (_SCORES, tensor([1, 1, 0, 2]), 1),
        0.25,
        "With k = 1 this is the accuracy: the fraction of rows whose highest score is correct.",
    ),
    Case(
        (_SCORES, tensor([1, 1, 0, 2]), 2),
        0.75,
        "A row counts once if any of its top k classes is correct. See `scores.topk(k, dim=1)`.",
    ),
    Case(
        (_SCORES[:2], tensor([0, 1]), 2),
        0.5,
        "Compare each row's predictions with its label: `labels[:, None]` has shape (N, 1).",
    ),
    solution=solutions.top_k_accuracy,
)

RECALL_PER_CLASS = Exercise(
    "recall_per_class",
    Case(
        (tensor([[3, 1], [1, 3]]),),
        tensor([0.75, 0.75]),
        "The correct predictions are on the diagonal.",
    ),
    Case(
        (tensor([[9, 1], [3, 2]]),),
        tensor([0.9, 0.4]),
        "Divide by the row sum, the number of images of the class. The column sum gives precision.",
    ),
    Case(
        (tensor([[4, 1], [0, 0]]),),
        tensor([0.8, 0.0]),
        "A class with no images must give 0, and 0 / 0 is NaN.",
        hint_errors=(ZeroDivisionError,),
    ),
    solution=solutions.recall_per_class,
)

_IMAGE = tensor([[1.0, 2, 3], [4, 5, 6]])
SHIFT_RIGHT = Exercise(
    "shift_right",
    Case(
        (_IMAGE, 1),
        tensor([[0.0, 1, 2], [0, 4, 5]]),
        "Pixels shifted past the right edge are discarded. `torch.roll` would wrap them around.",
    ),
    Case(
        (_IMAGE, 0),
        _IMAGE,
        "With an offset of 0, `image[:, :-offset]` is empty.",
        hint_errors=(RuntimeError,),
    ),
    Case((_IMAGE, -2), tensor([[3.0, 0, 0], [6, 0, 0]]), "A negative offset shifts to the left."),
    Case(
        (_IMAGE, 5),
        0 * _IMAGE,
        "An offset larger than the width leaves only zeros.",
        hint_errors=(IndexError, RuntimeError),
    ),
    solution=solutions.shift_right,
)
