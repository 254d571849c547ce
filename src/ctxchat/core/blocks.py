"""Blocks: the pieces of a request. Whatever explains a request reads them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ctxchat.core.display import counted
from ctxchat.core.records import Attachment, BlockRecord, Kind, PromptMessage, Source, Status
from ctxchat.core.request import Request
from ctxchat.core.tools import text_with_calls

IN_PART: tuple[Status, ...] = ("cut by the server", "partly rendered")
IN_REQUEST: tuple[Status, ...] = ("sent", "pinned", "shortened", "recalled", *IN_PART)
BY_SERVER: tuple[Status, ...] = ("dropped by the server", "not rendered", *IN_PART)
QUOTED: tuple[Kind, ...] = ("passage", "excerpt")
Change = Literal["kept", "entered", "left"]
NO_SOURCE = Source()


@dataclass(frozen=True, slots=True, kw_only=True)
class Block:
    """One piece of a request, or one that could have been and was left out."""

    kind: Kind
    label: str
    """A message's role, or what else to call the piece."""
    text: str = ""
    """The piece as its source has it."""
    sent: str = ""
    """The piece as the request has it. Empty if it is left out, or if the server adds it."""
    tokens: int = 0
    """What it takes in the prompt, or would take if it is left out."""
    status: Status = "sent"
    source: Source = NO_SOURCE
    reason: str = ""
    """Why it was chosen or left out, where the status does not say."""
    words: tuple[str, ...] = ()
    """The draft's words that a passage has."""
    tool: str = ""
    """The name of the tool whose result it is."""
    id: int | None = None
    """The database's id for its message or note."""
    files: tuple[Attachment, ...] = ()
    message: PromptMessage | None = None
    """Set if it is sent as a message of its own."""
    short_form: str = ""
    """The content that takes the place of a shortened message's."""
    images: tuple[str, ...] = ()
    """Pictures that it adds to the draft."""
    change: Change | None = None
    """How it compares with the request before."""

    @property
    def counts(self) -> bool:
        """Whether its tokens are part of the total. A recalled message's passages are instead."""
        return self.status in IN_REQUEST and (self.kind, self.status) != ("message", "recalled")


def caption(block: Block) -> tuple[str, str]:
    """What a list calls a block, and the text that it shows."""
    if block.kind == "tool":
        return "tool", block.label
    text = block.text or ", ".join(file.name for file in block.files)
    return block.label, f"{block.tool} → {text}" if block.tool else text


def message_block(message: PromptMessage, tokens: int, source: Source = NO_SOURCE) -> Block:
    """A message of a request whose blocks were not planned by us."""
    text = text_with_calls(message)
    return Block(
        kind="message", label=message.role, text=text, sent=text, tokens=tokens, source=source
    )


def with_template(blocks: Sequence[Block], total: int) -> list[Block]:
    """The blocks and then the template's, with tokens that add up to `total`.

    Pieces that are counted one by one can take more than they do together. Each then gives up
    its share of the difference.
    """
    result = list(blocks)
    uncorrected = sum(block.tokens for block in blocks if block.counts)
    rest = total - uncorrected
    for position, block in enumerate(blocks):
        if rest >= 0:
            break
        if block.counts and block.tokens:
            less = -rest * block.tokens // uncorrected
            uncorrected -= block.tokens
            rest += less
            result[position] = replace(block, tokens=block.tokens - less)
    return [*result, Block(kind="template", label="template", tokens=rest)]


class Difference(NamedTuple):
    """How the pieces of a request compare with those of the request before."""

    changes: list[Change]
    """For each piece of the new request."""
    left: list[int]
    """The positions of the old request's pieces that the new one lacks."""

    @property
    def sentence(self) -> str:
        entered = self.changes.count("entered")
        kept = len(self.changes) - entered
        return f"{counted(entered, 'message')} entered · {len(self.left):,} left · {kept:,} kept"


def difference(old: Sequence[Hashable], new: Iterable[Hashable]) -> Difference:
    unmatched = Counter(old)
    changes: list[Change] = []
    for piece in new:
        changes.append("kept" if unmatched[piece] > 0 else "entered")
        unmatched[piece] -= 1
    left = []
    for position, piece in enumerate(old):
        if unmatched[piece] > 0:
            unmatched[piece] -= 1
            left.append(position)
    return Difference(changes, left)


