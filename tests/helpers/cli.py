"""Running the `d2lnotes` command, in a subprocess or in this process."""

import os
import subprocess
import sys
from unittest.mock import patch

from typer.testing import CliRunner

from d2lnotes.cli import model_commands
from d2lnotes.cli.app import app

SUBSTITUTE_CHAPTERS_SCRIPT = """\
import pathlib, sys
from d2lnotes.cli.app import main
from d2lnotes.jupyter import chapters
chapters.NOTEBOOKS_DIRECTORY = pathlib.Path(sys.argv.pop(1))
main()
"""


def build_cli_command(*arguments, notebooks_directory=None):
    """Build the `d2lnotes` command line. `notebooks_directory` overrides the chapter directory."""
    entry_point = ["-m", "d2lnotes"]
    if notebooks_directory is not None:
        entry_point = ["-P", "-c", SUBSTITUTE_CHAPTERS_SCRIPT, str(notebooks_directory)]
    return [sys.executable, *entry_point, *map(str, arguments)]


def run_cli(*arguments, cwd=None, notebooks_directory=None):
    """Run `d2lnotes` with `arguments`, and return the completed process with its text output."""
    return subprocess.run(
        build_cli_command(*arguments, notebooks_directory=notebooks_directory),
        cwd=cwd,
        env=os.environ | {"PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )


def invoke_command(*arguments):
    """Run `d2lnotes` with `arguments` in this process, and return its standard output.

    The signal handlers and the threads of this process are left as they are.
    """
    with (
        patch.object(model_commands, "TERMINATION_SIGNAL_NAMES", ()),
        patch.object(model_commands, "import_torch"),
    ):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
