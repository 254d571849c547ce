"""A request's pieces, each of which can be left out, and the request with only some of them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from ctxchat.context.wording import (
    EXCERPTS_HEADING,
    FACTS_HEADING,
    LEDGER_HEADING,
    PINS_HEADING,
    PROJECT_HEADING,
    RECALL_END,
    RECALL_HEADING,
    SUMMARY_HEADING,
    alternating,
)
from ctxchat.core.blocks import QUOTED, Block
from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Request
from ctxchat.core.tools import text_with_calls

_HEADINGS = {
    *(EXCERPTS_HEADING, FACTS_HEADING, LEDGER_HEADING, PINS_HEADING),
    *(PROJECT_HEADING, RECALL_END, RECALL_HEADING, SUMMARY_HEADING),
}
_FILE = re.compile(r'<file name="([^\n\0]*)">\n[^\0]*?\n</file>')


@dataclass(frozen=True, eq=False)
class Piece:
    """A block, or one line of a summary."""

    block: Block
    text: str
    message: int
    """The position of the request's message that holds it."""
    span: tuple[int, int]
    """In that message's `text_with_calls`."""


class Pieces:
    """All of a request but its question, which is its draft or else the user's last message."""

    def __init__(self, request: Request, blocks: Iterable[Block]) -> None:
        self._request = request
        self._texts = list(map(text_with_calls, request.messages))
        found = list(self._located([block for block in blocks if block.counts]))
        asked = [p for p in found if p.block.kind == "draft"]
        asked = asked or [p for p in found if (p.block.kind, p.block.label) == ("message", "user")]
        self._question = asked[-1] if asked else None
        self.all = [piece for piece in found if piece is not self._question]

    def request_with(self, kept: Collection[Piece]) -> Request:
        if len(kept) == len(self.all):
            return self._request
        left_out, held = defaultdict[int, list[Piece]](list), {piece.message for piece in kept}
        for piece in self.all:
            if piece not in kept:
                left_out[piece.message].append(piece)
        if self._question:
            held.add(self._question.message)
        messages = [
            _without(message, left_out[at], has_pieces=any(p.message == at for p in kept))
            for at, message in enumerate(self._request.messages)
            if at in held or not left_out[at]
        ]
        system = [message for message in messages if message.role == "system"]
        turns = alternating(message for message in messages if message.role != "system")
        return replace(self._request, messages=(*system, *turns))

    def _located(self, blocks: list[Block]) -> Iterator[Piece]:
        """The longest are placed first, so that a short text is not found inside one of them."""
        free, found = list(self._texts), []
        texts = [(block, text) for block in blocks for text in _texts_of(block)]
        for block, text in sorted(texts, key=lambda pair: (pair[0].kind != "draft", -len(pair[1]))):
            for at in self._places(block, text, free):
                if span := _span(block, text, free[at]):
                    start, stop = span
                    whole = free[at][start:stop]
                    free[at] = free[at][:start] + "\0" * len(whole) + free[at][stop:]
                    found.append(Piece(block, whole, at, span))
                    break
        yield from sorted(found, key=lambda piece: (piece.message, piece.span))

    def _places(self, block: Block, text: str, free: list[str]) -> list[int]:
        """The messages in which to look for a block's text, the likeliest first."""
        roles = [message.role for message in self._request.messages]
        if block.kind in ("draft", "file", *QUOTED):
            return [at for at in reversed(range(len(roles))) if roles[at] == "user"]
        return sorted(
            range(len(roles)), key=lambda at: (roles[at] != block.label, free[at].strip() != text)
        )


def _span(block: Block, text: str, content: str) -> tuple[int, int] | None:
    """Where a block is in a message. A stored block lacks its files' text, so that is added."""
    if block.kind == "file":
        files = (file for file in _FILE.finditer(content) if text in (file[0], file[1]))
        return next((file.span() for file in files), None)
    start = content.rfind(text) if block.kind == "draft" else content.find(text)
    if start < 0:
        return None
    stop = start + len(text)
    if block.kind == "message":
        for file in reversed(list(_FILE.finditer(content, 0, start))):
            if not content[file.end() : start].strip():
                start = file.start()
    return start, stop


def _texts_of(block: Block) -> list[str]:
    if block.kind in ("tool", "template", "model", "turns"):
        return []
    text = block.sent or block.text
    texts = text.split("\n") if block.kind in ("summary", "ledger") else [text]
    return [each.strip() for each in texts if each.strip() and each.strip() not in _HEADINGS]


def _without(message: PromptMessage, pieces: list[Piece], *, has_pieces: bool) -> PromptMessage:
    """Our headings go with the last of the pieces that they stand over."""
    if not pieces:
        return message
    content = message.content
    for piece in reversed(pieces):
        start, stop = piece.span
        line = content.rfind("\n", 0, start) + 1
        if piece.block.kind in QUOTED or _is_label(content[line:start]):
            start = line
        content = content[:start] + content[stop:].removeprefix("\n")
    if not has_pieces:
        content = "\n".join(line for line in content.split("\n") if line not in _HEADINGS)
    return replace(message, content=content.strip())


def _is_label(before: str) -> bool:
    """Whether the start of a line is only a list's dash, or a turn's number and speaker."""
    return len(before) < 24 and before.startswith(("- ", "["))
