"""Exercises of chapter 05."""

from collections import OrderedDict

from torch import nn, ones, tensor

from d2lnotes.exercises.checker import Case, Exercise
from d2lnotes.exercises.solutions import fine_tuning as solutions

RESIZED_SHAPE = Exercise(
    "resized_shape",
    Case((100, 200, 50), (50, 100), "Both sides are scaled by the same factor."),
    Case((200, 100, 50), (100, 50), "In a portrait image, the width is the shorter side."),
    Case((300, 500, 256), (256, 426), "Torchvision rounds down."),
    solution=solutions.resized_shape,
)

UNSTANDARDISE = Exercise(
    "unstandardise",
    Case(
        (ones(1, 1, 1), tensor([0.5]), tensor([0.25])),
        tensor([[[0.75]]]),
        "Normalization subtracts `mean` and then divides by `std`. Invert the division first.",
    ),
    Case(
        (ones(1, 2, 1, 2), tensor([0.0, 0.5]), tensor([1.0, 0.25])),
        tensor([[[[1.0, 1]], [[0.75, 0.75]]]]),
        "There is one mean for each channel, not for each column: reshape it to (C, 1, 1).",
    ),
    solution=solutions.unstandardise,
)

_MODEL = nn.Sequential(OrderedDict(body=nn.Linear(3, 4), fc=nn.Linear(4, 2), fc2=nn.Linear(2, 1)))
FREEZE_ALL_BUT = Exercise(
    "freeze_all_but",
    Case(
        (_MODEL, "body"), [True] * 2 + [False] * 4, "Freeze `model`, then unfreeze the submodule."
    ),
    Case(
        (_MODEL, "fc"),
        [False] * 2 + [True] * 2 + [False] * 2,
        "Unfreeze only the submodule named exactly `module_name`: try `get_submodule`.",
    ),
    Case(
        (nn.Sequential(nn.Linear(3, 4).requires_grad_(False), nn.Linear(4, 2)), "0"),
        [True, True, False, False],
        "The submodule may be frozen already: unfreeze it.",
    ),
    solution=solutions.freeze_all_but,
    examine=lambda model, module_name: [
        parameter.requires_grad for parameter in model.parameters()
    ],
)

STAGE_RATES = Exercise(
    "stage_rates",
    Case((2, 1.0, 10.0), [0.1, 1.0], "The head comes last, and has the largest learning rate."),
    Case(
        (4, 0.8, 2.0),
        [0.1, 0.2, 0.4, 0.8],
        "Divide by `decay_factor` once for each stage before the head.",
    ),
    solution=solutions.stage_rates,
)
