"""Sharing out a request's room: which messages stay, and how large each may be.

The task and the latest step stay whole, and so does what they refer to while it can. The others are
shortened, the largest and oldest first, and left out only if their least sizes do not fit.

This is done in steps, each of which frees a part of the room. What comes after a step goes whole
until the next one, so most requests extend the one before and the server's cache holds. The steps
follow from the messages alone, so separate processes agree on them.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

from ctxchat.context.forms.digest import digest, is_json
from ctxchat.context.forms.names import names_in
from ctxchat.context.forms.references import referred_to
from ctxchat.context.forms.sizes import is_result
from ctxchat.context.forms.units import Timeline, Unit
from ctxchat.context.history import History
from ctxchat.context.input import ContextInput, Selection
from ctxchat.core.limits import MIN_FILL
from ctxchat.core.records import Message, PromptMessage

KEEP = 0.72
"""The share of the room that is still in use after a step."""
KEEP_ON_DROPPING = 0.9
"""Once units must go, the least sizes of the others take this share of what they may have."""
REACH = 3
"""Units are considered, newest first, until their least sizes fill the room so many times."""
ID_WEIGHT = 5
"""A unit that brings ids counts as this many times as recent."""
IDS_RESERVE = 0.6
"""The share of the room that a whole JSON result leaves to other results' ids."""
TASK_SHARE = 0.25

Allocation = dict[int, int]
"""The most tokens for each message that is sent, by its position."""


class Chooser:
    def __init__(self, context: ContextInput, selection: Selection) -> None:
        self._timeline = Timeline(context)
        self._context, self._selection = context, selection

    def forms(self, room: int, for_passages: int) -> dict[int, PromptMessage | None]:
        """By position, each message that is sent: its short form, or `None` if it goes whole.

        They pass `room` only if the draft, the pins and the latest step do. `for_passages` tokens
        of it are taken, but only in this request.
        """
        allocation, timeline = self._allocation(room, for_passages), self._timeline
        forms: dict[int, PromptMessage | None] = {}
        for position in sorted(allocation.keys() - {timeline.draft}):
            tokens, (history, index) = allocation[position], timeline.owner(position)
            is_whole = tokens >= timeline.tokens[position]
            key = "form", index, tokens
            forms[position] = None if is_whole else history.memo(key, _form, history, index, tokens)
        return forms

    def _allocation(self, room: int, for_passages: int) -> Allocation:
        timeline, stops = self._timeline, self._since_last_step()
        allocation = self._allocate(stops[0], room)
        for before, stop in pairwise(stops):
            new = [position for position in range(before, stop) if self._is_selected(position)]
            allocation |= {position: timeline.tokens[position] for position in new}
            is_full = sum(allocation.values()) > room
            if is_full or (
                timeline.messages[stop - 1].opens_turn and self._lacks(allocation, stop)
            ):
                allocation = self._allocate(stop, room)
        if sum(allocation.values()) > room - for_passages:
            return self._allocate(stops[-1], room - for_passages, keep=1)
        return allocation

    def _since_last_step(self) -> list[int]:
        """Where each request has ended, from the last one that had to take a step."""
        room, used, stops = self._context.room, 0, list[int]()
        for stop, added in self._timeline.moments():
            used += added
            if used > room:
                used, stops = int(room * KEEP), []
            stops.append(stop)
        return stops

    def _is_selected(self, position: int) -> bool:
        timeline, history = self._timeline, self._timeline.history
        if position >= timeline.draft:
            return True
        is_live = history.turn_at(position).number not in history.excluded
        return is_live and position >= history.first_message(self._selection.start)

    def _lacks(self, allocation: Allocation, stop: int) -> bool:
        """Whether a user's new message refers to something that is not whole, but could be."""
        timeline = self._timeline
        return any(
            allocation.get(position, 0) < timeline.tokens[position] < self._context.room
            and not is_json(timeline.messages[position].content)
            and (self._selection.fills or self._is_selected(position))
            for position in referred_to(timeline, stop, [stop - 1])
        )

    def _allocate(self, stop: int, room: int, keep: float = KEEP) -> Allocation:
        """For the request that ends at `stop`."""
        timeline = self._timeline
        units = self._candidates(stop, room)
        fixed = self._essentials(units, stop, room)
        taken = sum(fixed.values())
        target = room * keep if taken < room * MIN_FILL else taken + (room - taken) * keep
        others = self._without_oldest(
            units, fixed, target - taken, room - taken, room * MIN_FILL - taken
        )
        ages = {position: age for age, position in enumerate(sorted(others, reverse=True))}
        return fixed | _shared_out(timeline, ages, int(target) - taken)

    def _candidates(self, stop: int, room: int) -> list[Unit]:
        """Newest first, but with each turn's own unit before its steps."""
        timeline, selection = self._timeline, self._selection
        units, reach = [], REACH * room
        for number in range(timeline.turn_at(stop - 1), -1, -1):
            is_selected = number >= selection.start
            if reach < 0 and not (is_selected and timeline.history.pins):
                break
            if not (is_selected or self._may_carry(number)):
                continue
            for unit in timeline.units(number, stop):
                if reach >= 0 or not unit.turn or self._is_pinned(unit):
                    units.append(unit)
                    reach -= self._least(unit.positions)
        return units

    def _may_carry(self, number: int, *, for_ids: bool = True) -> bool:
        """Whether a turn before the strategy's first may be sent. One with a pin is quoted."""
        messages = self._timeline.messages[slice(*self._timeline.turn_span(number))]
        if not self._selection.fills or any(message.pinned for message in messages):
            return False
        return not for_ids or (self._context.has_steps and any(map(_brings_ids, messages)))

    def _essentials(self, units: list[Unit], stop: int, room: int) -> Allocation:
        """What does not share the room with the rest, in order of need."""
        timeline, fixed = self._timeline, Allocation()

        def take(unit: Unit, most: float, whole: Iterable[int] = ()) -> None:
            """If the unit fits in `most` tokens, with these of its messages whole."""
            new = [p for p in _with_turn(unit) if p not in fixed]
            sizes = {p: timeline.sizes(p).least for p in new}
            sizes |= {p: timeline.tokens[p] for p in whole}
            if sum((fixed | sizes).values()) <= most:
                fixed.update(sizes)

        if not units:
            return fixed
        current = units[0]
        take(current, math.inf, current.positions if stop > timeline.draft else ())
        for unit in filter(self._is_pinned, units):
            take(unit, math.inf)
        latest = next((unit for unit in units[1:] if unit.positions), None)
        if latest and latest.turn is current and latest.positions > current.positions:
            # The model has yet to read this step, so it stays however little room there is.
            free, whole = (
                room - sum(fixed.values()),
                sum(timeline.tokens[p] for p in latest.positions),
            )
            if whole > free:
                new = {position: 0 for position in latest.positions if position not in fixed}
                fixed |= _shared_out(timeline, new, int(free * KEEP))
            else:
                take(latest, math.inf, latest.positions)
        elif latest:
            take(latest, room)
        if self._context.has_steps and (task := self._unit_at(timeline.turn_span(0)[0], stop)):
            take(task, min(sum(fixed.values()) + room * TASK_SHARE, room))
        newest = [*current.positions, *(latest.positions if latest else ())]
        for position in referred_to(timeline, stop, newest):
            if holder := self._unit_at(position, stop):
                reserve = IDS_RESERVE if is_json(timeline.messages[position].content) else 0
                take(holder, room * (1 - reserve), [position])
        if latest:
            take(latest, room * KEEP, latest.positions)
        return fixed

    def _unit_at(self, position: int, stop: int) -> Unit | None:
        number = self._timeline.turn_at(position)
        if number < self._selection.start and not self._may_carry(number, for_ids=False):
            return None
        return next(
            (u for u in self._timeline.units(number, stop) if position in u.positions), None
        )

    def _without_oldest(
        self, units: list[Unit], fixed: Allocation, target: float, most: float, least: float
    ) -> set[int]:
        """The positions beside the `fixed` ones that stay. If some must go, those worth least do.

        Their least sizes come to about `target` tokens, and where possible to `least` or more.
        """
        kept = {position for unit in units for position in unit.positions} - fixed.keys()
        size = self._least(kept)
        if size <= target:
            return kept
        for unit in self._in_order_of_leaving(units):
            own = kept.intersection(unit.positions)
            smaller = size - self._least(own)
            if size <= target * KEEP_ON_DROPPING or (size <= most and smaller < least and own):
                break
            kept, size = kept - own, smaller
        return kept

    def _in_order_of_leaving(self, units: list[Unit]) -> list[Unit]:
        """A turn's own unit leaves only after its steps."""
        messages, ages = self._timeline.messages, dict[Unit, float]()
        by_position = sorted(units, key=lambda unit: unit.positions[-1:], reverse=True)
        for age, unit in enumerate(by_position, 1):
            has_ids = self._context.has_steps and any(
                _brings_ids(messages[p]) for p in unit.positions
            )
            is_step = any(is_result(messages[position]) for position in unit.positions)
            bulk = math.sqrt(self._least(unit.positions) / 100) if is_step else 1
            ages[unit] = age * bulk / (ID_WEIGHT if has_ids else 1)
        for unit in units:
            if unit.turn:
                ages[unit.turn] = min(ages[unit.turn], ages[unit])
        return sorted(units, key=lambda unit: (ages[unit], unit.turn is not None), reverse=True)

    def _is_pinned(self, unit: Unit) -> bool:
        messages = self._timeline.messages
        return bool(self._timeline.history.pins) and any(messages[p].pinned for p in unit.positions)

    def _least(self, positions: Iterable[int]) -> int:
        return sum(self._timeline.sizes(position).least for position in positions)


