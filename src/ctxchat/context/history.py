"""A branch with its turns and token counts, worked out once so that a keystroke need not."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import copy
from datetime import date
from functools import cached_property
from heapq import nlargest
from itertools import accumulate, count
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

from ctxchat.context.counter import TokenCounter
from ctxchat.context.project import OtherChat
from ctxchat.context.tool_forms import as_text
from ctxchat.context.wording import alternating, quote, stored_prompt_message
from ctxchat.core.records import Message, Note, PromptMessage, Summary
from ctxchat.core.tools import answered_calls

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class TurnSpan(NamedTuple):
    """A user's message with every call, result and reply after it. `start:stop` indexes them."""

    number: int
    start: int
    stop: int


def split_turns(messages: Sequence[Message]) -> list[TurnSpan]:
    starts = [0] if messages else []
    opened = False
    for index, message in enumerate(messages):
        if message.opens_turn:
            before = messages[index - 1]
            # An excluded message that got no reply must not take the next one with it.
            if opened and (not before.opens_turn or before.excluded > message.excluded):
                starts.append(index)
            opened = True
    stops = [*starts[1:], len(messages)]
    return list(map(TurnSpan._make, zip(count(1), starts, stops, strict=False)))


def message_tokens(
    message: Message, counter: TokenCounter, *, vision: bool, tools_as_text: bool = False
) -> int:
    sent = stored_prompt_message(message, counter, vision)
    return counter.whole_message(as_text(sent) if tools_as_text else sent)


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
    """A branch with every message counted. Strategies count in `live` turns: those not excluded.

    It never changes once built.
    """

    def __init__(
        self,
        messages: Sequence[Message],
        counter: TokenCounter,
        *,
        notes: Sequence[Note] = (),
        summary: Summary | None = None,
        vision: bool = False,
        tools_as_text: bool = False,
        project: Sequence[OtherChat] = (),
        known_tokens: Mapping[int, int] | None = None,
    ) -> None:
        self.messages = tuple(messages)
        self.counter = counter
        self.notes = tuple(notes)
        self.summary = summary
        self.vision = vision
        self.tools_as_text = tools_as_text
        """Calls and results go as plain text, since the model's template has no place for them."""
        self.project = project
        """The other chats that passages may be recalled from."""
        self.today = date.today()
        self.is_reduced = False
        """Its turns count as small as they may be sent, with their long messages shortened."""
        self._prompt_messages: dict[int, PromptMessage] = {}
        self._memos: dict[Hashable, Any] = {}
        self._next_turn: list[tuple[Message, int]] = []

        known = known_tokens or {}
        self.tokens = [
            known.get(m.id)
            or message_tokens(m, counter, vision=vision, tools_as_text=tools_as_text)
            for m in messages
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
            if message.pinned and self.is_live(index)
        ]
        self._frames = {
            r: counter.message(r, "a") - counter.text("a") for r in ("user", "assistant")
        }
        if any(message.role == "tool" for message in messages):
            result = self.for_template(PromptMessage("tool", "a"))
            self._frames["tool"] = counter.whole_message(result) - counter.text("a")
        self._turn_sums = [0, *accumulate(self._tokens_of_turn(turn) for turn in self.live)]
        self.whole_tokens = self._turn_sums[-1]
        """Of all live turns, with no message shortened."""
        self._pin_sums = [0, *accumulate(self.quote_tokens(index) for index in self.pins)]
        self.covered = self._covered_by(summary)
        """How many live turns the summary stands for."""

    def with_summary(self, summary: Summary | None) -> "History":
        other = copy(self)
        other.summary, other.covered, other._memos = summary, self._covered_by(summary), {}
        return other

    def with_changes(self, changed: Iterable[Message], notes: Sequence[Note] = ()) -> "History":
        """With these messages in place of those with the same ids, and with more notes."""
        by_id = {message.id: message for message in changed}
        messages = [by_id.get(message.id, message) for message in self.messages]
        counted = zip(self.ids, self.tokens, strict=True)
        return History(
            messages,
            self.counter,
            notes=(*self.notes, *notes),
            summary=summary_in_force(messages, [self.summary] if self.summary else []),
            vision=self.vision,
            tools_as_text=self.tools_as_text,
            project=self.project,
            known_tokens={id_: tokens for id_, tokens in counted if id_ not in by_id},
        )

    def with_turn_tokens(self, sizes: Iterable[int]) -> "History":
        """With these sizes for its live turns."""
        other = copy(self)
        other._turn_sums, other.is_reduced, other._memos = [0, *accumulate(sizes)], True, {}
        return other

    def next_turn(self, messages: Sequence[Message]) -> "History":
        """A history of the turn under way. What it had at the last call is not counted again."""
        counted = zip(messages, self._next_turn, strict=False)
        turn = History(
            messages,
            self.counter,
            vision=self.vision,
            tools_as_text=self.tools_as_text,
            known_tokens={new.id: tokens for new, (old, tokens) in counted if new is old},
        )
        self._next_turn = list(zip(messages, turn.tokens, strict=True))
        return turn

    @cached_property
    def with_tools(self) -> list[int]:
        """The calls and results of live turns."""
        return [
            index
            for index, message in enumerate(self.messages)
            if (message.tool_calls or message.role == "tool") and self.is_live(index)
        ]

    @cached_property
    def has_steps(self) -> bool:
        """Whether it holds an agent's loop, with results as tool messages or as the user's."""
        return bool(self.with_tools) or any(message.is_output for message in self.messages)

    @cached_property
    def with_files(self) -> list[int]:
        """The messages of live turns that have a text file."""
        return [
            index
            for index, message in enumerate(self.messages)
            if message.attachments
            and any(file.kind == "text" for file in message.attachments)
            and self.is_live(index)
        ]

    @cached_property
    def largest(self) -> list[int]:
        """The few messages with the most tokens."""
        return nlargest(8, range(len(self.tokens)), key=self.tokens.__getitem__)

    def memo(self, key: Hashable, compute: Callable[[*Ts], T], *arguments: *Ts) -> T:
        """`compute(*arguments)`, done once. It must depend on this history and `key` alone."""
        if key not in self._memos:
            self._memos[key] = compute(*arguments)
        result: T = self._memos[key]
        return result

    def turn_at(self, index: int) -> TurnSpan:
        return self.turns[bisect_right(self._starts, index) - 1]

    def is_live(self, index: int) -> bool:
        """Whether the message at `index` is in a turn that is not excluded."""
        return not self.excluded or self.turn_at(index).number not in self.excluded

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
        open_ended = last is not None and (last.role != "assistant" or last.state == "streaming")
        return len(self.live) - open_ended

    def prompt_message(self, index: int) -> PromptMessage:
        """Whole, and with calls and results as such."""
        if index not in self._prompt_messages:
            message = stored_prompt_message(self.messages[index], self.counter, self.vision)
            self._prompt_messages[index] = message
        return self._prompt_messages[index]

    def quote(self, index: int) -> str:
        return quote(self.turn_at(index).number, self.prompt_message(index))

    def own_tokens(self, index: int) -> int:
        """A message's own tokens, without the template's framing."""
        return max(self.tokens[index] - self._frames[self.messages[index].role], 0)

    def quoted_own_tokens(self, index: int) -> int:
        """`own_tokens` in a quote, which spells calls and results its own way."""
        message = self.messages[index]
        if message.role == "tool":
            return self.counter.text(self.prompt_message(index).content)
        if message.tool_calls:
            return self.counter.text(as_text(self.prompt_message(index)).content)
        return self.own_tokens(index)

    def quote_tokens(self, index: int) -> int:
        if self.messages[index].tool_calls or self.messages[index].role == "tool":
            return self.counter.text(self.quote(index)) + 1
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

    def for_template(self, message: PromptMessage) -> PromptMessage:
        return as_text(message) if self.tools_as_text else message

    def _tokens_of_turn(self, turn: TurnSpan) -> int:
        _, start, stop = turn
        if self._needs_no_repair(start, stop):
            return sum(self.tokens[start:stop])
        repaired = alternating(
            self.for_template(self.prompt_message(i)) for i in range(start, stop)
        )
        return sum(map(self.counter.whole_message, repaired))

    def _needs_no_repair(self, start: int, stop: int) -> bool:
        """Whether these are a user's message, calls with all their results, and a reply."""
        messages, index = self.messages, start + 1
        while index < stop and (calls := len(messages[index].tool_calls)):
            answers = answered_calls(messages, index)
            if sorted(answers) != list(range(index + 1, index + 1 + calls)):
                return False
            index += 1 + calls
        if messages[start].role != "user" or index < stop - 1:
            return False
        last = messages[stop - 1]
        return index == stop or (last.role == "assistant" and bool(last.content.strip()))
