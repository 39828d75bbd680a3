"""Execution of small notebooks in a real kernel."""

import json
import os
import subprocess
import sys

import nbformat
import pytest

from d2lnotes.jupyter import execute
from d2lnotes.jupyter.chapters import ChapterError
from d2lnotes.jupyter.execute import execute_notebook, run_chapter
from tests.helpers.notebooks import make_notebook

pytestmark = pytest.mark.slow
COLAB_CONFIG_SOURCE = "c.IPKernelApp.kernel_class = 'absent_colab_module.Kernel'"


@pytest.mark.parametrize(
    ("source", "expected_cause"),
    [
        ("assert 1 + 1 == 3", "AssertionError in `assert 1 + 1 == 3`."),
        ("raise ValueError('a.txt is empty:\\n  add labels.')", "a.txt is empty: add labels."),
        ("raise RuntimeError('no memory\\ndetails')", "RuntimeError: no memory"),
        ("import os; os._exit(3)", "the kernel died (exit code 3)."),
    ],
)
def test_error_message_names_the_section_and_the_cause(source, expected_cause):
    _, error_message = execute_notebook(make_notebook("## Sums", source), {}, "99_test")
    assert error_message == f"99_test stopped at “Sums”: {expected_cause}"


def test_crashed_kernel_shows_its_error_output(capsys):
    source = "import os; os.write(2, b'OMP: Error #15\\n'); os.abort()"
    _, error_message = execute_notebook(make_notebook(source), {}, "99_test")
    assert "the kernel died" in error_message
    assert "OMP: Error #15" in capsys.readouterr().err


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGKILL")
def test_killed_kernel_is_reported_as_possibly_out_of_memory():
    source = "import signal; signal.raise_signal(signal.SIGKILL)"
    _, error_message = execute_notebook(make_notebook(source), {}, "99_test")
    assert "out of memory" in error_message


def test_kernel_that_cannot_start_shows_its_error_output(monkeypatch, capsys):
    monkeypatch.setattr(execute, "KERNEL_COMMAND", [sys.executable, "-c", "import absent_module"])
    _, error_message = execute_notebook(make_notebook("1"), {}, "99_test")
    assert "the kernel died (exit code 1)" in error_message
    assert "No module named 'absent_module'" in capsys.readouterr().err


@pytest.mark.parametrize("source", ["1 / 0", "import os; os._exit(1)"])
def test_failed_run_is_saved_without_stale_outputs(tmp_path, source):
    notebook = make_notebook("print('before')", source, "print('after')")
    notebook.cells[2].outputs = [nbformat.v4.new_output("stream", name="stdout", text="stale")]
    nbformat.write(notebook, tmp_path / "99_test.ipynb")
    with pytest.raises(ChapterError, match="99_test stopped"):
        run_chapter(tmp_path / "99_test.ipynb", {}, tmp_path / "result.ipynb")
    first_cell, _, last_cell = nbformat.read(tmp_path / "result.ipynb", 4).cells
    assert first_cell.outputs[0].text == "before\n"
    assert last_cell.outputs == []


def write_user_config(directory, monkeypatch):
    config_directory = directory / "ipython/profile_default"
    config_directory.mkdir(parents=True)
    (config_directory / "ipython_kernel_config.py").write_text(COLAB_CONFIG_SOURCE)
    return config_directory


def write_system_config(directory, monkeypatch):
    """Write a configuration under `directory` that IPython loads as system-wide configuration."""
    config_directory = directory / "etc"
    config_directory.mkdir()
    (config_directory / "ipython_config.py").write_text(COLAB_CONFIG_SOURCE)
    (directory / "sitecustomize.py").write_text(
        "from IPython.core import application\n"
        f"application.SYSTEM_CONFIG_DIRS.append({str(config_directory)!r})"
    )
    monkeypatch.setenv("PYTHONPATH", str(directory), prepend=os.pathsep)
    return config_directory


@pytest.mark.parametrize("write_config", [write_user_config, write_system_config])
def test_kernel_ignores_ipython_configuration(tmp_path, monkeypatch, write_config):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    startup_directory = write_config(tmp_path, monkeypatch) / "startup"
    startup_directory.mkdir()
    (startup_directory / "00.py").write_text("startup_has_run = True")
    ipykernel_command = [sys.executable, "-m", "ipykernel_launcher", "-f", tmp_path / "kernel.json"]
    ipykernel_process = subprocess.run(
        ipykernel_command, capture_output=True, text=True, timeout=120
    )
    assert "absent_colab_module" in ipykernel_process.stderr

    notebook = make_notebook("assert 'startup_has_run' not in globals()")
    assert execute_notebook(notebook, {}, "99_test")[1] is None


def test_kernel_ignores_installed_kernelspecs_and_the_working_directory(tmp_path, monkeypatch):
    kernelspec_directory = tmp_path / "kernels/python3"
    kernelspec_directory.mkdir(parents=True)
    kernelspec = {"argv": [sys.executable, "-c", "raise SystemExit(1)"], "display_name": "broken"}
    (kernelspec_directory / "kernel.json").write_text(json.dumps(kernelspec))
    (tmp_path / "random.py").write_text("raise SystemExit(1)")
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert execute_notebook(make_notebook("import random"), {}, "99_test")[1] is None
