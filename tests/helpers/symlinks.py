"""Symbolic links for tests. Windows allows them only to administrators and in Developer Mode."""

import pytest


def create_symlink_or_skip(link_path, target_path):
    """Link `link_path` to `target_path`, or skip the test if the user may not create symlinks."""
    link_path.parent.mkdir(parents=True, exist_ok=True)
    is_directory = (link_path.parent / target_path).is_dir()
    try:
        link_path.symlink_to(target_path, target_is_directory=is_directory)
    except FileExistsError:
        raise
    except OSError as error:
        pytest.skip(f"cannot create a symbolic link: {error}")
