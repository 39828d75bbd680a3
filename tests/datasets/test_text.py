"""Reading a corpus, and converting it to tokens, indices and batches."""

import os
import subprocess
import sys
import unicodedata

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from d2lnotes.datasets.text import (
    MAX_FILE_BYTES,
    SequentialLoader,
    Vocabulary,
    pad_sequences,
    read_corpus,
    split_text,
    tokenize,
)

SAMPLE_TEXT = "The café is naïve.\n白日依山盡，黃河入海流。\n\n" * 100


def write_corpus(directory, content):
    path = directory / "我的 book.txt"
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("byte_order_mark", ["", "\ufeff"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("normalization_form", ["NFC", "NFD"])
def test_read_corpus_normalizes_utf8_variants(
    tmp_path, byte_order_mark, line_end, normalization_form
):
    content = byte_order_mark + unicodedata.normalize(normalization_form, SAMPLE_TEXT).replace(
        "\n", line_end
    )
    assert read_corpus(write_corpus(tmp_path, content.encode())) == SAMPLE_TEXT


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gb18030", SAMPLE_TEXT),
        ("utf-16", SAMPLE_TEXT),
        ("cp1252", "café " * 500),
        ("utf-16-le", "ab" * 1000),
    ],
    ids=lambda value: value[:9],
)
def test_decoding_error_names_encoding_parameter(tmp_path, encoding, text):
    path = write_corpus(tmp_path, text.encode(encoding))
    with pytest.raises(ValueError, match=r"book\.txt.*encoding parameter"):
        read_corpus(path)
    assert read_corpus(path, encoding) == text


def test_truncated_gb18030_error_gives_offset_and_suggests_other_encoding(tmp_path):
    content = ("白日依山尽" * 500).encode("gb18030")[:-1]
    with pytest.raises(ValueError, match=rf"book\.txt.*offset {len(content) - 1}\b") as error_info:
        read_corpus(write_corpus(tmp_path, content), "gb18030")
    _, suggestion = str(error_info.value).split("offset")
    assert "gb18030" not in suggestion


@pytest.mark.slow
def test_read_corpus_ignores_locale(tmp_path):
    path = tmp_path / "book.txt"
    path.write_bytes(SAMPLE_TEXT.encode())
    code = "import sys, d2lnotes.datasets.text as t; print(ascii(t.read_corpus(sys.argv[1])))"
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = subprocess.check_output([sys.executable, "-c", code, path], env=environment, text=True)
    assert output.splitlines()[-1] == ascii(SAMPLE_TEXT)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(b"", "0 characters", id="empty"),
        pytest.param(b"too short", "2,000 or more", id="short"),
        pytest.param(b"a" * 3000, "vocabulary of 1", id="one character"),
        pytest.param(b".- " * 1000, "no letters", id="punctuation"),
        pytest.param("".join(map(chr, range(0x4E00, 0x8000))).encode(), "12,000", id="vocabulary"),
        pytest.param(b"PK\x03\x04\x00\x00" * 500, "not plain utf-8 text", id="binary"),
        pytest.param(b"ab" * (MAX_FILE_BYTES // 2 + 1), "over 10 MB", id="large"),
    ],
)
def test_unusable_corpus_error_names_file(tmp_path, content, message):
    with pytest.raises(ValueError, match=rf"book\.txt.*{message}"):
        read_corpus(write_corpus(tmp_path, content))


def test_invalid_path_or_encoding_raises(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"does not exist.*tang_poems"):
        read_corpus(tmp_path / "missing.txt")
    with pytest.raises(FileNotFoundError, match="is not a file"):
        read_corpus(tmp_path)
    with pytest.raises(ValueError, match=r"encoding must .* got 'klingon'"):
        read_corpus(write_corpus(tmp_path, SAMPLE_TEXT.encode()), "klingon")


def test_summary_gives_split_sizes_and_unknown_test_characters(tmp_path, capsys):
    read_corpus(write_corpus(tmp_path, b"ab" * 1499 + b"zz"))
    output = capsys.readouterr().out
    assert output.count("book.txt") == 1
    assert "3,000 = 2,610 train + 90 val + 300 test" in output
    assert "unknown token: 2" in output


