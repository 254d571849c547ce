"""Reading text that other programs saved, in whatever encoding they chose."""

import codecs
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from ctxchat.core.errors import CtxchatError, UsageError

# UTF-32 LE comes first, because its mark begins with that of UTF-16 LE.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    ("\ufeff".encode("gb18030"), "gb18030"),
)
_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_LEGACY = ("cp1252", "gb18030", "cp950", "cp932")
_SAMPLE_BYTES = 65_536

# Bell, backspace, tab, line ends and escape are left out: logs are full of them.
_NOT_TEXT = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_NON_ASCII = re.compile("[^\x00-\x7f]")

# For each Asian encoding, the two-byte codes that its national standard gives to everyday
# characters: punctuation, kana and the first level of Han.
_EVERYDAY = {
    "gb18030": ((0xA1A1, 0xA3FE), (0xB0A1, 0xD7F9)),
    "cp950": ((0xA140, 0xA2FE), (0xA440, 0xC67E)),
    "cp932": ((0x8140, 0x8396), (0x889F, 0x9872)),
}
_WESTERN_MARKS = "¡¿«»°ºª€£©®™§·±×µ²³½…–—‘’“”„•\xa0"


def decode_text(data: bytes, name: str) -> str:
    """The text in `data`, without a byte order mark and with its newlines as they are."""
    encoding = guess_encoding(data, name)
    try:
        # A log with a stray byte, or one cut by `head -c`, is still worth reading.
        text = data.decode(encoding, "replace" if encoding == "utf-8" else "strict")
    except UnicodeDecodeError as error:
        raise undecodable(name, encoding) from error
    if _binary(text):
        raise _not_text(name)
    return text.removeprefix("\ufeff")


def guess_encoding(data: bytes, name: str, *, whole: bool = True) -> str:
    """The codec that reads `data`. Unless it is `whole`, it may end in mid-character."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if b"\0" in data and not _utf8_but_for_a_few_nuls(data, whole):
        readings = _readings(data, _WIDE, whole)
        best = max(readings, key=lambda codec: _wide_score(readings[codec]), default=None)
        if best is None or _wide_score(readings[best]) < 0.9:
            raise _not_text(name)
        return best
    if _mostly_utf8(data, whole):
        return "utf-8"
    return _legacy_encoding(data, name, whole)


def undecodable(name: str, encoding: str) -> CtxchatError:
    label = encoding.upper().removesuffix("-SIG")
    return CtxchatError(
        f"{name} starts as {label} text but holds bytes that are not {label}. "
        "It may be cut short or damaged. Save it again as UTF-8."
    )


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = decode_text(path.read_bytes(), str(path))
        return tomllib.loads(re.sub("\r\n?", "\n", text))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from error
    except CtxchatError as error:
        raise UsageError(str(error)) from error
    except RecursionError as error:
        raise UsageError(f"{path} is nested too deeply to be read.") from error
    except ValueError as error:
        cause = str(error).replace("end of document", f"line {len(text.splitlines())}, the end")
        raise UsageError(f"{path} is not valid TOML: {cause}.") from error


def _not_text(name: str) -> CtxchatError:
    return CtxchatError(
        f"{name} is binary data, or text in an unknown encoding. If it is text, save it as UTF-8."
    )


def _binary(text: str) -> bool:
    sample = text[:_SAMPLE_BYTES]
    return len(_NOT_TEXT.findall(sample)) > 2 + len(sample) // 50


def _utf8_but_for_a_few_nuls(data: bytes, whole: bool) -> bool:
    """As in a log after a crash. Read as UTF-16, such text could pass for Chinese."""
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(data, whole)
    except UnicodeDecodeError:
        return False
    return text.count("\0") * 10 < len(text) and not _binary(text)


def _mostly_utf8(data: bytes, whole: bool) -> bool:
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(data, whole)
    bad = text.count("\ufffd") - data.count("\ufffd".encode())
    return not bad or len(text) - len(text.encode("ascii", "ignore")) - bad >= 3 * bad


def _readings(data: bytes, encodings: tuple[str, ...], whole: bool) -> dict[str, str]:
    """How the start of `data` reads in each encoding that can decode all of it."""
    readings = {}
    for encoding in encodings:
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(data, whole)
        except UnicodeDecodeError:
            continue
        # The encodings differ only outside ASCII, which may first be left far into the file.
        first = _NON_ASCII.search(text)
        start = max(first.start() - 100, 0) if first else 0
        readings[encoding] = text[start : start + 4096]
    return readings


def _wide_score(text: str) -> float:
    """Near 1 for real text. Other bytes read as UTF-16 give rare Han and unassigned codes."""
    if not text or "\0" in text:
        return 0
    plain = sum(char.isascii() and not _NOT_TEXT.match(char) for char in text)
    likely = sum(map(_likely, _NON_ASCII.findall(text)))
    # Swapped ASCII can pass for Han, so ASCII breaks a tie.
    return (plain * 1.01 + likely) / len(text)


def _likely(char: str) -> bool:
    if not "\u3400" <= char <= "\ud7ff":
        return unicodedata.category(char) not in ("Cc", "Cn", "Co")
    return any(char.encode(codec, "ignore") for codec in ("gb2312", "big5", "shift_jis", "cp949"))


def _legacy_encoding(data: bytes, name: str, whole: bool) -> str:
    readings = _readings(data, _LEGACY, whole)
    scores = {codec: _everyday_share(text, codec) for codec, text in readings.items()}
    best = max(scores.values(), default=0)
    if best < 0.6:
        raise _not_text(name)
    close = [codec for codec, score in scores.items() if score > best - 0.05]
    if len(close) == 1 or len(data) < 200:
        return max(close, key=scores.__getitem__)
    # Its statistics need a few sentences; on a few words they do worse than the shares above.
    from charset_normalizer import from_bytes

    match = from_bytes(readings[close[0]].encode(close[0]), cp_isolation=close).best()
    return match.encoding if match and match.encoding in close else close[0]


def _everyday_share(text: str, encoding: str) -> float:
    """How much of what is not ASCII would be ordinary in that encoding's languages."""
    ordinary = [
        _western(text, found.start()) if encoding == "cp1252" else _asian(found[0], encoding)
        for found in _NON_ASCII.finditer(text)
    ]
    return sum(ordinary) / len(ordinary) if ordinary else 1


def _western(text: str, at: int) -> bool:
    """Accents and marks stand alone or in pairs, next to ASCII. Asian text comes in runs."""
    char, around = text[at], text[max(at - 1, 0) : at] + text[at + 1 : at + 2]
    if char in _WESTERN_MARKS:
        return not around or any(other.isascii() or other == char for other in around) or at == 0
    letter = "À" <= char <= "ÿ" or char in "ŒœŠšŽž"
    return letter and any(other.isascii() for other in around)


def _asian(char: str, encoding: str) -> bool:
    code = int.from_bytes(char.encode(encoding, "ignore"))
    if encoding == "gb18030" and code & 0xFF < 0xA1:
        return False
    return any(low <= code <= high for low, high in _EVERYDAY[encoding])
