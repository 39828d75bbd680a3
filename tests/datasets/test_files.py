"""Reading text files with one `encoding` parameter."""

import pytest

from d2lnotes.datasets.files import read_lines, read_text


def test_byte_order_mark_and_line_ends_are_removed(tmp_path):
    path = tmp_path / "a.txt"
    path.write_bytes("\ufeff猫\r\n\r\n dog \rbird".encode())
    assert read_lines(path) == ["猫", "dog", "bird"]


def test_decoding_error_names_file_offset_and_parameter(tmp_path):
    path = tmp_path / "a.txt"
    path.write_bytes(b"a" * 20_000 + "杯子".encode("gb18030"))
    with pytest.raises(ValueError, match=r'a\.txt.*offset 20000.*encoding="gb18030"'):
        read_text(path)
    assert read_text(path, "gb18030").endswith("杯子")


def test_decoding_error_does_not_suggest_the_current_encoding(tmp_path):
    path = tmp_path / "a.txt"
    path.write_bytes("杯子".encode("gb18030")[:-1])
    with pytest.raises(ValueError, match="offset 2") as error_info:
        read_text(path, "gb18030")
    assert 'encoding="gb18030"' not in str(error_info.value)


def test_unknown_encoding_error_includes_its_name(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    with pytest.raises(ValueError, match=r"encoding must name a text codec.*'utf-99'"):
        read_text(tmp_path / "a.txt", "utf-99")