def _with_turn(unit: Unit) -> Iterator[int]:
    return chain(unit.positions, unit.turn.positions if unit.turn else ())


def _brings_ids(message: Message) -> bool:
    return message.role != "assistant" and bool(names_in(message.content))


def _shared_out(timeline: Timeline, ages: dict[int, int], room: int) -> Allocation:
    """Sizes for some messages that fill `room`. Each is capped, and an older one's cap is lower."""
    sizes = {position: timeline.sizes(position) for position in ages}
    # No message gets its details before all have their names and amounts.
    has_details = sum(each.core for each in sizes.values()) <= room
    bounds = {p: each[1:] if has_details else each[:2] for p, each in sizes.items()}

    def under(cap: int) -> Allocation:
        caps = {position: int(cap / math.sqrt(1 + age)) for position, age in ages.items()}
        return {p: max(low, min(caps[p], high)) for p, (low, high) in bounds.items()}

    highest = max(room, 0) * (math.isqrt(len(ages)) + 1)
    too_high = bisect_left(range(highest), True, key=lambda cap: sum(under(cap).values()) > room)
    return under(max(too_high - 1, 0))


def _form(history: History, index: int, tokens: int) -> PromptMessage:
    """A message's digest within `tokens`, or else its shortest."""
    message, counter = history.prompt_message(index), history.counter
    framing = history.tokens[index] - history.own_tokens(index)
    characters = len(message.content) * (tokens - framing) // history.own_tokens(index)
    while True:
        text = counter.escape_control_tokens(digest(message.content, characters))
        size = counter.text(text)
        if size + framing <= tokens or characters <= 0:
            return replace(message, content=text)
        characters = min(characters, len(text)) * max(tokens - framing, 0) // size - 4
