"""Staging directories, in which files are completed before they are moved to their final paths."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def create_staging_directory(parent_directory: Path, unwritable_message: str) -> Iterator[Path]:
    """Create a hidden directory in `parent_directory`, and delete it on exit.

    `TemporaryDirectory` is unsuitable: on Windows, a file that is renamed out of one keeps its
    owner-only permissions, so other users could not read it.

    Raises:
        PermissionError: with `unwritable_message` and the cause, if it cannot be created.
    """
    staging_directory = parent_directory / f".{uuid.uuid4().hex[:12]}.part"
    try:
        staging_directory.mkdir(parents=True)
    except OSError as error:
        raise PermissionError(f"{unwritable_message} ({error.strerror}).") from error
    try:
        yield staging_directory
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
