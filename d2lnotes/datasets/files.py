"""Listing directories and reading text files."""

import codecs
import os
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

MAX_FILES = 500_000


class Directory:
    """The tree of directories from `path` down to the `image_paths` below it."""

    def __init__(self, path: Path, image_paths: Sequence[Path]) -> None:
        self.path = path
        self.name = normalize_name(path.name)
        self.image_paths = image_paths
        depth = len(path.parts)
        paths_by_child: dict[str, list[Path]] = {}
        for image_path in image_paths:
            parts = image_path.parts
            if len(parts) > depth + 1:
                paths_by_child.setdefault(parts[depth], []).append(image_path)
        self.children = [Directory(path / name, paths) for name, paths in paths_by_child.items()]
        self.child_names = {child.name for child in self.children}
        self.has_own_images = len(image_paths) > sum(map(len, paths_by_child.values()))


def assign_to_images(value_by_directory: Mapping[Directory, str]) -> dict[Path, str]:
    """Map each image below a key of `value_by_directory` to that key's value."""
    return {
        path: value
        for directory, value in value_by_directory.items()
        for path in directory.image_paths
    }


def list_files(directory: str | Path) -> list[Path]:
    """List the files below `directory` in name order, following links and skipping hidden files."""
    root = Path(directory).expanduser()
    if not root.is_dir():
        cause = "is a file" if root.exists() else "does not exist"
        raise FileNotFoundError(f"{root} {cause}: pass the directory that contains the dataset.")
    files: list[Path] = []
    for parent, subdirectory_names, file_names in root.walk(follow_symlinks=True):
        # A link to an ancestor would make the walk endless.
        ancestors = {path.resolve() for path in (parent, *parent.parents)}
        subdirectory_names[:] = [
            name
            for name in subdirectory_names
            if not _is_hidden(name) and (parent / name).resolve() not in ancestors
        ]
        files += [parent / name for name in file_names if not _is_hidden(name)]
        if len(files) > MAX_FILES:
            raise ValueError(f"{root} contains over {MAX_FILES:,} files: pass a smaller directory.")
    return sorted(files, key=lambda path: path.parts)


def read_text(path: Path, encoding: str = "utf-8") -> str:
    """Decode `path` with `encoding`, removing the byte-order mark and normalizing newlines."""
    try:
        text = path.read_text(encoding=encoding)
    except LookupError as error:
        raise ValueError(
            f'encoding must name a text codec, such as "utf-8" or "gb18030", got {encoding!r}.'
        ) from error
    except UnicodeError as error:
        byte_offset = getattr(error, "start", 0)
        example_encoding = "utf-8" if codecs.lookup(encoding).name.startswith("gb") else "gb18030"
        raise ValueError(
            f"{path} is not valid {encoding} at byte offset {byte_offset}: repair the file, or "
            "set the encoding parameter to the encoding that it was saved in, as in "
            f'encoding="{example_encoding}".'
        ) from error
    return text.removeprefix("\ufeff")


def read_lines(path: Path, encoding: str = "utf-8") -> list[str]:
    """Return the stripped, non-blank lines of `path`, decoded with `encoding`."""
    return [line.strip() for line in read_text(path, encoding).split("\n") if line.strip()]


def normalize_name(name: str) -> str:
    """Strip `name` and convert it to Unicode NFC, since macOS stores accents decomposed."""
    return unicodedata.normalize("NFC", name).strip()


def find_common_directory(paths: Sequence[Path]) -> Path:
    """Return the deepest directory that contains all of `paths`."""
    return Path(os.path.commonpath({path.parent for path in paths}))


def subsample_evenly[Item](items: Sequence[Item], max_count: int) -> list[Item]:
    """Select at most `max_count` evenly spaced `items`, starting with the first."""
    num_selected = min(max_count, len(items))
    return [items[index * len(items) // num_selected] for index in range(num_selected)]


def _is_hidden(name: str) -> bool:
    """Return whether `name` denotes a dotfile or an operating system's metadata directory."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")
