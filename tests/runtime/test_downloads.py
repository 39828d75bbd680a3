"""Downloads and the cache, against servers on loopback."""

import hashlib
import io
import os
import shutil
import stat
import subprocess
import sys
import tarfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file, save
from torchvision.datasets.voc import DATASET_YEAR_DICT

from d2lnotes.runtime import downloads, http_client
from d2lnotes.runtime.downloads import (
    DatasetArchives,
    HubWeights,
    fetch,
    get_cache_directory,
    resolve_data_path,
)
from tests.helpers.http_server import FileServer, run_server_in_thread
from tests.helpers.snapshots import snapshot_directory

TOKEN = "hf_test_token"
# The file names and SHA-256 digests in a cache that version 0.1.0 wrote.
DIGEST_BY_0_1_0_FILE_NAME = {
    "resnet18.safetensors": "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    "mobilenet.safetensors": "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    "vgg16.safetensors": "7e2c7b6e1de0017488fc4598d76cccaca15b998223c76493d2cebeea439b33f2",
}


def compute_checksum(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def make_archive(suffix, member_name="dataset/b.png"):
    """Return the bytes of a .zip or .tar that contains dataset/a.png and `member_name`."""
    buffer = io.BytesIO()
    if suffix == ".zip":
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("dataset/a.png", "a")
            archive.writestr(member_name, "b")
    else:
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            archive.addfile(tarfile.TarInfo("dataset/a.png"))
            archive.addfile(tarfile.TarInfo(member_name))
    return buffer.getvalue()


def publish_weights(server, body=b"weights", prefix_bytes=None):
    """Serve `body` from `server` as the weights named "example"."""
    server.body = body
    checksum = compute_checksum(body[:prefix_bytes])
    downloads.WEIGHTS["example"] = HubWeights("owner/model", checksum, prefix_bytes)


def publish_dataset(server, suffix=".zip", member_name="dataset/b.png"):
    """Serve an archive from `server` as the dataset named "example"."""
    server.body = make_archive(suffix, member_name)
    url = f"{server.url}/archive{suffix}"
    downloads.DATASETS["example"] = DatasetArchives({url: compute_checksum(server.body)}, "dataset")


parametrize_download_types = pytest.mark.parametrize(
    "publish_fn", [publish_weights, publish_dataset]
)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "WEIGHTS", dict(downloads.WEIGHTS))
    monkeypatch.setattr(downloads, "DATASETS", {})
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("D2LNOTES_CACHE", str(tmp_path / "缓存 cache"))
    huggingface_hub.close_session()  # a session reads the environment when it is created
    with run_server_in_thread(FileServer()) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"{server.url}/")
        yield server
    huggingface_hub.close_session()


@pytest.fixture
def retry_delays(monkeypatch):
    recorded_delays = []
    monkeypatch.setattr(time, "sleep", recorded_delays.append)
    return recorded_delays


def test_warm_cache_makes_no_request(server):
    publish_weights(server)
    assert fetch("example").read_bytes() == fetch("example").read_bytes() == b"weights"
    assert [path for path, _ in server.requests] == ["/owner/model/resolve/main/model.safetensors"]


def test_corrupt_cache_file_is_downloaded_again(server):
    publish_weights(server)
    fetch("example").write_bytes(b"weig")
    assert fetch("example").read_bytes() == b"weights"
    assert len(server.requests) == 2


def test_unknown_name_error_lists_valid_names():
    with pytest.raises(ValueError, match=r"resnet18.*hotdog.*got 'resnet'"):
        fetch("resnet")


def test_unwritable_cache_is_reported_before_any_request(server):
    publish_weights(server)
    get_cache_directory().write_text("a file in place of the directory")
    with pytest.raises(PermissionError, match="D2LNOTES_CACHE"):
        fetch("example")
    assert not server.requests


@pytest.mark.parametrize("supports_ranges", [True, False])
def test_safetensors_prefix_is_converted_to_valid_file(server, supports_ranges):
    body = save({"a": np.ones(3, "float32"), "b": np.zeros(100, "float32")}, {"format": "pt"})
    publish_weights(server, body, prefix_bytes=len(body) - 400)
    server.supports_ranges = supports_ranges
    tensor_by_name = load_file(fetch("example"))
    assert {name: tensor.tolist() for name, tensor in tensor_by_name.items()} == {"a": [1, 1, 1]}
    assert server.requests[0][1]["Range"] == f"bytes=0-{len(body) - 401}"


