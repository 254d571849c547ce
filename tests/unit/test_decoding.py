import io
import random
import sys
import zlib
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ctxchat.config.toml import read_toml
from ctxchat.core.decoding import decode, decode_text
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.transfer.importing.json_stream import CHUNK_BYTES, json_items

CASES = Path(__file__).parent / "attachments"
SENTENCES = {
    "cp1252": "Le garçon a mangé à la fenêtre, très tôt. Où est-il allé après ça ?",
    "gb18030": "今天天气很好，我们一起去公园散步吧。会议改到下午三点。",
    "cp950": "今天天氣很好，我們一起去公園散步吧。會議改到下午三點。",
    "cp932": "今日は良い天気です。会議は三時から始まります。",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("text", ["año\r\n中文 🙂\n", "今天天气很好。\n", "Привет, мир\r"])
def test_unicode_reads_the_same_with_or_without_a_mark(text, mark, encoding):
    assert decode_text((mark + text).encode(encoding), "f") == text


@pytest.mark.parametrize("encoding", SENTENCES)
def test_a_sentence_in_a_legacy_encoding(encoding):
    text, taken = decode(SENTENCES[encoding].encode(encoding), "f")
    assert (text, taken) == (SENTENCES[encoding], encoding.replace("cp950", "big5hkscs"))


@pytest.mark.parametrize("text", ["café", "José", "año", "Qué tal?", "prix: 5€"])
def test_a_few_western_letters_are_not_read_as_utf16(text):
    assert decode_text(text.encode("cp1252"), "f") == text


def test_korean_is_read_as_korean():
    text, encoding = decode((CASES / "korean-cp949.txt").read_bytes(), "f")
    assert text.startswith("내일 오전 열 시에") and encoding == "cp949"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(st.characters(codec="utf-8", min_codepoint=32, exclude_characters="\ufeff")))
@example("a→b")
@example("🙂")
@example("x ~{ab~} y")
@example("\x1b[32m✓\x1b[0m ok\x07\n" * 30)
@example("# coding: latin-1\nx = 'é'")
def test_valid_utf8_comes_back_unchanged(text):
    assert decode_text(text.encode(), "f") == text


def test_a_named_encoding_is_used_or_refused():
    assert decode("Всё".encode("cp1251"), "f", "cp1251") == ("Всё", "cp1251")
    with pytest.raises(CtxchatError, match="f is not utf-8 text"):
        decode(b"\xff", "f", "utf-8")
    with pytest.raises(UsageError, match="'klingon' is not an encoding"):
        decode(b"a", "f", "klingon")


@pytest.mark.parametrize(
    "data",
    [
        b"\0" * 64,
        b"\x7fELF\x02\x01\x01" + b"\0" * 9,
        zlib.compress(bytes(range(256)) * 9),
        bytes(range(1, 32)) * 4,
        *(random.Random(seed).randbytes(300) for seed in range(10)),
    ],
    ids=lambda data: data[:4].hex(),
)
def test_binary_data_is_refused_by_name(data):
    with pytest.raises(CtxchatError, match=r"blob\.bin is binary"):
        decode_text(data, "blob.bin")


def test_another_alphabet_is_read():
    text = "Привет, как дела? Всё хорошо."
    assert decode_text(text.encode("cp1251"), "f") == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_end_of_a_long_text_decides_too(encoding):
    text = "a" * 300_000 + "é"
    assert decode_text(text.encode(encoding), "f") == text


def test_a_utf8_config_does_not_import_the_detector(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "chardet", None)
    (path := tmp_path / "config.toml").write_bytes('system = "Sé breve"'.encode())
    assert read_toml(path) == {"system": "Sé breve"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_toml_as_editors_save_it(tmp_path, encoding, newline):
    path = tmp_path / "config.toml"
    path.write_bytes('\nSystem = """Sé\nbreve"""\n'.replace("\n", newline).encode(encoding))
    assert read_toml(path) == {"System": "Sé\nbreve"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a = 1\nb = oops\n", "Invalid value.*line 2"),
        (b'a = 1\nb = "open', "Unterminated string.*line 2"),
        (b"\0" * 9, "binary"),
        (b"a = " + b"[" * 5000, "nested"),
        (None, "No such file"),
    ],
    ids=["value", "end", "binary", "nested", "missing"],
)
def test_bad_toml_names_file_and_cause(tmp_path, data, cause):
    path = tmp_path / "config.toml"
    if data:
        path.write_bytes(data)
    with pytest.raises(UsageError, match=rf"config\.toml.*{cause}"):
        read_toml(path)


@pytest.mark.parametrize("text", ["started\0\nstopped\n", "hello world\0", "señor\0 de la tienda"])
def test_a_stray_nul_is_kept_in_a_named_encoding(text):
    assert decode(text.encode(), "log", "utf-8").text == text


def test_json_that_starts_as_ascii_goes_on_as_utf8():
    data = f'["{"a" * CHUNK_BYTES}", "año"]'.encode()
    assert list(json_items(io.BytesIO(data).read, "f"))[1] == "año"
