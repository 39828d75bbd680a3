"""HTTP downloads through huggingface_hub's session, which trusts the system's certificates.

`hf_hub_download` is not used: it cannot request a byte range, and with no network it retries for
minutes before it reports the error.
"""

import os
from pathlib import Path

import httpx2
from huggingface_hub import hf_hub_url
from huggingface_hub.errors import OfflineModeIsEnabled
from huggingface_hub.utils import build_hf_headers, http_stream_backoff

from d2lnotes import __version__
from d2lnotes.runtime.progress import tqdm

DEFAULT_ENDPOINT = "https://huggingface.co"
# In seconds. The read timeout is long because a mirror may download a file before it responds.
REQUEST_TIMEOUT = httpx2.Timeout(300, connect=5)
MAX_RETRIES = 3  # after HTTP 408, 429 or 5xx, with exponential backoff or the Retry-After delay


def get_hub_url(repo_id: str, file_name: str) -> str:
    """Return the URL of `file_name` in `repo_id`, on the hub or on the mirror in HF_ENDPOINT."""
    # huggingface_hub reads HF_ENDPOINT only at import, but a notebook may set it later.
    endpoint = os.environ.get("HF_ENDPOINT") or DEFAULT_ENDPOINT
    return hf_hub_url(repo_id, file_name, endpoint=endpoint.rstrip("/"))


def download_hub_file(url: str, path: Path, label: str, max_bytes: int | None = None) -> None:
    """Download `url` to `path` with the hub's headers, which include the user's HF_TOKEN.

    httpx2 drops the token when the hub redirects to another host.
    """
    headers = build_hf_headers(library_name="d2lnotes", library_version=__version__)
    download_file(url, path, label, max_bytes, headers)


def download_file(
    url: str,
    path: Path,
    label: str,
    max_bytes: int | None = None,
    headers: dict[str, str] | None = None,
) -> None:
    """Download `url` to `path`, or raise a ConnectionError that gives the cause.

    Args:
        url: The URL to request.
        path: The file to write.
        label: The progress bar's label.
        max_bytes: The number of leading bytes to download, or None for the whole file.
        headers: Additional request headers.
    """
    request_headers = {"Accept-Encoding": "identity", **(headers or {})}
    if max_bytes:
        request_headers["Range"] = f"bytes=0-{max_bytes - 1}"
    try:
        with http_stream_backoff(
            "GET",
            url,
            headers=request_headers,
            timeout=REQUEST_TIMEOUT,
            max_retries=MAX_RETRIES,
            retry_on_exceptions=(),  # report a missing network at once
        ) as response:
            response.raise_for_status()
            _write_response(response, path, label, max_bytes)
    except (httpx2.HTTPError, httpx2.InvalidURL, OfflineModeIsEnabled) as error:
        cause = _describe_error(error, has_token="authorization" in request_headers)
        raise ConnectionError(f"Could not download {url} ({cause}).") from error


def _write_response(
    response: httpx2.Response, path: Path, label: str, max_bytes: int | None
) -> None:
    """Stream the body of `response` to `path`, stopping after `max_bytes` if that is not None."""
    total_bytes = max_bytes or int(response.headers.get("Content-Length", 0))
    progress_bar = tqdm(desc=label, total=total_bytes, unit="B", unit_scale=True, leave=False)
    with progress_bar, path.open("wb") as file:
        for chunk in response.iter_bytes():
            progress_bar.update(file.write(chunk))
            if max_bytes and file.tell() >= max_bytes:  # a mirror may ignore the Range header
                file.truncate(max_bytes)
                break


def _describe_error(error: Exception, has_token: bool) -> str:
    """Return the HTTP status of a failed request, or else the type and message of `error`."""
    response = getattr(error, "response", None)
    if response is None:
        return f"{type(error).__name__}: {error}"
    status_text = f"HTTP {response.status_code} {response.reason_phrase}"
    if has_token and response.status_code == httpx2.codes.UNAUTHORIZED:
        return f"{status_text}: renew or unset HF_TOKEN, or run `hf auth logout`"
    return status_text
