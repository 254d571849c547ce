"""A request's messages as units that go or stay together, so that what stays is a valid chat."""

from collections.abc import Iterator, Set
from functools import cache, cached_property
from typing import NamedTuple

from ctxchat.context.forms.digest import ids_in
from ctxchat.context.forms.names import names_in
from ctxchat.context.forms.sizes import Sizes, sizes_of
from ctxchat.context.history import History
from ctxchat.context.input import ContextInput
from ctxchat.core.records import Message
from ctxchat.core.tools import text_with_calls


class Unit(NamedTuple):
    """A user's message with the reply that ends its turn, or one step or further message of it."""

    positions: tuple[int, ...]
    turn: "Unit | None" = None
    """For a step: the unit of its turn, which it cannot be sent without."""


class Timeline:
    """The history, the draft and the draft's steps as one row of messages, each at a position."""

    def __init__(self, context: ContextInput) -> None:
        self.history, self._steps = context.history, context.steps
        self.draft = len(self.history.messages)
        """The draft's position."""
        draft = Message(-1, None, "user", context.draft.text)
        self.messages = (*self.history.messages, draft, *context.draft.steps)
        steps = self._steps.tokens[1:] if self._steps else []
        self.tokens = [*self.history.tokens, context.message_tokens, *steps]
        """Of each message when it is whole."""
        self._room, self._in_loop = context.room, context.has_steps
        self.sizes = cache(self._sizes)

    @cached_property
    def with_ids(self) -> list[int]:
        """The positions of the live results and user's messages that have an id."""
        spans = map(self.turn_span, range(len(self.history.live) + 1))
        positions = (position for span in spans for position in range(*span))
        return [p for p in positions if self.messages[p].role != "assistant" and self.names(p)]

    def names(self, position: int) -> Set[str]:
        """The ids that a message has in any of its forms."""
        message = self.messages[position]
        if message.tool_calls:
            return names_in(text_with_calls(message))
        return frozenset() if message.role == "assistant" else ids_in(message.content).keys()

    def owner(self, position: int) -> tuple[History, int]:
        """The history that holds a message other than the draft, and its index there."""
        if position > self.draft and self._steps:
            return self._steps, position - self.draft
        return self.history, position

    def moments(self) -> Iterator[tuple[int, int]]:
        """Where each request so far has ended, and the tokens that it added to the one before."""
        history, messages, added = self.history, self.messages, 0
        spans = [(turn.start, turn.stop) for turn in history.live]
        for start, stop in (*spans, (self.draft, len(messages))):
            for position in range(start, stop):
                added += self.tokens[position]
                is_last = position + 1 == len(messages)
                if is_last or (
                    messages[position].role != "assistant"
                    and messages[position + 1].role == "assistant"
                ):
                    yield position + 1, added
                    added = 0

    def turn_span(self, number: int) -> tuple[int, int]:
        """The positions of a live turn. The one after the last is the draft's."""
        live = self.history.live
        return live[number][1:] if number < len(live) else (self.draft, len(self.messages))

    def turn_at(self, position: int) -> int:
        history = self.history
        return (
            len(history.live) if position >= self.draft else history.live_before(position + 1) - 1
        )

    def units(self, number: int, stop: int) -> Iterator[Unit]:
        """The units of a turn's messages before `stop`. Its own is first, then the newest."""
        messages, (start, end) = self.messages, self.turn_span(number)
        stop, question = min(stop, end), start
        while question + 1 < stop and messages[question + 1].opens_turn:
            question += 1
        last = messages[stop - 1]
        has_reply = stop - 1 > question and last.role == "assistant" and not last.tool_calls
        has_reply = has_reply and start < self.draft
        if messages[question].opens_turn:
            turn = Unit((question, stop - 1) if has_reply else (question,))
            stop -= has_reply
        else:
            turn, question = Unit(()), start - 1
        yield turn
        for position in range(stop - 1, question, -1):
            if messages[position].role == "assistant" or position == question + 1:
                yield Unit(tuple(range(position, stop)), turn)
                stop = position
        yield from (Unit((position,), turn) for position in range(question - 1, start - 1, -1))

    def _sizes(self, position: int) -> Sizes:
        if position == self.draft:
            return Sizes(*[self.tokens[position]] * 3)
        return sizes_of(*self.owner(position), self._room, in_loop=self._in_loop)
