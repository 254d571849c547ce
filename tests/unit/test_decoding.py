import random
import zlib

import pytest

from ctxchat.core.decoding import decode_text, read_toml
from ctxchat.core.errors import CtxchatError, UsageError

WESTERN = ["año", "¿Qué tal?", "Él está aquí", "¡Sí!", "niño, 5 €", "“don’t” – ok", "ação", "café"]
SIMPLIFIED = ["你好", "我叫小明", "今天天气很好。", "会议改到3点", "x = 1  # 计数器", "姓名,年龄"]
TRADITIONAL = ["你好嗎", "今天天氣很好。", "會議改到三點", "請問這是什麼？", "姓名,年齡"]
JAPANESE = ["こんにちは", "今日は良い天気です。", "会議は三時から", "テスト"]
LEGACY = {"cp1252": WESTERN, "gb18030": SIMPLIFIED, "big5": TRADITIONAL, "shift_jis": JAPANESE}
UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("text", ["hi", "año\r\n中文 🙂\n", "今天天气很好。\n", "Привет, мир\r"])
def test_unicode_reads_the_same_with_or_without_a_mark(text, mark, encoding):
    assert decode_text((mark + text).encode(encoding), "f") == text


@pytest.mark.parametrize(
    ("encoding", "text"), [(codec, text) for codec, texts in LEGACY.items() for text in texts]
)
def test_a_few_words_in_a_legacy_encoding(encoding, text):
    assert decode_text(text.encode(encoding), "f") == text


@pytest.mark.parametrize("encoding", LEGACY)
def test_legacy_text_after_a_long_run_of_ascii(encoding):
    text = "plain line\n" * 20_000 + "\n".join(LEGACY[encoding] * 5)
    assert decode_text(text.encode(encoding), "f") == text


def test_empty_input_and_coloured_logs_are_text():
    assert decode_text(b"", "f") == ""
    assert decode_text(b"\x1b[31mno\x1b[0m\x07\n" * 9, "f") == "\x1b[31mno\x1b[0m\x07\n" * 9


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


def test_another_alphabet_is_refused_rather_than_garbled():
    with pytest.raises(CtxchatError, match="save it as UTF-8"):
        decode_text("Привет, как дела? Всё хорошо.".encode("cp1251"), "f")


def test_a_stray_byte_does_not_turn_utf8_into_another_encoding():
    assert decode_text("año, niño, más ".encode() + b"\xff", "f") == "año, niño, más \ufffd"


def test_a_cut_off_utf16_file_is_named():
    with pytest.raises(CtxchatError, match=r"notes\.txt starts as UTF-16"):
        decode_text("hello".encode("utf-16")[:-1], "notes.txt")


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
def test_a_stray_nul_leaves_text_as_it_is(text):
    assert decode_text(text.encode(), "log") == text
