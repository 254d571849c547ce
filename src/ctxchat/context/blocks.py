"""All of a plan's blocks: those that are sent, and the messages that are left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import overload

from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.layout import closing_blocks, history_blocks, opening_blocks, stored_message
from ctxchat.core.blocks import IN_REQUEST, Block, with_template
from ctxchat.core.display import turn_span
from ctxchat.core.records import Source, Status

_SHARES = {
    **dict.fromkeys(("model", "system", "tool", "note"), "fixed"),
    **dict.fromkeys(("message", "file", "draft"), "draft"),
    "summary": "summary",
    **dict.fromkeys(("passage", "excerpt"), "passages"),
    "ledger": "summary",
}


class Blocks(Sequence[Block]):
    """The `head`, a block for each message of the history, and the `tail`.

    The tokens of those that count add up to the request's. A message that is left out gets its
    block only when asked for, since a chat may have many thousands.
    """

    def __init__(self, context: ContextInput, selection: Selection, tokens: int) -> None:
        history = self._history = context.history
        head = list(opening_blocks(context, selection))
        turns = history_blocks(context, selection, selection.start)
        self.chosen = with_template([*head, *turns, *closing_blocks(context, selection)], tokens)
        """The blocks that the request is laid out from, and then the template's."""
        self.head = self.chosen[: len(head)]
        self.tail = self.chosen[len(head) + len(turns) :]
        self._messages = {
            block.source.message or 0: block for block in self.chosen[len(head) : -len(self.tail)]
        }
        self._recalled = {history.position[q.message_id] for q in selection.recalled if not q.chat}
        self._steps = len(context.draft.steps)
        self._has_gaps = selection.forms is not None
        self._cut = history.first_message(selection.start)
        self._summarized = history.live[selection.covered - 1].stop if selection.covered else 0

    def __len__(self) -> int:
        return len(self.head) + len(self._history.messages) + len(self.tail)

    @overload
    def __getitem__(self, position: int) -> Block: ...
    @overload
    def __getitem__(self, position: slice) -> list[Block]: ...
    def __getitem__(self, position: int | slice) -> Block | list[Block]:
        positions = range(len(self))
        if isinstance(position, slice):
            return [self[each] for each in positions[position]]
        index = positions[position] - len(self.head)
        if index < 0:
            return self.head[index]
        count = len(self._history.messages)
        return self.message(index) if index < count else self.tail[index - count]

    def message(self, index: int) -> Block:
        """The block of the history's message at `index`."""
        return self._messages.get(index) or stored_message(self._history, index, self.status(index))

    def status(self, index: int) -> Status:
        if block := self._messages.get(index):
            return block.status
        if not self._history.is_live(index):
            return "excluded"
        if index in self._recalled:
            return "recalled"
        return "summarized" if index < self._summarized else "dropped"

    def statuses(self) -> list[Status]:
        """Of each message of the history, then of the draft and of its calls and results."""
        stored = [self.status(index) for index in range(len(self._history.messages))]
        own = {b.source.message: b.status for b in self.tail if b.kind in ("draft", "message")}
        return stored + [own.get(len(stored) + n, "dropped") for n in range(self._steps + 1)]

    def shares(self) -> Counter[str]:
        """The tokens of the fixed parts, the summary, the history and the draft."""
        *tail, template = self.tail
        shares = Counter(history=sum(b.tokens for b in self._messages.values()))
        for block in (*self.head, *tail):
            if block.counts:
                shares[_SHARES[block.kind]] += block.tokens
        shares["history" if shares["history"] else "draft"] += template.tokens
        return shares

    def runs(self) -> list[Block]:
        """A block for each run of neighbouring messages that are left out in the same way."""
        history, spans = self._history, list[tuple[int, int]]()
        # A status changes at few places, so a long chat costs no more than a short one.
        edges = {0, len(history.messages), self._cut, self._summarized}
        for index in (*self._recalled, *(self._messages if self._has_gaps else history.pins)):
            edges |= {index, index + 1}
        for number in history.excluded:
            edges |= {history.turns[number - 1].start, history.turns[number - 1].stop}
        for start, stop in pairwise(sorted(edges)):
            if self.status(start) in IN_REQUEST:
                continue
            if (
                spans
                and spans[-1][1] == start != self._cut
                and self.status(start - 1) == self.status(start)
            ):
                start = spans.pop()[0]
            spans.append((start, stop))
        return [self._run(start, stop) for start, stop in spans]

    def abridged(self) -> Iterator[Block]:
        """Every block, but with each run of messages that are left out as one."""
        position, offset = 0, len(self.head)
        for run in self.runs():
            start, stop = run.source.span or (0, 0)
            yield from self[position : offset + start]
            yield run
            position = offset + stop
        yield from self[position:]

    def _run(self, start: int, stop: int) -> Block:
        history, status = self._history, self.status(start)
        own_tokens = map(history.own_tokens, range(len(history.messages)))
        sums = history.memo("sums", lambda: [0, *accumulate(own_tokens)])
        label = turn_span(history.turn_at(start).number, history.turn_at(stop - 1).number)
        if (start, stop) != (history.turn_at(start).start, history.turn_at(stop - 1).stop):
            label = f"part of {label}"
        tokens, source = sums[stop] - sums[start], Source(span=(start, stop))
        return Block(kind="turns", label=label, tokens=tokens, status=status, source=source)
