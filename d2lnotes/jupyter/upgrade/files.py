"""Finding old notebooks, backing them up, and replacing them.

Every write is atomic, and the backup precedes the replacement. So an interrupted upgrade leaves
the old notebook or the new one under the student's file name, and can be repeated.
"""

__lazy_modules__ = ["nbformat", "d2lnotes.jupyter.upgrade.merge"]  # slow; few starts need them

import os
import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import nbformat

from d2lnotes import __version__
from d2lnotes.jupyter.chapters import EDITION_DIRECTORIES, ChapterError, find_chapter, render_copy
from d2lnotes.jupyter.upgrade.fingerprints import identify_notebook, parse_cells
from d2lnotes.jupyter.upgrade.merge import MergeReport, merge_student_work

BACKUP_PREFIX = "backup-"


def upgrade_notebooks(directory: Path, keep_outputs: bool = False) -> Iterator[str]:
    """Upgrade each chapter of an earlier release in `directory`, and yield a status message.

    The course's cells have their built outputs only if `keep_outputs`.
    """
    for path in _find_notebooks(directory):
        try:
            message = _upgrade_notebook(path, directory, keep_outputs)
        except (OSError, ChapterError) as error:
            message = f"not upgraded, and left unchanged: {error}"
        if message:
            yield f"{path.relative_to(directory)}: {message}"


def _find_notebooks(directory: Path) -> list[Path]:
    """List the notebooks in each edition of `directory` and its subdirectories, except backups."""
    paths = {
        path
        for edition_directory in EDITION_DIRECTORIES.values()
        for pattern in ("*.ipynb", "*/*.ipynb")
        for path in (directory / edition_directory).glob(pattern)
    }
    return sorted(path for path in paths if _is_student_file(path, directory))


def _is_student_file(path: Path, directory: Path) -> bool:
    *parent_names, name = path.relative_to(directory).parts
    is_excluded = any(parent.startswith((".", BACKUP_PREFIX)) for parent in parent_names)
    return path.is_file() and not is_excluded and not name.startswith(".")


def _upgrade_notebook(path: Path, directory: Path, keep_outputs: bool) -> str | None:
    """Upgrade the notebook at `path`; return a summary, or None if it is current or unknown."""
    original_bytes = path.read_bytes()
    try:
        fingerprint = identify_notebook(parse_cells(original_bytes), path.stem)
        if fingerprint is None or fingerprint.version == __version__:
            return None
        old_notebook = nbformat.v4.reads(original_bytes.decode("utf-8-sig"))
    except ValueError, AttributeError, TypeError, KeyError:
        return None  # not a notebook that Jupyter could open

    chapter_path = find_chapter(fingerprint.chapter, fingerprint.language)
    new_notebook = nbformat.v4.reads(render_copy(chapter_path, keep_outputs))
    merge_report = merge_student_work(old_notebook, fingerprint, new_notebook)
    backup_directory = directory / f"{BACKUP_PREFIX}{fingerprint.version}"
    backup_path = _write_backup(
        original_bytes, backup_directory / path.relative_to(directory), path
    )
    if path.read_bytes() != original_bytes:
        raise ChapterError("another program saved it meanwhile. Close it, and run this again.")
    _write_file_atomically(path, f"{nbformat.v4.writes(new_notebook)}\n".encode(), mode_source=path)
    return (
        f"upgraded from {fingerprint.version} to {__version__}, {_describe_merge(merge_report)} "
        f"The old file is {backup_path.relative_to(directory)}."
    )


def _write_backup(content: bytes, backup_path: Path, mode_source: Path) -> Path:
    """Write `content` to `backup_path`, or to a numbered path if that file has other content."""
    backup_path.parent.mkdir(parents=True, exist_ok=True)
    suffixes = ("" if number == 1 else f"-{number}" for number in count(1))
    candidate_paths = (backup_path.with_stem(backup_path.stem + suffix) for suffix in suffixes)
    path = next(
        path for path in candidate_paths if not path.exists() or path.read_bytes() == content
    )
    _write_file_atomically(path, content, mode_source)
    return path


def _write_file_atomically(path: Path, content: bytes, mode_source: Path) -> None:
    """Replace `path` with a file that has `content` and the permissions of `mode_source`."""
    partial_path = path.with_name(f".upgrade-{os.getpid()}.part")
    try:
        with partial_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        shutil.copymode(mode_source, partial_path)
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def _describe_merge(merge_report: MergeReport) -> str:
    """Describe what `merge_report` lists as migrated and as not migrated."""
    count_by_label = {
        "exercise answer": merge_report.num_answers,
        "parameter value": merge_report.num_parameters,
        "added cell": merge_report.num_added_cells,
    }
    migrated_items = [
        f"{item_count} {label}{'s' if item_count > 1 else ''}"
        for label, item_count in count_by_label.items()
        if item_count
    ]
    sentences = [f"with your {', '.join(migrated_items)}." if migrated_items else "as a new copy."]
    if merge_report.edited_cell_numbers:
        cell_numbers = ", ".join(map(str, merge_report.edited_cell_numbers))
        sentences.append(f"Not carried over: your edits to course cells {cell_numbers}.")
    if merge_report.removed_parameters:
        sentences.append(
            f"Not carried over: parameters {', '.join(merge_report.removed_parameters)}."
        )
    if merge_report.missing_names:
        names = ", ".join(sorted(merge_report.missing_names))
        sentences.append(f"Your code uses undefined names (see CHANGELOG.md): {names}.")
    return " ".join(sentences)
