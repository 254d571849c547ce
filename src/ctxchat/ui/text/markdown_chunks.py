"""Cutting Markdown into pieces that render alone, so that only those in view are rendered."""

import re
from collections.abc import Iterator
from typing import NamedTuple

LONG = 1500
"""Past this many characters, a piece ends at the next line that can start one."""
LONGEST = 6000
LONGEST_LINE = 3000

_FENCE = re.compile(r" *(`{3,}(?=[^`]*$)|~{3,})(.*)")


class MarkdownChunk(NamedTuple):
    start: int
    text: str
    opener: str
    """The first line of the code fence that this piece begins inside."""
    gap: bool
    """It begins a new block, so a blank line goes before it."""


def extended(pieces: list[MarkdownChunk], text: str) -> list[MarkdownChunk]:
    """The pieces of `text`, given those of a text that it starts with."""
    last = pieces[-1] if pieces else MarkdownChunk(0, "", "", False)
    return [*pieces[:-1], *_cut(text, last)]


def _cut(text: str, piece: MarkdownChunk) -> Iterator[MarkdownChunk]:
    opener, blank, chopped = piece.opener, False, False
    at = piece.start
    while at < len(text):
        end = text.find("\n", at, at + LONGEST_LINE) + 1
        chop = not end and len(text) - at >= LONGEST_LINE
        if chop:
            end = text.rfind(" ", at + 1, at + LONGEST_LINE) + 1 or at + LONGEST_LINE
        line = text[at : end or None]
        size, gap = at - piece.start, blank and not line[0].isspace()
        can_start = bool(opener) or line[0] not in " \t\r\n|"
        if size and (gap or chopped or size > LONGEST or (size > LONG and can_start)):
            yield piece._replace(text=text[piece.start : at])
            piece = MarkdownChunk(at, "", opener, gap)
        opener = opener if chopped else _fence_after(line, opener)
        blank, chopped = not opener and not line.strip(), chop
        at += len(line)
    yield piece._replace(text=text[piece.start :])


def _fence_after(line: str, opener: str) -> str:
    found = _FENCE.match(line)
    if not found:
        return opener
    if not opener:
        return line.strip() + "\n"
    closes = opener.startswith(found[1][0]) and not opener.startswith(found[1] + found[1][0])
    return "" if closes and not found[2].strip() else opener
