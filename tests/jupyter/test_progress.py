"""Progress and forwarded text on standard error."""

import sys

from nbformat.v4 import new_code_cell, new_markdown_cell

from d2lnotes.jupyter.progress import ProgressReporter


def report_one_section():
    with ProgressReporter("99_test", num_code_cells=1) as reporter:
        reporter.start_cell(new_markdown_cell("## Training\n\nProse."))
        reporter.start_cell(new_code_cell())
        reporter.write_text("one li")
        reporter.write_text("ne\nno newline")


def test_log_has_complete_lines_and_no_progress_bar(capsys):
    report_one_section()
    assert capsys.readouterr() == ("", "[99_test] Training\none line\nno newline\n")


def test_terminal_shows_a_progress_bar_with_the_section(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    report_one_section()
    stderr_text = capsys.readouterr().err
    assert "one line\n" in stderr_text
    assert "99_test 1/1" in stderr_text.splitlines()[-1]
    assert "Training" in stderr_text.splitlines()[-1]
