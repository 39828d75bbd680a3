import pytest

from d2lnotes.runtime.progress import NotebookProgressBar


@pytest.fixture
def mime_bundles(monkeypatch):
    """Record the data of every displayed or updated output."""
    bundles = []
    for method_name in ("display", "update"):
        monkeypatch.setattr(
            f"IPython.display.DisplayHandle.{method_name}",
            lambda _, bundle, raw: bundles.append(bundle),
        )
    return bundles


def test_bar_escapes_its_label_and_is_removed_without_writing_to_a_stream(mime_bundles, capsys):
    assert list(NotebookProgressBar(range(3), "<b>", leave=False)) == [0, 1, 2]
    assert mime_bundles[0]["text/html"].startswith("&lt;b&gt;")
    assert mime_bundles[-1] == {}
    assert capsys.readouterr() == ("", "")


def test_bar_of_unknown_length_keeps_its_final_count(mime_bundles):
    for item in NotebookProgressBar(iter("abc")):
        NotebookProgressBar.write(item)
    assert "3" in mime_bundles[-1]["text/html"].partition("</progress>")[2].split("[")[0]


def test_bar_that_ends_within_its_delay_displays_nothing(mime_bundles):
    list(NotebookProgressBar(range(3), delay=3600))
    assert mime_bundles == []
