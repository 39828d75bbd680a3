"""Detecting changes to a directory."""


def snapshot_directory(directory):
    """Return the modification time of each file below `directory` by relative path, except .pyc."""
    paths = [path for path in directory.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    return {path.relative_to(directory).as_posix(): path.stat().st_mtime_ns for path in paths}