def test_gutenberg_header_and_license_are_skipped_and_counted(tmp_path, capsys):
    book_text = SAMPLE_TEXT.strip()
    content = (
        f"Title: Tea\n*** START OF THE PROJECT GUTENBERG EBOOK TEA ***\n\n{book_text}\n\n"
        "*** END OF THE PROJECT GUTENBERG EBOOK TEA ***\nThe terms of use.\n"
    )
    assert read_corpus(write_corpus(tmp_path, content.encode())) == book_text
    assert f"header and license: {len(content) - len(book_text)}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "expected_tokens"),
    [
        ("Call me—Ishmael!", ["call", "me", "ishmael"]),
        ("'People’s' _hats_, don't: 1851", ["people’s", "hats", "don't", "1851"]),
        ("Cafe\u0301 Über Война", ["café", "über", "война"]),
        ("用RNN写诗，好。", ["用", "rnn", "写", "诗", "好"]),
        ("हिन्दी किताब।", ["हिन्दी", "किताब"]),
        ("สวัสดี น้ำ", ["สวัสดี", "น้ำ"]),
        ("می\u200cروم مُحَمَّد", ["می\u200cروم", unicodedata.normalize("NFC", "مُحَمَّد")]),
        (" ... \u0301", []),
    ],
)
def test_tokenize_splits_words(line, expected_tokens):
    assert tokenize(line) == expected_tokens


def test_vocabulary_indexes_by_rank_with_ties_in_input_order():
    vocabulary = Vocabulary(tokenize("the cat saw the dog the cat"))
    assert vocabulary.token_to_index == {"the": 1, "cat": 2, "saw": 3, "dog": 4}
    assert len(vocabulary) == 5
    assert vocabulary.encode(tokenize("the bird saw")).tolist() == [1, 0, 3]
    assert Vocabulary("zzyxw", max_tokens=2).encode("wxyz").tolist() == [0, 0, 2, 1]


@given(st.text())
def test_decode_inverts_encode(text):
    vocabulary = Vocabulary(text)
    assert "".join(vocabulary.decode(vocabulary.encode(text))) == text


def test_padding_index_differs_from_unknown_index():
    vocabulary = Vocabulary("aab")
    sequences = [vocabulary.encode(line) for line in ("a?", "", "abab")]
    batch = pad_sequences(sequences, 3, len(vocabulary))
    assert batch.tolist() == [[1, 0, 3], [3, 3, 3], [1, 2, 1]]


def test_split_text_holds_out_last_tenth_without_overlap():
    text = "".join(map(chr, range(3000)))
    train_text, val_text, test_text = split_text(text)
    assert test_text == text[2700:]
    assert val_text in text and len(val_text) == 90
    assert sorted(train_text + val_text) == list(text[:2700])


@given(st.integers(1, 5), st.integers(1, 9), st.integers(1, 200))
def test_sequential_loader_continues_rows_without_repeats(batch_size, seq_len, num_extra_tokens):
    num_tokens = batch_size * seq_len + num_extra_tokens
    loader = SequentialLoader(torch.arange(num_tokens), batch_size, seq_len)
    input_batches, target_batches = zip(*loader, strict=True)
    assert len(input_batches) == len(loader)
    assert {batch.shape for batch in input_batches} == {(batch_size, seq_len)}

    inputs = torch.cat(input_batches, dim=1)
    targets = torch.cat(target_batches, dim=1)
    assert torch.equal(targets, (inputs + 1) % num_tokens)
    assert torch.equal(targets[:, :-1], inputs[:, 1:])
    assert len(inputs.unique()) == inputs.numel() >= num_tokens - batch_size * seq_len


def test_sequential_loader_rejects_invalid_sizes():
    with pytest.raises(ValueError, match="got 6"):
        SequentialLoader(torch.arange(6), 2, 3)
    with pytest.raises(ValueError, match="must be positive, got 0 and 3"):
        SequentialLoader(torch.arange(6), 0, 3)
