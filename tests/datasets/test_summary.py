"""The load summary's text."""

import io
from contextlib import redirect_stdout
from pathlib import Path

from d2lnotes.datasets.summary import LoadSummary


def test_counts_accumulate_and_empty_ones_are_omitted():
    summary = LoadSummary(Path("root"))
    for name in "abcd":
        summary.add_paths("Skipped", [Path("root") / name])
    summary.add_paths("Dropped", [])
    assert str(summary).splitlines() == ["Dataset root", "  Skipped: 4 (a, b, c, ...)"]


def test_names_are_escaped_where_the_output_encoding_lacks_them():
    summary = LoadSummary(Path("root"))
    summary.class_names = ["café", "猫"]
    buffer = io.BytesIO()
    with redirect_stdout(io.TextIOWrapper(buffer, "cp1252", write_through=True)):
        summary.print_report()
        assert r"Classes (2): café, \u732b" in buffer.getvalue().decode("cp1252")
