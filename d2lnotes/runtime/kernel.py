"""The Jupyter kernel that runs this process, if any, and the interrupts of its cells."""

import sys
from typing import Any

_interrupted_request_id: str | None = None


def get_kernel_shell() -> Any:
    """Return the IPython shell of this Jupyter kernel, or None in a script or a terminal."""
    ipython = sys.modules.get("IPython")  # avoids its import time in a script
    shell = ipython.get_ipython() if ipython else None
    return shell if hasattr(shell, "kernel") else None


def defer_interrupt() -> None:
    """Let the running cell finish after an interrupt, and then cancel the cells queued after it."""
    global _interrupted_request_id
    _interrupted_request_id = _get_request_id()
    get_kernel_shell().events.register("post_run_cell", _cancel_queued_cells)


def is_cell_interrupted() -> bool:
    """Return whether the running cell, or widget callback, has called `defer_interrupt`."""
    return _interrupted_request_id is not None and _interrupted_request_id == _get_request_id()


def _get_request_id() -> str:
    """Return the id of the message that the kernel is handling."""
    return get_kernel_shell().get_parent()["header"]["msg_id"]


def _cancel_queued_cells(result: Any) -> None:
    """Mark the `result` of an interrupted cell as failed, so that the kernel aborts its queue."""
    if is_cell_interrupted() and result.success:
        result.error_in_exec = KeyboardInterrupt()
