"""A branch, measured once, so that a keystroke costs only as much as the request is long."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

from ctxchat.context.meter import Meter
from ctxchat.context.wording import alternating, quote, to_wire
from ctxchat.records import Message, Note, Summary, Wire

T = TypeVar("T")


class Turn(NamedTuple):
    """A user message and its reply, or a run of each. `start:stop` indexes the messages."""

    number: int
    start: int
    stop: int


def split_turns(messages: Sequence[Message]) -> list[Turn]:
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
    return [Turn(n, *span) for n, span in enumerate(zip(starts, stops, strict=False), 1)]


def wire_cost(wire: Wire, meter: Meter) -> int:
    return meter.message(wire.role, wire.content) + len(wire.images) * meter.picture()


def message_cost(message: Message, meter: Meter, *, vision: bool) -> int:
    wire = to_wire(message.role, message.content, message.attachments, meter, vision=vision)
    return wire_cost(wire, meter)


def summary_in_force(messages: Sequence[Message], summaries: Iterable[Summary]) -> Summary | None:
    """The one that reaches furthest along this branch and holds nothing excluded."""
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
        meter: Meter,
        *,
        notes: Sequence[Note] = (),
        summary: Summary | None = None,
        vision: bool = False,
        known_costs: Mapping[int, int] | None = None,
    ) -> None:
        self.messages = tuple(messages)
        self.meter = meter
        self.notes = tuple(notes)
        self.summary = summary
        self.vision = vision
        self._wires: dict[int, Wire] = {}
        self._memos: dict[Hashable, Any] = {}

        known = known_costs or {}
        self.costs = [known.get(m.id) or message_cost(m, meter, vision=vision) for m in messages]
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
        self._frames = {r: meter.message(r, "a") - meter.text("a") for r in ("user", "assistant")}
        self._weights = [0, *accumulate(self._turn_cost(turn) for turn in self.live)]
        self._pin_weights = [0, *accumulate(self.quote_cost(index) for index in self.pins)]
        self.covered = self.live_before(self.position[summary.last_id] + 1) if summary else 0
        """How many live turns the summary stands for."""

    def with_summary(self, summary: Summary | None) -> "History":
        known = dict(zip(self.ids, self.costs, strict=True))
        return History(
            self.messages,
            self.meter,
            notes=self.notes,
            summary=summary,
            vision=self.vision,
            known_costs=known,
        )

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Work that depends on this history and `key` alone, done once."""
        if key not in self._memos:
            self._memos[key] = compute()
        result: T = self._memos[key]
        return result

    def turn_at(self, index: int) -> Turn:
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

    def wire(self, index: int) -> Wire:
        if index not in self._wires:
            m = self.messages[index]
            self._wires[index] = to_wire(
                m.role, m.content, m.attachments, self.meter, vision=self.vision
            )
        return self._wires[index]

    def wires(self, start: int, stop: int | None = None) -> list[Wire]:
        """The messages of these live turns, not yet made to alternate."""
        return [
            self.wire(i) for turn in self.live[start:stop] for i in range(turn.start, turn.stop)
        ]

    def quote(self, index: int) -> str:
        return quote(self.turn_at(index).number, self.wire(index))

    def tokens(self, index: int) -> int:
        """A message's own tokens, without the template's framing."""
        return max(self.costs[index] - self._frames[self.messages[index].role], 0)

    def quote_cost(self, index: int) -> int:
        label = quote(self.turn_at(index).number, Wire(self.messages[index].role, ""))
        return self.tokens(index) + self.meter.text(label)

    def weight(self, start: int, stop: int | None = None) -> int:
        """The tokens of these live turns, framing included."""
        return self._weights[len(self.live) if stop is None else stop] - self._weights[start]

    def pins_before(self, start: int) -> list[int]:
        """The pins that must be quoted, because they are older than the live turn `start`."""
        return self.pins[: bisect_left(self.pins, self.first_message(start))]

    def pin_weight(self, start: int) -> int:
        if not self.pins:
            return 0
        return self._pin_weights[bisect_left(self.pins, self.first_message(start))]

    def newest_within(self, room: float, first: int = 0, stop: int | None = None) -> int:
        """The oldest live turn, from `first` on, whose run up to `stop` fits in `room`."""
        stop = len(self.live) if stop is None else stop
        return bisect_left(self._weights, self._weights[stop] - room, first, stop)

    def _turn_cost(self, turn: Turn) -> int:
        _, start, stop = turn
        if stop - start == 2 and self.messages[start].role != self.messages[start + 1].role:
            reply = self.messages[start + 1]
            if reply.role == "assistant" and reply.content and not reply.content.isspace():
                return self.costs[start] + self.costs[start + 1]
        repaired = alternating(self.wire(index) for index in range(start, stop))
        return sum(wire_cost(wire, self.meter) for wire in repaired)
