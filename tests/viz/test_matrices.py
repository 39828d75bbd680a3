import math

import pytest

from d2lnotes.viz import format_number


@pytest.mark.parametrize(
    ("value", "expected"),
    [(3, "3"), (3.0, "3"), (-0.254, "−0.25"), (12.54, "12.5"), (-0.001, "0"), (math.nan, "")],
)
def test_format_number_rounds_and_uses_a_minus_sign(value, expected):
    assert format_number(value) == expected
