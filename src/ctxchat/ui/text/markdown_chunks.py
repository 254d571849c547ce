"""Splitting Markdown into chunks that render alone, so that only those in view are rendered."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxchat.ui.text.literal_lines import OpenBlock

USUAL_CHARACTERS = 1500
"""Past this many characters, a chunk ends at the next line that can start one."""
MAX_CHARACTERS = 6000
LONGEST_LINE = 3000


class MarkdownChunk(NamedTuple):
    start: int
    text: str
    inside: OpenBlock
    """The code or the formula that this chunk begins inside."""
    gap: bool
    """It begins a new block, so a blank line goes before it."""
    midline: bool = False
    """It begins within a very long line."""


class MarkdownSplitter:
    """Splits one text. When that text has grown, only its last chunk is split again."""

    def __init__(self) -> None:
        self._text = ""
        self._chunks: list[MarkdownChunk] = []

    def split(self, text: str) -> list[MarkdownChunk]:
        if text != self._text:
            known = self._chunks if text.startswith(self._text) else []
            last = known[-1] if known else MarkdownChunk(0, "", OpenBlock(), False)
            self._text, self._chunks = text, [*known[:-1], *_split_from(last, text)]
        return self._chunks


def _split_from(chunk: MarkdownChunk, text: str) -> Iterator[MarkdownChunk]:
    block, blank, chopped = chunk.inside, False, chunk.midline
    at = chunk.start
    while at < len(text):
        end = text.find("\n", at, at + LONGEST_LINE) + 1
        chop = not end and len(text) - at >= LONGEST_LINE
        if chop:
            end = text.rfind(" ", at + 1, at + LONGEST_LINE) + 1 or at + LONGEST_LINE
        line = text[at : end or None]
        size, gap = at - chunk.start, blank and not line[0].isspace()
        can_start = bool(block.fence) or line[0] not in " \t\r\n|"
        full = size > (USUAL_CHARACTERS if can_start else MAX_CHARACTERS)
        if size and (gap or chopped or full):
            yield chunk._replace(text=text[chunk.start : at])
            chunk = MarkdownChunk(at, "", block, gap, chopped)
        block = block if chopped else block.after(line)
        blank, chopped = not block.fence and not line.strip(), chop
        at += len(line)
    yield chunk._replace(text=text[chunk.start :])