def compared(old: Sequence[Block], new: Sequence[Block]) -> tuple[list[Block], Difference]:
    """The blocks that left, and then those of the new request, each marked with its change."""
    old = [block for block in old if _is_text(block)]
    found = difference(list(map(_identity, old)), map(_identity, filter(_is_text, new)))
    changes = iter(found.changes)
    gone = [replace(old[at], status="not sent again", sent="", change="left") for at in found.left]
    marked = [replace(block, change=next(changes)) if _is_text(block) else block for block in new]
    return [*gone, *marked], found


def to_records(blocks: Iterable[Block], request: Request) -> tuple[BlockRecord, ...]:
    """Blocks as they are stored with a call: each one's text is a range of the request's.

    A run of plain messages is one record, since every call of a long chat repeats them.
    """
    whole, runs = _RequestText(request), list[list[BlockRecord]]()
    for block in blocks:
        text = block.text if block.text in block.sent or not block.sent else block.sent
        record = BlockRecord(text=text, **{name: getattr(block, name) for name in _RECORDED})
        last = runs[-1][-1] if runs else None
        follower = last and whole.follower(last, block.tokens)
        if follower and replace(follower, text=whole.of(follower)) == record:
            runs[-1].append(follower)
        else:
            runs.append([replace(record, text=whole.place(text, last))])
    return tuple(replace(first, followers=tuple(r.tokens for r in rest)) for first, *rest in runs)


def from_records(records: Iterable[BlockRecord], request: Request) -> list[Block]:
    whole, unfolded, blocks = _RequestText(request), [], []
    for record in records:
        unfolded.append(record)
        for tokens in record.followers:
            if follower := whole.follower(unfolded[-1], tokens):
                unfolded.append(follower)
    for record in unfolded:
        block = Block(text=whole.of(record), **{name: getattr(record, name) for name in _RECORDED})
        blocks.append(replace(block, sent=block.text) if block.counts else block)
    return blocks


_RECORDED = ("kind", "label", "tokens", "status", "source", "reason", "words")


class _RequestText:
    """A request's messages and tools as one text, which records hold ranges of."""

    def __init__(self, request: Request) -> None:
        texts = list(map(text_with_calls, request.messages))
        self._text = "\n".join([*texts, *(tool.definition for tool in request.tools)])
        self._messages: dict[int, tuple[str, int]] = {}
        """Each message's role and end, by its start."""
        start = 0
        for message, text in zip(request.messages, texts, strict=True):
            self._messages[start] = message.role, start + len(text)
            start += len(text) + 1

    def of(self, record: BlockRecord) -> str:
        return record.text if isinstance(record.text, str) else self._text[slice(*record.text)]

    def place(self, text: str, after: BlockRecord | None) -> tuple[int, int] | str:
        """A range that has the text, if possible behind the record `after`. Or else the text."""
        begin = after.text[1] if after and not isinstance(after.text, str) else 0
        start = self._text.find(text, begin)
        if start < 0:
            start = self._text.find(text)
        return text if start < 0 else (start, start + len(text))

    def follower(self, record: BlockRecord, tokens: int) -> BlockRecord | None:
        """The record of the request's next message, if that is plain and next in the chat too."""
        index, turn = record.source.message, record.source.turn
        if isinstance(record.text, str) or index is None or turn is None:
            return None
        start = record.text[1] + 1
        if start not in self._messages:
            return None
        role, stop = self._messages[start]
        source = Source(index + 1, turn + 1 if role == "user" else turn)
        return BlockRecord("message", role, tokens, (start, stop), source=source)


def _is_text(block: Block) -> bool:
    """Whether it is a piece of the conversation. A recalled message's passages stand for it."""
    is_quoted = (block.kind, block.status) == ("message", "recalled")
    return not is_quoted and block.kind not in ("tool", "template", "turns", "model")


def _identity(block: Block) -> tuple[str, str]:
    """A draft is the user's message in the next request."""
    return "user" if block.kind == "draft" else block.label, block.text
