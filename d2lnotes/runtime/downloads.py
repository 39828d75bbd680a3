"""The cache of pretrained weights and public datasets, which are too large to bundle."""

import hashlib
import json
import os
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pooch

from d2lnotes.runtime.staging import create_staging_directory

D2L_URL = "http://d2l-data.s3-accelerate.amazonaws.com"
VOC_URL = "https://thor.robots.ox.ac.uk/pascal/VOC"
HUB_FILE_NAME = "model.safetensors"
HEADER_SIZE_BYTES = 8  # a safetensors file starts with the size of its JSON header


@dataclass(frozen=True)
class HubWeights:
    """A safetensors file on the Hugging Face hub. Checksums read "algorithm:hex digest".

    Attributes:
        repo_id: The hub repository.
        checksum: Checksum of the downloaded bytes.
        prefix_bytes: The number of leading bytes to download, or None for the whole file.
        trimmed_checksum: Checksum of that prefix after its header is trimmed to match it.
    """

    repo_id: str
    checksum: str
    prefix_bytes: int | None = None
    trimmed_checksum: str | None = None


@dataclass(frozen=True)
class DatasetArchives:
    """The zip or tar archives of a dataset, which are extracted into one directory.

    Attributes:
        checksum_by_url: Each archive's checksum as "algorithm:hex digest", if one is published.
        subdirectory: The dataset's path inside the archives.
        png_digest: `hash_png_files` of the extracted dataset, if a checksum is None.
    """

    checksum_by_url: dict[str, str | None]
    subdirectory: str
    png_digest: str | None = None


