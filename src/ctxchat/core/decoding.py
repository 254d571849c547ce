"""Turning bytes that another program saved into text."""

import re
from typing import NamedTuple

from ctxchat.core.errors import CtxchatError, UsageError

# With every code page to choose from, "¿Qué tal?" in cp1252 is read as Greek.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "gb18030", "big5hkscs", "cp932", "cp949"),
)


class Decoded(NamedTuple):
    """A text, and the encoding that it was read in."""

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
    import chardet

    detected = chardet.detect(
        data,
        max_bytes=len(data) or 1,  # By default it reads only the first 200 kB.
        prefer_superset=True,
        compat_names=False,
        include_encodings=_ENCODINGS,
        no_match_encoding=None,
    )
    if detected["encoding"] is None:
        raise CtxchatError(
            f"{name} is binary data, or text in an unknown encoding.",
            "If it is text, save it as UTF-8.",
        )
    return detected["encoding"]
