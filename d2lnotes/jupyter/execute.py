"""Execution of a chapter without a browser."""

import re
import sys
from copy import deepcopy
from pathlib import Path
from subprocess import Popen
from tempfile import TemporaryFile
from typing import IO, Any

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

from d2lnotes.jupyter.chapters import ChapterError, validate_output_path
from d2lnotes.jupyter.outputs import clean_notebook, collect_metrics
from d2lnotes.jupyter.parameter_types import parse_parameters
from d2lnotes.jupyter.progress import ProgressReporter
from d2lnotes.runtime.doctor import describe_exit_code

# -P keeps files in the working directory from shadowing modules. Without fd capture, a native
# library's last message reaches the log even if the process then aborts.
KERNEL_COMMAND = [
    *(sys.executable, "-P", "-X", "faulthandler", "-m", "d2lnotes.jupyter.kernel"),
    *("-f", "{connection_file}", "--IPKernelApp.capture_fd_output=False", "--log-level=ERROR"),
]
OUTPUT_TIMEOUT_SECONDS = 60  # for a finished cell's outputs to arrive
MAX_LOG_LINES = 30
SIGKILL_EXIT_CODE = -9
# Errors whose message is written for the user, so it is shown whole and without its type.
USER_ERROR_NAMES = ("ValueError", "FileNotFoundError", "PermissionError", "ConnectionError")
ANSI_COLOR_PATTERN = re.compile(r"\x1b\[[\d;]*m")


class IsolatedKernelManager(AsyncKernelManager):
    """Starts `KERNEL_COMMAND`, whichever kernelspecs the user has installed."""

    process: Popen[bytes] | None = None

    @property
    def kernel_spec(self) -> KernelSpec:
        """The specification of the isolated kernel."""
        return KernelSpec(argv=KERNEL_COMMAND, language="python")

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        """Start the kernel, and keep its process so that its exit code outlives the cleanup."""
        await super().start_kernel(**options)
        self.process = getattr(self.provisioner, "process", None)


class StreamingClient(NotebookClient):
    """A client that also passes the text that cells print to a `ProgressReporter`."""

    reporter: ProgressReporter

    def process_message(
        self, msg: dict[str, Any], cell: NotebookNode, cell_index: int
    ) -> NotebookNode | None:
        """Record the kernel message `msg` in `cell`, and forward it if it is stream output."""
        output = super().process_message(msg, cell, cell_index)
        if output is not None and output.output_type == "stream":
            self.reporter.write_text(output.text)
        return output


def run_chapter(
    path: Path, parameter_texts: dict[str, str], output_path: Path | None
) -> dict[str, float]:
    """Execute a chapter and return its metrics, or raise a ChapterError.

    Args:
        path: The chapter's notebook.
        parameter_texts: Command-line text for each parameter to override.
        output_path: A new .ipynb file for the executed notebook, written even if a cell fails.
    """
    notebook = nbformat.read(path, as_version=4)
    parameters = parse_parameters(notebook, parameter_texts, path.stem)
    if output_path is not None:
        validate_output_path(output_path, ".ipynb")
    executed_notebook, error_message = execute_notebook(notebook, parameters, path.stem)
    if output_path is not None:
        with output_path.open("x", encoding="utf-8") as file:
            nbformat.write(clean_notebook(executed_notebook), file)
    if error_message:
        raise ChapterError(error_message)
    return collect_metrics(executed_notebook)


def execute_notebook(
    notebook: NotebookNode, parameters: dict[str, Any], chapter_name: str
) -> tuple[NotebookNode, str | None]:
    """Execute a copy of `notebook` with the values in `parameters`, up to the first error.

    Returns:
        The executed copy, and an error message or None.
    """
    notebook = _prepare_notebook(notebook, parameters)
    num_code_cells = sum(cell.cell_type == "code" for cell in notebook.cells)
    manager = IsolatedKernelManager()
    with TemporaryFile() as log_file, ProgressReporter(chapter_name, num_code_cells) as reporter:
        try:
            _execute_cells(notebook, manager, reporter, log_file)
            return notebook, None
        except CellExecutionError as error:
            cause = _describe_cell_error(error)
        except RuntimeError:  # the kernel died, while it started or in a cell
            if manager.process is None:
                raise
            cause = _report_dead_kernel(manager.process, log_file, reporter)
    return notebook, f"{chapter_name} stopped at “{reporter.section}”: {cause}"


def _prepare_notebook(notebook: NotebookNode, parameters: dict[str, Any]) -> NotebookNode:
    """Return a copy of `notebook` without outputs, and with a cell that assigns `parameters`."""
    notebook = deepcopy(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    if not parameters:
        return notebook
    from papermill.iorw import load_notebook_node
    from papermill.parameterize import parameterize_notebook

    # papermill.execute_notebook would warn that a parameter annotated `int | None` is unknown.
    notebook = load_notebook_node(notebook)
    return parameterize_notebook(notebook, parameters, kernel_name="python3", language="python")


def _execute_cells(
    notebook: NotebookNode,
    manager: IsolatedKernelManager,
    reporter: ProgressReporter,
    log_file: IO[bytes],
) -> None:
    """Execute `notebook` in place in a new kernel, whose stdout and stderr go to `log_file`."""
    client = StreamingClient(
        notebook,
        manager,
        record_timing=False,
        store_widget_state=False,
        iopub_timeout=OUTPUT_TIMEOUT_SECONDS,
        raise_on_iopub_timeout=True,
        shutdown_kernel="immediate",  # a graceful exit spends over a second unloading torch
    )
    client.reporter = reporter
    client.log.setLevel("CRITICAL")  # its errors are raised too
    with client.setup_kernel(cleanup_kc=True, stdout=log_file, stderr=log_file):
        for index, cell in enumerate(notebook.cells):
            reporter.start_cell(cell)
            client.execute_cell(cell, index)


def _describe_cell_error(error: CellExecutionError) -> str:
    """Describe `error` on one line. For an assert with no message, quote the failed statement."""
    message_lines = [line.strip() for line in error.evalue.strip().splitlines()]
    if message_lines and error.ename in USER_ERROR_NAMES:
        return " ".join(message_lines)
    if message_lines:
        return f"{error.ename}: {message_lines[0]}"
    failed_line_match = re.search(r"-> +\d+ +(.+)", ANSI_COLOR_PATTERN.sub("", error.traceback))
    return f"{error.ename} in `{failed_line_match[1]}`." if failed_line_match else f"{error.ename}."


def _report_dead_kernel(
    process: Popen[bytes], log_file: IO[bytes], reporter: ProgressReporter
) -> str:
    """Write the start and end of the kernel's `log_file` to `reporter`, and return the cause."""
    log_file.seek(0)
    log_lines = log_file.read().decode(errors="replace").strip().splitlines()
    # A crash dump has its cause at the start, and a Python traceback has it at the end.
    if len(log_lines) > MAX_LOG_LINES:
        log_lines[MAX_LOG_LINES // 2 : -MAX_LOG_LINES // 2] = ["..."]
    for line in log_lines:
        reporter.write_text(f"{line}\n")
    exit_code = process.wait()
    cause = f"the kernel died ({describe_exit_code(exit_code)})."
    if exit_code == SIGKILL_EXIT_CODE:
        return f"{cause} The system may have run out of memory."
    return f"{cause} Its output is above." if log_lines else cause
