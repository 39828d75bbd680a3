"""A real JupyterHub on loopback, with the class's configuration and two concurrent students."""

import socket
import stat
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

from d2lnotes import __version__
from d2lnotes.jupyter.chapters import find_chapter
from d2lnotes.runtime.downloads import fetch, get_cache_directory
from tests.helpers.notebooks import make_notebook, read_without_outputs
from tests.helpers.snapshots import snapshot_directory
from tools.browser import (
    CHROMIUM_SKIP_REASON,
    TIMEOUT_SECONDS,
    find_chromium,
    open_chromium,
    start_run_all,
    wait_for_log_match,
)

pytest.importorskip("jupyterhub")
PROXY_PATH = Path(sys.executable).with_name("configurable-http-proxy")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_chromium(), reason=CHROMIUM_SKIP_REASON),
    pytest.mark.skipif(not PROXY_PATH.exists(), reason="no configurable-http-proxy beside Python"),
]
# Only authentication, home directories and ports are overridden, so the test creates no accounts.
CONFIG_TEMPLATE = """
exec(open({class_config_path!r}, encoding="utf-8").read())
c.JupyterHub.authenticator_class = "dummy"
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = {home_template!r}
c.JupyterHub.bind_url, c.JupyterHub.hub_bind_url, c.ConfigurableHTTPProxy.api_url = {urls!r}
c.Spawner.environment["D2LNOTES_CACHE"] = {cache_directory!r}
c.Spawner.args += ["--allow-root"]
c.Spawner.http_timeout = 120
"""
STUDENT_CELL_SOURCE = f"""\
from d2lnotes.runtime.notebook import setup_notebook
setup_notebook("{__version__}")
import pathlib, torch
from d2lnotes.lessons.fine_tuning import explore_freezing
from d2lnotes.models.backbones import load_pretrained_resnet18
pathlib.Path("private.txt").write_text(f"threads: {{torch.get_num_threads()}}")
explore_freezing(load_pretrained_resnet18())"""


@pytest.fixture
def hub_url(tmp_path):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        urls = [f"http://127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]
    config_source = CONFIG_TEMPLATE.format(
        class_config_path=str(Path(__file__).parents[2] / "hub/jupyterhub_config.py"),
        home_template=str(tmp_path / "{username}"),
        urls=urls,
        cache_directory=str(fetch("resnet18").parent),
    )
    (tmp_path / "jupyterhub_config.py").write_text(config_source, encoding="utf-8")
    log_path = tmp_path / "log.txt"
    with log_path.open("w") as log_file:
        hub_process = subprocess.Popen(
            [sys.executable, "-m", "jupyterhub"], cwd=tmp_path, stderr=log_file
        )
    try:
        wait_for_log_match(hub_process, log_path, "JupyterHub is now running")
        yield urls[0]
    finally:
        hub_process.terminate()
        hub_process.wait()


def log_in(page, url, username):
    page.set_default_timeout(TIMEOUT_SECONDS * 1000)
    page.goto(url)
    page.get_by_label("Username").fill(username)
    page.get_by_role("button", name="Sign in").click()


def test_two_concurrent_users_share_one_cache(hub_url, tmp_path):
    expected_cache_snapshot = snapshot_directory(get_cache_directory())
    with open_chromium() as first_page:
        page_by_username = {
            "student1": first_page,
            "student2": first_page.context.browser.new_page(),
        }
        for username, page in page_by_username.items():
            directory = tmp_path / username / "my-notebooks"
            directory.mkdir(parents=True)
            nbformat.write(make_notebook(STUDENT_CELL_SOURCE), directory / "work.ipynb")
            log_in(page, f"{hub_url}/hub/user-redirect/lab/tree/work.ipynb", username)
        for page in page_by_username.values():
            page.get_by_text("| Idle").wait_for()
        for page in page_by_username.values():
            start_run_all(page)
        for username, page in page_by_username.items():
            expect(page.locator(".d2lnotes-view")).to_be_visible(timeout=TIMEOUT_SECONDS * 1000)
            directory = tmp_path / username / "my-notebooks"
            assert (directory / "private.txt").read_text() == "threads: 1"
            expected_notebook = read_without_outputs(find_chapter("02"))
            assert nbformat.read(directory / "02_mnist.ipynb", 4) == expected_notebook
            start_response = page.request.get(f"{hub_url}/user/{username}/")
            assert "/lab/tree/contents.md" in start_response.url
            assert stat.S_IMODE(directory.stat().st_mode) == 0o700
        assert first_page.request.get(f"{hub_url}/user/student1/files/private.txt").ok
        cross_user_response = first_page.request.get(f"{hub_url}/user/student2/files/private.txt")
        assert "threads" not in cross_user_response.text()
    assert snapshot_directory(get_cache_directory()) == expected_cache_snapshot