@parametrize_download_types
@pytest.mark.parametrize(
    ("attribute", "value", "expected_message"),
    [
        ("num_missing_bytes", 5, "Could not download"),
        ("body", b"other", "changed upstream.*Update d2lnotes"),
        ("error_statuses", [404], "HTTP 404 Not Found"),
        ("error_statuses", [429] * 9, "HTTP 429 Too Many Requests"),
        ("error_statuses", [503] * 9, "HTTP 503"),
    ],
)
def test_failed_download_reports_its_cause_and_is_never_cached(
    server, retry_delays, publish_fn, attribute, value, expected_message
):
    publish_fn(server)
    setattr(server, attribute, value[:] if isinstance(value, list) else value)
    with pytest.raises(ConnectionError, match=expected_message) as error_info:
        fetch("example")
    assert "try again" not in str(error_info.value)
    assert sum(retry_delays) < 10
    assert list(get_cache_directory().iterdir()) == []


@parametrize_download_types
def test_interrupted_download_is_never_cached(server, monkeypatch, publish_fn):
    def interrupt_download(progress_bar, num_bytes):
        raise KeyboardInterrupt

    publish_fn(server)
    monkeypatch.setattr(http_client.tqdm, "update", interrupt_download)
    with pytest.raises(KeyboardInterrupt):
        fetch("example")
    assert list(get_cache_directory().iterdir()) == []


@parametrize_download_types
def test_rate_limited_request_is_retried(server, retry_delays, publish_fn):
    publish_fn(server)
    server.error_statuses = [429, 429]
    assert fetch("example").exists()
    assert len(server.requests) == 3
    assert len(retry_delays) == 2


def test_unreachable_server_is_reported_without_retries(server, retry_delays):
    server.shutdown()
    server.server_close()
    with pytest.raises(ConnectionError, match=r"d2lnotes fetch resnet18.*缓存 cache.*HF_ENDPOINT"):
        fetch("resnet18")
    assert not retry_delays


def test_offline_mode_is_reported_with_the_fix(server, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ConnectionError, match=r"HF_HUB_OFFLINE.*d2lnotes fetch resnet18"):
        fetch("resnet18")
    assert not server.requests


def test_token_is_sent_to_the_hub_but_not_to_its_redirect_target(server):
    publish_weights(server)
    with run_server_in_thread(FileServer()) as storage_server:
        storage_server.body = server.body
        server.redirect_url = storage_server.url
        assert fetch("example").read_bytes() == b"weights"
    assert server.requests[0][1]["Authorization"] == f"Bearer {TOKEN}"
    assert "Authorization" not in storage_server.requests[0][1]


def test_token_is_not_sent_with_a_dataset_request(server):
    publish_dataset(server)
    fetch("example")
    assert TOKEN not in str(server.requests[0][1])


def test_rejected_token_is_named_but_not_printed(server):
    publish_weights(server)
    server.error_statuses = [401]
    with pytest.raises(ConnectionError, match=r"HTTP 401.*HF_TOKEN") as error_info:
        fetch("example")
    assert TOKEN not in str(error_info.value)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on the PATH")
@parametrize_download_types
def test_certificate_is_accepted_only_once_trusted(server, tmp_path, monkeypatch, publish_fn):
    certificate_path, key_path = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=test"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1"]
    command += ["-out", certificate_path, "-keyout", key_path]
    subprocess.run(command, check=True, capture_output=True)
    tls_server = FileServer()
    tls_server.enable_tls(certificate_path, key_path)
    monkeypatch.setenv("HF_ENDPOINT", tls_server.url)
    publish_fn(tls_server)
    with run_server_in_thread(tls_server):
        with pytest.raises(ConnectionError, match=r"(?i)certificate"):
            fetch("example")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate_path))
        huggingface_hub.close_session()
        assert fetch("example").exists()


