"""Conversion of `--set` values to the types in a parameters cell."""

import pytest

from d2lnotes.jupyter.chapters import ChapterError
from d2lnotes.jupyter.parameter_types import parse_parameters
from tests.helpers.notebooks import make_notebook

PARAMETERS_SOURCE = """\
data: str | None = None  # a directory
steps: int | None = None
margin: float | None = None
seed = 0
size = 200
scale = 0.5
device = "auto"
verbose = False
untyped = None
"""


def parse_value(name, text):
    return parse_parameters(make_notebook(parameters=PARAMETERS_SOURCE), {name: text}, "99_test")[
        name
    ]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("steps", "3", 3),
        ("steps", "None", None),
        ("seed", "0", 0),
        ("margin", "0.25", 0.25),
        ("margin", "1", 1.0),
        ("scale", "2", 2.0),
        ("data", "我的 images/a=b", "我的 images/a=b"),
        ("data", "2024", "2024"),
        ("data", "1e3", "1e3"),
        ("data", "'None'", "None"),
        ("data", "None", None),
        ("device", "cuda:0", "cuda:0"),
        ("verbose", "True", True),
        ("untyped", "[1, 2]", [1, 2]),
    ],
)
def test_value_is_parsed_as_annotated_type_or_type_of_default(name, text, expected):
    actual = parse_value(name, text)
    assert (actual, type(actual)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("name", "text", "expected_message"),
    [
        ("steps", "many", "steps must be int or None, got 'many'."),
        ("steps", "2.5", "steps must be int or None, got '2.5'."),
        ("steps", "True", "steps must be int or None, got 'True'."),
        ("steps", "", "steps must be int or None, got ''."),
        ("steps", "0", "steps must be at least 1, got 0."),
        ("size", "None", "size must be int, got 'None'."),
        ("size", "-1", "size must be at least 1, got -1."),
        ("seed", "-1", "seed must be at least 0, got -1."),
        ("margin", "wide", "margin must be float or None, got 'wide'."),
        ("margin", "1e999", "margin must be finite, got inf."),
        ("verbose", "no", "verbose must be bool, got 'no'."),
    ],
)
def test_invalid_value_is_rejected(name, text, expected_message):
    with pytest.raises(ChapterError) as error_info:
        parse_value(name, text)
    assert str(error_info.value) == expected_message


def test_unknown_parameter_error_lists_valid_names():
    with pytest.raises(ChapterError, match="99_test has no parameter 'views': it has data, steps"):
        parse_value("views", "8")
