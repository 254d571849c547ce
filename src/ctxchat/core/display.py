"""Making text safe and short for a terminal. Stored and sent text is never changed here."""

import re
from collections.abc import Sequence

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_DIRECTION_MARKS = re.compile("[\u202a-\u202c\u2066-\u2069]")


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code < 0x20:
        return chr(0x2400 + code)
    return "␡" if code == 0x7F else f"\\u{code:04x}"


def visible(text: str) -> str:
    """Turn control codes into printable marks, keeping newlines and tabs."""
    return _CONTROL.sub(_picture, text.replace("\r\n", "\n"))


def without_direction_marks(prose: str) -> str:
    """Without bidirectional isolates and embeddings. Overrides stay, for `visible` to expose."""
    return _DIRECTION_MARKS.sub("", prose)


def one_line(text: str, limit: int = 80) -> str:
    """The start of a text on a single safe line of at most `limit` characters."""
    head = text.lstrip()[: limit * 4]
    line = visible(" ".join(head.split()))
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that no backticks in the text can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    body = text.removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def markdown_escaped(line: str, limit: int = 255) -> str:
    """A text on one line, with nothing in it that Markdown would act on."""
    return re.sub(r"[\\`*_\[\]<>&#~|]", r"\\\g<0>", one_line(line, limit))


def turn_span(first: int, last: int) -> str:
    return f"turn {first}" if first == last else f"turns {first}-{last}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 3) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def byte_size(count: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count:.0f} bytes"


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
