"""A student's copy of the contents page, which is kept current without overwriting an edit.

The page is Markdown, because JupyterLab starts a kernel for any notebook that it opens. Its last
line holds the checksum of the generated text, which tells an edited page from an outdated one.
"""

import hashlib
import re
from base64 import b64encode
from itertools import chain
from pathlib import Path

from d2lnotes.jupyter.chapters import (
    EDITION_DIRECTORIES,
    get_edition_directory,
    iterate_fresh_paths,
    write_text_atomically,
)

CONTENTS_NAME = "contents.md"
THUMBNAIL_DIRECTORY_NAME = "thumbnails"
THUMBNAIL_PATH_PATTERN = re.compile(rf"{THUMBNAIL_DIRECTORY_NAME}/\w+\.jpg")
CHECKSUM_PATTERN = re.compile(r"<!-- d2lnotes contents \w+ -->\n?")


def copy_contents_page(directory: Path, language: str) -> Path:
    """Write the current contents page of the edition `language` into `directory`; return its path.

    An edited page stays as it is. If it is also outdated, the current one is written beside it.
    """
    page_text = _read_page_with_thumbnails(language)
    checksum_line = _format_checksum_line(page_text)
    contents_path = directory / EDITION_DIRECTORIES[language] / CONTENTS_NAME
    for path in chain([contents_path], iterate_fresh_paths(contents_path)):
        existing_text = path.read_text("utf-8", errors="replace") if path.is_file() else ""
        if checksum_line.strip() in existing_text:
            break
        if not path.exists(follow_symlinks=False) or _is_unedited(existing_text):
            write_text_atomically(path, page_text + checksum_line)
            break
    return path


def _read_page_with_thumbnails(language: str) -> str:
    """Read the built page of the edition `language`, with each thumbnail as a data URL."""
    edition_directory = get_edition_directory(language)

    def format_data_url(path_match: re.Match[str]) -> str:
        jpeg_bytes = (edition_directory / path_match[0]).read_bytes()
        return f"data:image/jpeg;base64,{b64encode(jpeg_bytes).decode('ascii')}"

    page_text = (edition_directory / CONTENTS_NAME).read_text("utf-8")
    return THUMBNAIL_PATH_PATTERN.sub(format_data_url, page_text) + "\n"


def _format_checksum_line(page_text: str) -> str:
    return f"<!-- d2lnotes contents {hashlib.sha256(page_text.encode()).hexdigest()[:16]} -->\n"


def _is_unedited(text: str) -> bool:
    """Return whether `text` ends in the checksum line of what precedes that line."""
    page_text = CHECKSUM_PATTERN.sub("", text)
    return text == page_text + _format_checksum_line(page_text)
