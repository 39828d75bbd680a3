"""A notebook's first cell: the version warning and the thread limit."""

import os
import subprocess
import sys

import pytest

from d2lnotes import __version__

pytestmark = pytest.mark.slow
SETUP_SCRIPT = f"""\
from d2lnotes.runtime.notebook import setup_notebook
setup_notebook("{__version__}")
"""


def run_script_after_setup(script, **environment_overrides):
    """Run `setup_notebook`, then `script`, in a subprocess with `environment_overrides` set."""
    environment = os.environ | environment_overrides
    environment.pop("OMP_NUM_THREADS", None)
    command = [sys.executable, "-c", SETUP_SCRIPT + script]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_only_a_notebook_of_another_version_prints_a_warning():
    (warning,) = run_script_after_setup("setup_notebook('0.0.1')").stderr.splitlines()
    assert f"is for d2lnotes 0.0.1, but {__version__} is installed" in warning
    assert "`d2lnotes copy` or `d2lnotes lab`" in warning


def test_every_thread_pool_is_limited_to_cpu_quota():
    script = """\
import sklearn.cluster, threadpoolctl, torch
print({torch.get_num_threads(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())})
"""
    assert run_script_after_setup(script, CPU_LIMIT="1.5").stdout.strip() == "{1}"


def test_progress_bar_starts_no_subprocess():
    script = """\
import psutil
from d2lnotes.runtime.progress import tqdm
list(tqdm(range(3)))
print(psutil.Process().children())
"""
    assert run_script_after_setup(script).stdout.strip() == "[]"