@pytest.mark.parametrize("suffix", [".zip", ".tar"])
def test_dataset_name_is_fetched_unless_a_path_has_that_name(server, suffix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    publish_dataset(server, suffix)
    directory = resolve_data_path("example")
    assert sorted(path.name for path in directory.iterdir()) == ["a.png", "b.png"]
    assert list(get_cache_directory().iterdir()) == [directory]
    assert resolve_data_path("example") == directory
    assert len(server.requests) == 1
    Path("example").mkdir()
    assert resolve_data_path("example") == Path("example")


def test_dataset_of_two_archives_is_cached_only_when_both_are_extracted(server):
    with run_server_in_thread(FileServer()) as test_server:
        server.body = make_archive(".tar", "dataset/trainval.png")
        test_server.body = make_archive(".tar", "dataset/test.png")
        checksum_by_url = {
            f"{archive_server.url}/archive.tar": compute_checksum(archive_server.body)
            for archive_server in (server, test_server)
        }
        downloads.DATASETS["example"] = DatasetArchives(checksum_by_url, "dataset")
        test_server.error_statuses = [404]
        with pytest.raises(ConnectionError, match="HTTP 404"):
            fetch("example")
        assert list(get_cache_directory().iterdir()) == []
        file_names = sorted(path.name for path in fetch("example").iterdir())
    assert file_names == ["a.png", "test.png", "trainval.png"]


@pytest.mark.parametrize(
    ("name", "torchvision_keys"), [("voc2007", ["2007", "2007-test"]), ("voc2012", ["2012"])]
)
def test_voc_archives_equal_those_of_torchvision(name, torchvision_keys):
    entries = [DATASET_YEAR_DICT[key] for key in torchvision_keys]
    archives = downloads.DATASETS[name]
    assert archives.checksum_by_url == {entry["url"]: f"md5:{entry['md5']}" for entry in entries}
    assert {Path(entry["base_dir"]) for entry in entries} == {Path(archives.subdirectory)}


@pytest.mark.parametrize("suffix", [".zip", ".tar"])
def test_archive_cannot_write_outside_its_directory(server, suffix, tmp_path):
    publish_dataset(server, suffix, member_name="../../../escaped")
    with suppress(ConnectionError):
        fetch("example")
    assert server.requests
    assert not list(tmp_path.rglob("escaped"))


@pytest.mark.parametrize("body", [make_archive(".zip"), b"<html>Moved</html>"], ids=["zip", "html"])
def test_archive_without_checksum_is_verified_by_its_contents(server, body):
    server.body = body
    url = f"{server.url}/archive.zip"
    downloads.DATASETS["example"] = DatasetArchives({url: None}, "dataset", png_digest="0" * 64)
    with pytest.raises(ConnectionError, match="changed upstream"):
        fetch("example")
    assert list(get_cache_directory().iterdir()) == []


@pytest.mark.skipif(os.name == "nt", reason="checks POSIX mode bits")
@parametrize_download_types
def test_download_is_never_owner_only(server, monkeypatch, publish_fn):
    """On Windows, a renamed file keeps the permissions that it inherited from its directory."""
    staging_modes = []
    original_replace = Path.replace

    def record_modes_and_replace(path, destination):
        staging_modes.append(path.parent.stat().st_mode)
        staging_modes.extend(entry.stat().st_mode for entry in get_cache_directory().iterdir())
        return original_replace(path, destination)

    publish_fn(server)
    monkeypatch.setattr(Path, "replace", record_modes_and_replace)
    original_umask = os.umask(0o022)
    try:
        fetch("example")
    finally:
        os.umask(original_umask)
    final_modes = [path.stat().st_mode for path in get_cache_directory().rglob("*")]
    assert staging_modes and final_modes
    assert all(mode & stat.S_IROTH for mode in staging_modes + final_modes)


@pytest.mark.slow
def test_read_only_0_1_0_cache_is_used_without_importing_the_hub_client(tmp_path):
    cache_directory = tmp_path / "cache"
    cache_directory.mkdir()
    for file_name, expected_digest in DIGEST_BY_0_1_0_FILE_NAME.items():
        content = fetch(Path(file_name).stem).read_bytes()
        assert hashlib.sha256(content).hexdigest() == expected_digest
        (cache_directory / file_name).write_bytes(content)
        (cache_directory / file_name).chmod(0o444)
    cache_directory.chmod(0o555)
    expected_snapshot = snapshot_directory(cache_directory)
    expected_mtime = cache_directory.stat().st_mtime_ns  # root could write despite the mode
    script = (
        "import sys; from d2lnotes.runtime.downloads import fetch;"
        "names = ['resnet18', 'mobilenet', 'vgg16'];"
        "print(*(fetch(name).name for name in names), 'huggingface_hub' in sys.modules)"
    )
    with run_server_in_thread(FileServer()) as server:
        environment_overrides = {"D2LNOTES_CACHE": str(cache_directory), "HF_ENDPOINT": server.url}
        command = [sys.executable, "-c", script]
        output = subprocess.check_output(command, env=os.environ | environment_overrides, text=True)
    cache_directory.chmod(0o755)
    assert output.split() == [*DIGEST_BY_0_1_0_FILE_NAME, "False"]
    assert not server.requests
    assert snapshot_directory(cache_directory) == expected_snapshot
    assert cache_directory.stat().st_mtime_ns == expected_mtime


@pytest.mark.skipif("D2LNOTES_TEST_DATA" not in os.environ, reason="D2LNOTES_TEST_DATA is not set")
def test_penn_fudan_digest_matches_the_dataset():
    directory = Path(os.environ["D2LNOTES_TEST_DATA"]) / "PennFudanPed"
    assert downloads.hash_png_files(directory) == downloads.DATASETS["penn_fudan"].png_digest