WEIGHTS = {
    "resnet18": HubWeights(
        "timm/resnet18.tv_in1k",
        "sha256:694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    ),
    "mobilenet": HubWeights(
        "timm/mobilenetv3_large_100.ra_in1k",
        "sha256:f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    ),
    "vgg16": HubWeights(
        "timm/vgg16.tv_in1k",
        "sha256:d7d175e1efcf3c245e9f8f2dd2643071784a0867e18e7ace320ddc2836fae3ff",
        prefix_bytes=58_861_562,  # the convolutions; the fully connected layers add 495 MB
        trimmed_checksum="sha256:7e2c7b6e1de0017488fc4598d76cccaca15b998223c76493d2cebeea439b33f2",
    ),
    "dinov2": HubWeights(
        "timm/vit_small_patch14_dinov2.lvd142m",
        "sha256:04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    ),
}
DATASETS = {
    "hotdog": DatasetArchives(
        {f"{D2L_URL}/hotdog.zip": "sha1:fba480ffa8aa7e0febbb511d181409f899b9baa5"}, "hotdog"
    ),
    "penn_fudan": DatasetArchives(
        {"https://www.cis.upenn.edu/~jshi/ped_html/PennFudanPed.zip": None},
        "PennFudanPed",
        png_digest="eaddb27886629599413cd03e58dca57c9e17f9cfd8f916c5b89ee5da6e869793",
    ),
    "voc2007": DatasetArchives(
        {
            f"{VOC_URL}/voc2007/VOCtrainval_06-Nov-2007.tar": (
                "md5:c52e279531787c972589f7e41ab4ae64"
            ),
            f"{VOC_URL}/voc2007/VOCtest_06-Nov-2007.tar": "md5:b6e924de25625d8de591ea690078ad9f",
        },
        "VOCdevkit/VOC2007",
    ),
    "voc2012": DatasetArchives(
        {f"{VOC_URL}/voc2012/VOCtrainval_11-May-2012.tar": "md5:6cd6e144f989b92b3379bac3b3de84fd"},
        "VOCdevkit/VOC2012",
    ),
}


def fetch(name: str) -> Path:
    """Return the cached file or directory for `name`, downloading it if missing or corrupt.

    Args:
        name: A key of `WEIGHTS` or `DATASETS`.
    """
    cache_path = get_cache_path(name)
    if is_cached(name):
        return cache_path
    download_fn = _download_weights if name in WEIGHTS else _download_dataset
    unwritable_message = (
        f"{cache_path} is missing or corrupt, and cannot be written: ask the directory's owner to "
        "run `d2lnotes fetch`, or set D2LNOTES_CACHE to a writable directory"
    )
    # Only a complete, verified download is renamed to `cache_path`.
    with create_staging_directory(cache_path.parent, unwritable_message) as staging_directory:
        staged_path = download_fn(name, staging_directory)
        if not is_cached(name):  # another kernel may have finished first
            staged_path.replace(cache_path)
    return cache_path


def resolve_data_path(data: str | Path) -> Path:
    """Return `data` as a path, or fetch the dataset of that name if no such path exists."""
    path = Path(data).expanduser()
    if str(data) in DATASETS and not path.exists():
        return fetch(str(data))
    return path


def get_cache_directory() -> Path:
    """Return the directory in D2LNOTES_CACHE, or else the user's default cache directory."""
    return Path(os.environ.get("D2LNOTES_CACHE") or pooch.os_cache("d2lnotes")).expanduser()


def get_cache_path(name: str) -> Path:
    """Return the path in the cache of the weights or dataset called `name`."""
    if name in WEIGHTS:
        return get_cache_directory() / f"{name}.safetensors"
    if name in DATASETS:
        return get_cache_directory() / name
    raise ValueError(f"name must be one of {', '.join([*WEIGHTS, *DATASETS])}, got {name!r}.")


def is_cached(name: str) -> bool:
    """Return whether `name` is in the cache. Weights must also match their checksum."""
    cache_path = get_cache_path(name)
    if name in DATASETS:
        return cache_path.is_dir()
    checksum = WEIGHTS[name].trimmed_checksum or WEIGHTS[name].checksum
    return cache_path.is_file() and pooch.hashes.hash_matches(str(cache_path), checksum)


def hash_png_files(directory: Path) -> str:
    """Return one SHA-256 hex digest of the relative paths and bytes of the PNGs in `directory`."""
    relative_paths = [path.relative_to(directory).as_posix() for path in directory.rglob("*.png")]
    digest = hashlib.sha256()
    for relative_path in sorted(relative_paths):
        file_digest = hashlib.sha256((directory / relative_path).read_bytes()).digest()
        digest.update(relative_path.encode() + file_digest)
    return digest.hexdigest()


def _download_weights(name: str, staging_directory: Path) -> Path:
    """Download and verify the weights called `name`, and return the file's path."""
    from d2lnotes.runtime import http_client  # slow to import, and a warm cache does not need it

    weights = WEIGHTS[name]
    path = staging_directory / HUB_FILE_NAME
    url = http_client.get_hub_url(weights.repo_id, HUB_FILE_NAME)
    try:
        http_client.download_hub_file(url, path, name, weights.prefix_bytes)
    except ConnectionError as error:
        raise ConnectionError(f"{error} {_describe_offline_fix(name)}") from error
    if not pooch.hashes.hash_matches(str(path), weights.checksum):
        raise ConnectionError(_describe_mismatch(name, url))
    if weights.prefix_bytes:
        _trim_safetensors_header(path)
    return path


def _download_dataset(name: str, staging_directory: Path) -> Path:
    """Download, verify and extract the dataset called `name`, and return its directory."""
    archives = DATASETS[name]
    extraction_directory = staging_directory / "files"
    for url, checksum in archives.checksum_by_url.items():
        try:
            _extract_remote_archive(name, url, checksum, extraction_directory)
        except ConnectionError as error:
            raise ConnectionError(f"{error} {_describe_offline_fix(name)}") from error
        except (ValueError, zipfile.BadZipFile, tarfile.TarError) as error:
            raise ConnectionError(_describe_mismatch(name, url)) from error
    directory = extraction_directory / archives.subdirectory
    if archives.png_digest and hash_png_files(directory) != archives.png_digest:
        raise ConnectionError(_describe_mismatch(name, ", ".join(archives.checksum_by_url)))
    return directory


def _extract_remote_archive(name: str, url: str, checksum: str | None, directory: Path) -> None:
    """Extract the archive at `url` into `directory`. Raise ValueError if `checksum` differs."""
    from d2lnotes.runtime import http_client

    processor_class = pooch.Unzip if url.endswith(".zip") else pooch.Untar
    pooch.get_logger().setLevel("WARNING")
    pooch.retrieve(
        url,
        checksum,
        fname="archive",
        path=directory.parent,
        processor=processor_class(extract_dir=directory.name),
        downloader=lambda url, path, _: http_client.download_file(url, Path(path), name),
    )
    (directory.parent / "archive").unlink()


def _describe_offline_fix(name: str) -> str:
    return (
        f"Run `d2lnotes fetch {name}` on a machine that can download it, and copy the result into "
        f"{get_cache_directory()}; or, for weights, set HF_ENDPOINT to a mirror."
    )


def _describe_mismatch(name: str, url: str) -> str:
    return (
        f"{url} does not match its checksum, so it was not cached: the file has changed upstream, "
        "or a mirror or proxy serves a different one. Update d2lnotes, or copy "
        f"{get_cache_path(name).name} from another machine's cache into {get_cache_directory()}."
    )


def _trim_safetensors_header(path: Path) -> None:
    """Remove the header entries of missing tensors from the truncated safetensors file `path`."""
    with path.open("r+b") as file:
        header_size = int.from_bytes(file.read(HEADER_SIZE_BYTES), "little")
        header = json.loads(file.read(header_size))
        header.pop("__metadata__", None)
        data_size = path.stat().st_size - HEADER_SIZE_BYTES - header_size
        trimmed_header = {
            key: entry for key, entry in header.items() if entry["data_offsets"][1] <= data_size
        }
        file.seek(HEADER_SIZE_BYTES)
        file.write(json.dumps(trimmed_header, separators=(",", ":")).encode().ljust(header_size))
