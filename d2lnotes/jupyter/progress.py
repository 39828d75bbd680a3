"""Progress of a notebook's execution, and the text that its cells print, on standard error."""

import re
import sys
from threading import Event, Thread
from typing import Self

from nbformat import NotebookNode
from tqdm import tqdm

BAR_FORMAT = "{desc} {n_fmt}/{total_fmt} |{bar:20}| {elapsed}{postfix}"
REFRESH_INTERVAL_SECONDS = 1


class ProgressReporter:
    """A context manager that shows a progress bar in a terminal, and otherwise logs each section.

    Attributes:
        section: The heading above the cell that is running.
    """

    def __init__(self, chapter_name: str, num_code_cells: int) -> None:
        self.section = "Setup"
        self._chapter_name = chapter_name
        self._partial_line = ""
        self._is_terminal = sys.stderr.isatty()
        self._finished = Event()
        self._bar = tqdm(
            desc=chapter_name,
            total=num_code_cells,
            bar_format=BAR_FORMAT,
            postfix=self.section,
            disable=not self._is_terminal,
        )

    def __enter__(self) -> Self:
        Thread(target=self._run_refresh_loop, daemon=True).start()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._flush_partial_line()
        self._finished.set()
        self._bar.close()

    def start_cell(self, cell: NotebookNode) -> None:
        """Advance the progress bar for a code `cell`, or report the heading of a Markdown one."""
        self._flush_partial_line()
        if cell.cell_type == "code":
            self._bar.update()
        elif heading_match := re.match(r"##+ (.+)", cell.source):
            self.section = heading_match[1]
            self._bar.set_postfix_str(self.section)
            if not self._is_terminal:
                self.write_text(f"[{self._chapter_name}] {self.section}\n")

    def write_text(self, text: str) -> None:
        """Write the complete lines of `text` above the bar, and buffer the remainder."""
        *lines, self._partial_line = (self._partial_line + text).split("\n")
        for line in lines:
            tqdm.write(line, file=sys.stderr)

    def _flush_partial_line(self) -> None:
        if self._partial_line:
            self.write_text("\n")

    def _run_refresh_loop(self) -> None:
        """Redraw the progress bar every `REFRESH_INTERVAL_SECONDS` until the context exits."""
        while not self._finished.wait(REFRESH_INTERVAL_SECONDS):
            self._bar.refresh()
