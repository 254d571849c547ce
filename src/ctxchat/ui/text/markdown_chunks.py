"""Splitting Markdown into chunks that render alone, so that only those in view are rendered."""

import re
from collections.abc import Iterator
from typing import NamedTuple

USUAL_CHARACTERS = 1500
"""Past this many characters, a chunk ends at the next line that can start one."""
MOST_CHARACTERS = 6000
LONGEST_LINE = 3000

_FENCE = re.compile(r" *(`{3,}(?=[^`]*$)|~{3,})(.*)")


class MarkdownChunk(NamedTuple):
    start: int
    text: str
    fence: str
    """The first line of the code fence that this chunk begins inside."""
    gap: bool
    """It begins a new block, so a blank line goes before it."""


class MarkdownSplitter:
    """Splits one text. When that text has grown, only its last chunk is split again."""

    def __init__(self) -> None:
        self._text = ""
        self._chunks: list[MarkdownChunk] = []

    def split(self, text: str) -> list[MarkdownChunk]:
        if text != self._text:
            known = self._chunks if text.startswith(self._text) else []
            last = known[-1] if known else MarkdownChunk(0, "", "", False)
            self._text, self._chunks = text, [*known[:-1], *_split_from(last, text)]
        return self._chunks


def _split_from(chunk: MarkdownChunk, text: str) -> Iterator[MarkdownChunk]:
    fence, blank, chopped = chunk.fence, False, False
    at = chunk.start
    while at < len(text):
        end = text.find("\n", at, at + LONGEST_LINE) + 1
        chop = not end and len(text) - at >= LONGEST_LINE
        if chop:
            end = text.rfind(" ", at + 1, at + LONGEST_LINE) + 1 or at + LONGEST_LINE
        line = text[at : end or None]
        size, gap = at - chunk.start, blank and not line[0].isspace()
        can_start = bool(fence) or line[0] not in " \t\r\n|"
        full = size > (USUAL_CHARACTERS if can_start else MOST_CHARACTERS)
        if size and (gap or chopped or full):
            yield chunk._replace(text=text[chunk.start : at])
            chunk = MarkdownChunk(at, "", fence, gap)
        fence = fence if chopped else _fence_after(line, fence)
        blank, chopped = not fence and not line.strip(), chop
        at += len(line)
    yield chunk._replace(text=text[chunk.start :])


def _fence_after(line: str, fence: str) -> str:
    """The code fence that is open after `line`, given the one that was open before it."""
    found = _FENCE.match(line)
    if not found:
        return fence
    if not fence:
        return line.strip() + "\n"
    closes = fence.startswith(found[1][0]) and not fence.startswith(found[1] + found[1][0])
    return "" if closes and not found[2].strip() else fence
