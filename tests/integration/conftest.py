"""The JupyterLab server and the Chromium page that the browser tests share."""

import pytest

from tests.helpers.browser import LabServer
from tools.browser import CHROMIUM_SKIP_REASON, find_chromium, open_chromium, serve_jupyterlab


@pytest.fixture(scope="session")
def lab_server(tmp_path_factory):
    """Serve a directory with the English chapters."""
    directory = tmp_path_factory.mktemp("lab")
    with serve_jupyterlab(directory) as url:
        yield LabServer(directory, url)


@pytest.fixture(scope="module")
def lab_page(lab_server):
    """Yield a Chromium page for one module, and shut down its kernels afterward.

    Playwright occupies the thread's event loop, so a session-wide page would break other modules.
    """
    if not find_chromium():
        pytest.skip(CHROMIUM_SKIP_REASON)
    with open_chromium() as page:
        yield page
        lab_server.shut_down_kernels(page)
