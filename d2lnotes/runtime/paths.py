"""Paths of the bundled data and the built notebooks, in an installed wheel or in a checkout."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
_IS_WHEEL_INSTALL = (_PACKAGE_DIRECTORY / "data").is_dir()
_RESOURCE_ROOT = _PACKAGE_DIRECTORY if _IS_WHEEL_INSTALL else _PACKAGE_DIRECTORY.parent

DATA_DIRECTORY = _RESOURCE_ROOT / "data"
NOTEBOOKS_DIRECTORY = _RESOURCE_ROOT / "notebooks"
BUNDLED_TEXT_NAMES = ("moby_dick", "tang_poems")  # accepted in place of a path
