"""A student's copy of the contents page, across edits and new releases."""

import re

import pytest

from d2lnotes.jupyter import chapters
from d2lnotes.jupyter.contents import copy_contents_page


@pytest.fixture
def built_page_path(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("notebooks")
    monkeypatch.setattr(chapters, "NOTEBOOKS_DIRECTORY", directory)
    (directory / "contents.md").write_text("first chapter\n")
    return directory / "contents.md"


@pytest.mark.parametrize("language", ["en", "zh"])
def test_page_links_to_every_copy_and_embeds_a_thumbnail_of_each_chapter(tmp_path, language):
    notebook_paths = chapters.copy_chapters(tmp_path, language)
    page_path = copy_contents_page(tmp_path, language)
    page_text = page_path.read_text("utf-8")
    title_urls = re.findall(r"\]\((\S+)\)\*\*", page_text)
    assert [page_path.parent / url for url in title_urls] == notebook_paths
    assert page_text.count("(data:image/jpeg;base64,") == len(chapters.list_chapters(language))


def test_unedited_page_is_replaced_when_a_release_adds_a_chapter(tmp_path, built_page_path):
    page_path = copy_contents_page(tmp_path, "en")
    page_path.write_bytes(page_path.read_bytes().replace(b"\n", b"\r\n"))  # as git may check out
    built_page_path.write_text("first chapter\nsecond chapter\n")
    assert copy_contents_page(tmp_path, "en") == page_path
    assert "second chapter" in page_path.read_text()
    assert list(tmp_path.iterdir()) == [page_path]


@pytest.mark.parametrize("template", ["my note\n{}", "{}my note\n"])
def test_edited_page_is_kept_and_a_newer_one_is_written_beside_it(
    tmp_path, built_page_path, template
):
    page_path = copy_contents_page(tmp_path, "en")
    edited_text = template.format(page_path.read_text())
    page_path.write_text(edited_text)
    assert copy_contents_page(tmp_path, "en") == page_path

    for new_chapter in ("second chapter", "third chapter"):
        built_page_path.write_text(f"{new_chapter}\n")
        assert copy_contents_page(tmp_path, "en") == tmp_path / "contents-fresh.md"
        assert new_chapter in (tmp_path / "contents-fresh.md").read_text()
    assert page_path.read_text() == edited_text


@pytest.mark.parametrize("content", [b"", b"my own list", b"\xff\xfe"])
def test_unrelated_file_of_the_same_name_is_kept(tmp_path, built_page_path, content):
    (tmp_path / "contents.md").write_bytes(content)
    assert copy_contents_page(tmp_path, "en").name == "contents-fresh.md"
    assert (tmp_path / "contents.md").read_bytes() == content
