"""A branch with its turns and token counts, worked out once so that a keystroke need not."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

from ctxchat.context.counter import TokenCounter
from ctxchat.context.wording import alternating, quote, to_prompt_message
from ctxchat.core.records import Message, Note, PromptMessage, Summary

T = TypeVar("T")


class TurnSpan(NamedTuple):
    """A user message and its reply, or a run of each. `start:stop` indexes the messages."""

    number: int
    start: int
    stop: int


def split_turns(messages: Sequence[Message]) -> list[TurnSpan]:
    starts = [0] if messages else []
    opened = False
    for index, message in enumerate(messages):
        if message.role == "user":
            before = messages[index - 1]
            # An excluded message that got no reply must not take the next one with it.
            if opened and (before.role == "assistant" or before.excluded > message.excluded):
                starts.append(index)
            opened = True
    stops = [*starts[1:], len(messages)]
    return [TurnSpan(n, *span) for n, span in enumerate(zip(starts, stops, strict=False), 1)]


def prompt_message_tokens(message: PromptMessage, counter: TokenCounter) -> int:
    return counter.message(message.role, message.content) + len(message.images) * counter.picture()


def message_tokens(message: Message, counter: TokenCounter, *, vision: bool) -> int:
    sent = to_prompt_message(message.role, message.content, message.attachments, counter, vision)
    return prompt_message_tokens(sent, counter)


def summary_in_force(messages: Sequence[Message], summaries: Iterable[Summary]) -> Summary | None:
    """The summary that reaches furthest along this branch and holds nothing excluded."""
    ids = {message.id for message in messages}
    excluded = [message.id for message in messages if message.excluded]
    usable = (
        summary
        for summary in summaries
        if summary.last_id in ids
        and summary.without == tuple(excluded[: bisect_right(excluded, summary.last_id)])
    )
    return max(usable, key=lambda summary: (summary.last_id, summary.id), default=None)


class History:
    """Never changed once built. Strategies count in `live` turns: those not excluded."""

    def __init__(
        self,
        messages: Sequence[Message],
        counter: TokenCounter,
        *,
        notes: Sequence[Note] = (),
        summary: Summary | None = None,
        vision: bool = False,
        known_tokens: Mapping[int, int] | None = None,
    ) -> None:
        self.messages = tuple(messages)
        self.counter = counter
        self.notes = tuple(notes)
        self.summary = summary
        self.vision = vision
        self._prompt_messages: dict[int, PromptMessage] = {}
        self._memos: dict[Hashable, Any] = {}

        known = known_tokens or {}
        self.tokens = [
            known.get(m.id) or message_tokens(m, counter, vision=vision) for m in messages
        ]
        """Each message's tokens, the template's framing included."""
        self.ids = [message.id for message in messages]
        self.position = {message_id: index for index, message_id in enumerate(self.ids)}
        self.turns = split_turns(messages)
        self._starts = [turn.start for turn in self.turns]
        self.excluded = {self.turn_at(i).number for i, m in enumerate(messages) if m.excluded}
        self.live = [turn for turn in self.turns if turn.number not in self.excluded]
        self.pins = [
            index
            for index, message in enumerate(messages)
            if message.pinned and self.turn_at(index).number not in self.excluded
        ]
        self._frames = {
            r: counter.message(r, "a") - counter.text("a") for r in ("user", "assistant")
        }
        self._turn_sums = [0, *accumulate(self._tokens_of_turn(turn) for turn in self.live)]
        self._pin_sums = [0, *accumulate(self.quote_tokens(index) for index in self.pins)]
        self.covered = self._covered_by(summary)
        """How many live turns the summary stands for."""

    def with_summary(self, summary: Summary | None) -> "History":
        other = copy(self)
        other.summary, other.covered, other._memos = summary, self._covered_by(summary), {}
        return other

    @cached_property
    def with_files(self) -> list[int]:
        """The messages of live turns that have a text file."""
        return [
            index
            for index, message in enumerate(self.messages)
            if message.attachments
            and any(file.kind == "text" for file in message.attachments)
            and self.turn_at(index).number not in self.excluded
        ]

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Work that depends on this history and `key` alone, done once."""
        if key not in self._memos:
            self._memos[key] = compute()
        result: T = self._memos[key]
        return result

    def turn_at(self, index: int) -> TurnSpan:
        return self.turns[bisect_right(self._starts, index) - 1]

    def live_before(self, index: int) -> int:
        """How many live turns start before the message at `index`."""
        return bisect_left(self.live, index, key=lambda turn: turn.start)

    def first_message(self, start: int) -> int:
        """The index of the message that opens the live turn `start`."""
        return self.live[start].start if start < len(self.live) else len(self.messages)

    @property
    def answered(self) -> int:
        """How many live turns there are, leaving out a last one that has no reply yet."""
        last = self.messages[self.live[-1].stop - 1] if self.live else None
        open_ended = last is not None and (last.role == "user" or last.state == "streaming")
        return len(self.live) - open_ended

    def prompt_message(self, index: int) -> PromptMessage:
        if index not in self._prompt_messages:
            m = self.messages[index]
            self._prompt_messages[index] = to_prompt_message(
                m.role, m.content, m.attachments, self.counter, self.vision
            )
        return self._prompt_messages[index]

    def prompt_messages(self, start: int, stop: int | None = None) -> list[PromptMessage]:
        """The messages of these live turns, not yet made to alternate."""
        return [
            self.prompt_message(i)
            for turn in self.live[start:stop]
            for i in range(turn.start, turn.stop)
        ]

    def quote(self, index: int) -> str:
        return quote(self.turn_at(index).number, self.prompt_message(index))

    def own_tokens(self, index: int) -> int:
        """A message's own tokens, without the template's framing."""
        return max(self.tokens[index] - self._frames[self.messages[index].role], 0)

    def quote_tokens(self, index: int) -> int:
        label = quote(self.turn_at(index).number, PromptMessage(self.messages[index].role, ""))
        return self.own_tokens(index) + self.counter.text(label)

    def turn_tokens(self, start: int, stop: int | None = None) -> int:
        """The tokens of these live turns, framing included."""
        return self._turn_sums[len(self.live) if stop is None else stop] - self._turn_sums[start]

    def pins_before(self, start: int) -> list[int]:
        """The pins that must be quoted, because they are older than the live turn `start`."""
        return self.pins[: bisect_left(self.pins, self.first_message(start))]

    def pin_tokens(self, start: int) -> int:
        if not self.pins:
            return 0
        return self._pin_sums[bisect_left(self.pins, self.first_message(start))]

    def newest_within(self, room: float, first: int = 0, stop: int | None = None) -> int:
        """The oldest live turn, from `first` on, whose run up to `stop` fits in `room`."""
        stop = len(self.live) if stop is None else stop
        return bisect_left(self._turn_sums, self._turn_sums[stop] - room, first, stop)

    def _covered_by(self, summary: Summary | None) -> int:
        return self.live_before(self.position[summary.last_id] + 1) if summary else 0

    def _tokens_of_turn(self, turn: TurnSpan) -> int:
        _, start, stop = turn
        if stop - start == 2 and self.messages[start].role != self.messages[start + 1].role:
            reply = self.messages[start + 1]
            if reply.role == "assistant" and reply.content and not reply.content.isspace():
                return self.tokens[start] + self.tokens[start + 1]
        repaired = alternating(self.prompt_message(index) for index in range(start, stop))
        return sum(prompt_message_tokens(message, self.counter) for message in repaired)
