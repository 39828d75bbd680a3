"""Check every exercise against its solution, a stub and a plausible wrong answer."""

import pkgutil
from importlib import import_module

import numpy as np
import pytest
import torch

from d2lnotes import exercises, ops
from tests.helpers.wrong_answers import WRONG_ANSWERS

EXERCISE_BY_NAME = {
    value.name: value
    for module in pkgutil.iter_modules(exercises.__path__)
    for value in vars(import_module(f"d2lnotes.exercises.{module.name}")).values()
    if isinstance(value, exercises.Exercise)
}
pytestmark = pytest.mark.parametrize("name", EXERCISE_BY_NAME)

# Each converts a NumPy array, of any number of dimensions.
CONVERTER_BY_FORM = {
    "tensor": torch.tensor,
    "float16 tensor": lambda array: torch.tensor(array, dtype=torch.float16),
    "tensor with gradient": lambda array: torch.tensor(array).double().requires_grad_(),
    "array": lambda array: array,
    "float32 array": lambda array: array.astype(np.float32),
    "NumPy scalars": lambda array: convert_to_nested(array, list, lambda scalar: scalar),
    "0-d tensors": lambda array: convert_to_nested(array, list, torch.tensor),
    "list": lambda array: array.tolist(),
    "tuple of floats": lambda array: convert_to_nested(array, tuple, float),
}


def convert_to_nested(array, sequence_type, convert_scalar):
    if array.ndim == 0:
        return convert_scalar(array[()])
    return sequence_type(convert_to_nested(row, sequence_type, convert_scalar) for row in array)


def convert_result(result, convert_array):
    if isinstance(result, list | tuple) and any(map(torch.is_tensor, result)):
        return tuple(convert_result(item, convert_array) for item in result)
    return None if result is None else convert_array(np.asarray(result))


def check_converted_answer(exercise, answer, convert_array):
    return exercise.check(lambda *args: convert_result(answer(*args), convert_array))


def raise_not_implemented(*_):
    raise NotImplementedError


def test_displayed_solution_passes_when_pasted_into_a_notebook(name):
    exercise = EXERCISE_BY_NAME[name]
    namespace = {"torch": torch, "ops": ops}  # a solution may use no other import
    exec(exercise.check(raise_not_implemented).solution, namespace)
    assert exercise.check(namespace[name]).passed


def test_stub_is_reported_as_not_attempted(name):
    assert EXERCISE_BY_NAME[name].check(raise_not_implemented).status == "not attempted"


def test_incorrect_answer_returns_expected_hint(name):
    exercise = EXERCISE_BY_NAME[name]
    wrong_answer, case_number = WRONG_ANSWERS[name]
    result = exercise.check(wrong_answer)
    assert not result.passed
    assert result.hint == exercise.cases[case_number - 1].hint


def test_solution_passes_in_every_form(name):
    exercise = EXERCISE_BY_NAME[name]
    assert exercise.check(exercise.solution).detail == f"All {len(exercise.cases)} cases pass."
    for form, convert_array in CONVERTER_BY_FORM.items():
        result = check_converted_answer(exercise, exercise.solution, convert_array)
        assert result.passed, (form, result)


def test_incorrect_answer_fails_the_same_case_in_every_form(name):
    exercise = EXERCISE_BY_NAME[name]
    wrong_answer, case_number = WRONG_ANSWERS[name]
    for form, convert_array in CONVERTER_BY_FORM.items():
        result = check_converted_answer(exercise, wrong_answer, convert_array)
        assert result.status == "not yet", form
        assert result.hint == exercise.cases[case_number - 1].hint, form


def test_exception_and_missing_return_show_no_hint(name):
    exercise = EXERCISE_BY_NAME[name]
    assert exercise.check(lambda *args: 1 / 0).hint == ""
    result = exercise.check(lambda *args: None)
    assert result.status == "not yet"
    assert bool(result.hint) == bool(exercise.examine)  # an in-place function returns nothing
