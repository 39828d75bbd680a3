"""Access to the public datasets in the directory D2LNOTES_TEST_DATA."""

import os
from pathlib import Path

import pytest


def get_public_dataset_or_skip(name):
    """Return the path of the dataset `name`, or skip the test if it is not available."""
    directory = os.environ.get("D2LNOTES_TEST_DATA")
    if directory is None or not (Path(directory) / name).exists():
        pytest.skip(f"needs {name} in D2LNOTES_TEST_DATA")
    return Path(directory) / name
