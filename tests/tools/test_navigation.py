"""The links between the built chapters, and the generated contents page."""

import re
from base64 import b64encode
from io import BytesIO

import nbformat
import pytest
from PIL import Image

from d2lnotes.export.homework import build_assignment
from d2lnotes.export.html_page import write_html_page
from d2lnotes.jupyter.chapters import ChapterError, find_chapter, list_notebooks
from tools.build_notebooks import build_contents, find_stale_contents, read_editions
from tools.navigation import THUMBNAIL_HEIGHT, THUMBNAIL_WIDTH, read_headings

SOURCE_TEMPLATE = """\
# %% [markdown] description="About {name}."
# # Title {name}

# %% [markdown] lang="zh" description="关于 {name}。"
# # 标题 {name}
"""


def add_chapter(directory, name, cover_size=None):
    """Write the source and both built editions of a chapter; return the source's path."""
    for subdirectory_name in ("src", "zh"):
        (directory / subdirectory_name).mkdir(exist_ok=True)
    source_path = directory / f"src/{name}.py"
    source_path.write_text(SOURCE_TEMPLATE.format(name=name), encoding="utf-8")
    notebook = read_editions(source_path)["en"]
    if cover_size:
        png_buffer = BytesIO()
        Image.new("RGB", cover_size, "red").save(png_buffer, "png")
        cover = {"image/png": b64encode(png_buffer.getvalue()).decode()}
        notebook.cells[0].attachments = {"cover": cover}
    for edition_directory in (directory, directory / "zh"):
        nbformat.write(notebook, edition_directory / f"{name}.ipynb")
    return source_path


def test_last_chapter_links_to_the_appendix_and_the_appendix_to_the_contents(tmp_path):
    appendix_path, chapter_path = (add_chapter(tmp_path, name) for name in ("appendix_b", "01_a"))
    assert [edition.cells[-1].source for edition in read_editions(chapter_path).values()] == [
        "Next: [Title appendix_b](appendix_b.ipynb)\n\n[Contents](contents.md)",
        "接下来：[标题 appendix_b](appendix_b.ipynb)\n\n[目录](contents.md)",
    ]
    assert read_editions(appendix_path)["en"].cells[-1].source == "[Contents](contents.md)"


def test_contents_list_a_new_chapter_in_both_languages(tmp_path):
    add_chapter(tmp_path, "01_a", cover_size=(90, 10))
    build_contents(tmp_path)
    assert find_stale_contents(tmp_path) == []
    add_chapter(tmp_path, "00_b", cover_size=(10, 90))
    assert tmp_path / "zh/contents.md" in find_stale_contents(tmp_path)
    build_contents(tmp_path)
    assert re.findall("About (.+).", (tmp_path / "contents.md").read_text()) == ["00_b", "01_a"]
    chinese_text = (tmp_path / "zh/contents.md").read_text("utf-8")
    assert "[标题 00_b](00_b.ipynb)" in chinese_text and "关于 00_b。" in chinese_text
    for name in ("00_b", "01_a"):
        with Image.open(tmp_path / f"zh/thumbnails/{name}.jpg") as thumbnail:
            assert thumbnail.size == (THUMBNAIL_WIDTH, THUMBNAIL_HEIGHT)


def test_missing_description_is_rejected(tmp_path):
    (tmp_path / "01_a.py").write_text("# %% [markdown]\n# # Title\n")
    with pytest.raises(ChapterError, match=r"01_a\.py has no description"):
        read_headings(tmp_path / "01_a.py")


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_built_notebook_ends_with_links_to_existing_files(language):
    paths = list_notebooks(language)
    for index, path in enumerate(paths):
        urls = re.findall(r"\]\((\S+)\)", nbformat.read(path, 4).cells[-1].source)
        next_names = [next_path.name for next_path in paths[index + 1 : index + 2]]
        assert urls == [*next_names, "contents.md"]
        assert all((path.parent / url).is_file() for url in urls)


@pytest.mark.slow
def test_homework_and_html_export_omit_the_links(tmp_path):
    notebook = nbformat.read(find_chapter("04"), 4)
    assert "contents.md" in notebook.cells[-1].source
    assert "contents.md" not in nbformat.writes(build_assignment(notebook, "en"))
    write_html_page(find_chapter("04"), tmp_path / "a.html")
    assert "contents.md" not in (tmp_path / "a.html").read_text("utf-8")
