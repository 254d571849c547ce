"""Citing a place in an attachment by the line numbers of its file."""

import re
from bisect import bisect_right
from functools import lru_cache

_RANGE = re.compile(r"(.+):(\d{1,9})(?:-\d{0,9})?")


def path_of(name: str) -> str:
    """An attachment's name without the range of lines, as in `app.py:10-40`."""
    return found[1] if (found := _RANGE.fullmatch(name)) else name


def line_at(text: str, name: str, place: int) -> int:
    first = int(found[2]) if (found := _RANGE.fullmatch(name)) else 1
    return first + bisect_right(_line_starts(text), place)


def citation(text: str, name: str, start: int, stop: int) -> str:
    return f"{path_of(name)}:{line_at(text, name, start)}-{line_at(text, name, stop - 1)}"


@lru_cache(maxsize=256)
def _line_starts(text: str) -> list[int]:
    return [found.end() for found in re.finditer("\n", text)]
