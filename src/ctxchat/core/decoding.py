"""Turning bytes that another program saved into text."""

import math
import re
from typing import NamedTuple

from ctxchat.core.errors import CtxchatError, UsageError

# With all of the library's code pages as candidates, "¿Qué tal?" is read as Arabic.
_CANDIDATES = ["utf_8", "utf_16", "utf_32", "cp1252", "gb18030", "cp950", "cp932", "cp949"]
# Any space or line end gives these a zero byte. As candidates without one, "café" is Chinese.
_WIDE_WITHOUT_MARK = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
_MAX_CHAOS = 0.2  # The library's default limit for how garbled a reading may look.
# Bell, backspace, tab, line ends and escape are left out: logs are full of them.
_CONTROL_CODE = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")


class Decoded(NamedTuple):
    text: str
    """Without a byte order mark, and with its line ends as they were."""
    encoding: str


def decode(data: bytes, name: str, encoding: str | None = None) -> Decoded:
    """Read `data` in `encoding`, or in the likeliest one. Errors call the data `name`."""
    encoding = encoding or _likeliest_encoding(data, name)
    try:
        return Decoded(data.decode(encoding).removeprefix("\ufeff"), encoding)
    except LookupError:
        raise UsageError(f"{encoding!r} is not an encoding.", "Use one such as cp1252.") from None
    except UnicodeError:
        raise CtxchatError(f"{name} is not {encoding} text.", "Name another encoding.") from None


def decode_text(data: bytes, name: str) -> str:
    return decode(data, name).text


def with_unix_line_ends(text: str) -> str:
    """Any CRs before a line feed belong to it, and each other one is a line end of its own."""
    return re.sub("(\r+)(\n?)", lambda run: run[2] or "\n" * len(run[1]), text)


def _likeliest_encoding(data: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    candidates = _CANDIDATES + (_WIDE_WITHOUT_MARK if b"\0" in data else [])
    # No arguments make the library rank valid UTF-8 first: it takes "a→b" for a legacy encoding.
    # Without a threshold it does at least list UTF-8, so that reading is taken from its list.
    matches = from_bytes(
        data, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False
    )
    usable = [match for match in matches if not _is_binary(str(match))]
    if any("utf_8" in match.could_be_from_charset for match in usable):
        return "utf_8"
    if usable and (usable[0].bom or usable[0].chaos < _MAX_CHAOS):
        return usable[0].encoding
    raise CtxchatError(
        f"{name} is binary data, or text in an unknown encoding.",
        "If it is text, save it as UTF-8.",
    )


def _is_binary(text: str) -> bool:
    sample = text[:65_536]
    return len(_CONTROL_CODE.findall(sample)) > 2 + len(sample) // 50
