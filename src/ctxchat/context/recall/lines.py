"""Citing a place in an attachment by its lines, or by its page, slide or sheet."""

import re
from bisect import bisect_right
from functools import lru_cache
from typing import NamedTuple

SHEET_HEADING, SLIDE_HEADING = "## Sheet: ", "## Slide "
"""How converted documents start each sheet and slide. A PDF's pages start with `[page 3]`."""

_DIVISION = re.compile(
    rf"^(?:\[page (?P<page>\d+)(?: has no text)?\]$|{SLIDE_HEADING}(?P<slide>\d+)"
    rf"|{SHEET_HEADING}(?P<sheet>.+))",
    re.MULTILINE,
)
_RANGE = re.compile(r"(.+):(\d{1,9})(?:-\d{0,9})?")


class Division(NamedTuple):
    """A page, a slide or a sheet, with its number or name."""

    kind: str
    name: str
    start: int
    stop: int


@lru_cache(maxsize=256)
def divisions(text: str) -> list[Division]:
    """Empty unless the text is that of a converted document, which opens with one."""
    marks = list(_DIVISION.finditer(text)) if _DIVISION.match(text) else []
    stops = [*(mark.start() for mark in marks[1:]), len(text)]
    return [
        Division(mark.lastgroup or "", mark[mark.lastgroup or 0], mark.start(), stop)
        for mark, stop in zip(marks, stops, strict=False)
    ]


def path_of(name: str) -> str:
    """An attachment's name without the range of lines, as in `app.py:10-40`."""
    return found[1] if (found := _RANGE.fullmatch(name)) else name


def line_at(text: str, name: str, place: int) -> int:
    first = int(found[2]) if (found := _RANGE.fullmatch(name)) else 1
    return first + bisect_right(_line_starts(text), place)


def line_span(text: str, name: str, first: int, last: int) -> tuple[int, int] | None:
    """The characters of these lines of the file. `None` if the attachment has none of them."""
    starts, offset = [0, *_line_starts(text), len(text)], line_at(text, name, 0)
    start, stop = (starts[min(max(n - offset, 0), len(starts) - 1)] for n in (first, last + 1))
    return (start, stop) if start < stop else None


def citation(text: str, name: str, start: int, stop: int) -> str:
    """Such as "app.py:10-40" or "report.pdf, pages 3-4"."""
    if parts := divisions(text):
        first, last = (
            parts[bisect_right(parts, at, key=lambda part: part.start) - 1]
            for at in (start, stop - 1)
        )
        which = f" {first.name}" if first == last else f"s {first.name}-{last.name}"
        return f"{path_of(name)}, {first.kind}{which}"
    return f"{path_of(name)}:{line_at(text, name, start)}-{line_at(text, name, stop - 1)}"


@lru_cache(maxsize=256)
def _line_starts(text: str) -> list[int]:
    return [found.end() for found in re.finditer("\n", text)]
