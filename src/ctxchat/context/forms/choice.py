"""Sharing out a request's room: which messages stay, and how large each may be.

The task and the latest step stay whole, and so does what they refer to while it can. The others are
shortened, the largest and oldest first, and left out only if their least sizes do not fit.

This is done in steps, each of which frees a part of the room. What comes after a step goes whole
until the next one, so most requests extend the one before and the server's cache holds. The steps
follow from the messages alone, so separate processes agree on them.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

from ctxchat.context.forms.digest import digest, is_json, joined_task, result_digest
from ctxchat.context.forms.ledger import ledger
from ctxchat.context.forms.references import is_file, referred_to
from ctxchat.context.forms.sizes import is_result
from ctxchat.context.forms.units import Timeline, Unit
from ctxchat.context.history import History
from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.summary.text import current_summary
from ctxchat.core.limits import MIN_FILL
from ctxchat.core.records import PromptMessage

KEEP = 0.68
"""The share of the room that is still in use after a step, unless less needs to be freed."""
CALLS_PER_STEP, MIN_CALLS_PER_STEP = 8, 2
"""A step frees room for so many calls. If it cannot for the least, the cache is not worth it."""
REACH = 2
"""Units are considered, newest first, until their least sizes fill the room so many times."""
IDS_RESERVE = 0.6
"""The share of the room that a whole JSON result leaves to others, since its digest has its ids."""
TASK_SHARE, LEDGER_SHARE = 0.25, 0.25
SUMMARY_STEP = 64
"""A summary gives way to a file by so many tokens at a time, so that its text seldom changes."""

Allocation = dict[int, int]
"""The most tokens for each message that is sent, by its position."""


class _Moment(NamedTuple):
    """The end of one of the requests so far."""

    stop: int
    keep: float
    """The share of the room that a step taken here leaves in use."""


class Chooser:
    def __init__(self, context: ContextInput, selection: Selection) -> None:
        self._timeline = Timeline(context)
        self._context, self._selection = context, selection

    def choose(self, room: int, for_passages: int) -> Selection:
        """The selection with a form for each message that is sent, and with the ledger.

        They pass `room` only if the draft, the pins and the latest step do. `for_passages` tokens
        of it are taken, but only in this request.
        """
        (allocation, ids), timeline = self._replay(room, for_passages), self._timeline
        summary = self._selection.summary
        lacking = self._lacking_of_files(allocation) if summary else 0
        # A file that the draft is about is needed more than the summary's least valuable lines.
        if lacking and (shorter := self._summary_without(lacking)):
            roomier = self._replay(room + self._count(summary) - self._count(shorter), for_passages)
            if self._lacking_of_files(roomier[0]) < lacking:
                summary, (allocation, ids) = shorter, roomier
        forms: dict[int, PromptMessage | None] = {}
        for position in sorted(allocation.keys() - {timeline.draft}):
            tokens, (history, index) = allocation[position], timeline.owner(position)
            is_whole = tokens >= timeline.tokens[position]
            key = "form", index, tokens
            forms[position] = None if is_whole else history.memo(key, _form, history, index, tokens)
        # The passages were chosen before it was settled which messages go whole.
        whole = {timeline.messages[position].id for position, form in forms.items() if not form}
        recalled = tuple(q for q in self._selection.recalled if q.file or q.message_id not in whole)
        return replace(self._selection, forms=forms, ledger=ids, summary=summary, recalled=recalled)

    def _summary_without(self, tokens: int) -> str:
        """The summary, shorter by at least so many tokens. Empty if nothing of it would be left."""
        most = (self._count(self._selection.summary) - tokens) // SUMMARY_STEP * SUMMARY_STEP
        return current_summary(self._context, most)[0] if most > 0 else ""

    def _lacking_of_files(self, allocation: Allocation) -> int:
        """The tokens that are missing from the pasted files that the draft refers to."""
        timeline = self._timeline
        return sum(
            timeline.tokens[position] - allocation.get(position, 0)
            for position in referred_to(timeline, timeline.draft + 1, [timeline.draft])
            if is_file(timeline.messages[position])
            and timeline.tokens[position] < self._context.room
        )

    def _replay(self, room: int, for_passages: int) -> tuple[Allocation, str]:
        timeline = self._timeline
        if whole := self._whole_chat(room - for_passages):
            return whole, ""
        moments = self._since_last_step()
        allocation, ids = self._allocate(moments[0], room)
        for before, moment in pairwise(moments):
            new = filter(self._is_selected, range(before.stop, moment.stop))
            allocation |= {position: timeline.tokens[position] for position in new}
            is_full = sum(allocation.values()) + self._count(ids) > room
            if is_full or self._lacks_referred(allocation, moment.stop):
                allocation, ids = self._allocate(moment, room)
        if sum(allocation.values()) + self._count(ids) > room - for_passages:
            return self._allocate(moments[-1]._replace(keep=1), room - for_passages)
        return allocation, ids

    def _whole_chat(self, room: int) -> Allocation | None:
        """The selected turns as they are, if they fit and a chat without steps needs no more."""
        timeline = self._timeline
        if self._context.has_steps:
            return None
        first, stop = timeline.history.first_message(self._selection.start), timeline.draft + 1
        whole = {p: timeline.tokens[p] for p in filter(self._is_selected, range(first, stop))}
        is_enough = sum(whole.values()) <= room and not self._lacks_referred(whole, stop)
        return whole if is_enough else None

    def _since_last_step(self) -> list[_Moment]:
        """From the last request that had to take a step, or else from the first."""
        room, used, last_step = max(self._context.room, 1), 0.0, 0
        stops, added = zip(*self._timeline.moments(), strict=True)

        def keep(number: int) -> float:
            recent = added[max(number + 1 - CALLS_PER_STEP, 0) : number + 1]
            growth = sum(recent) / len(recent) / room
            is_worth_it = growth * MIN_CALLS_PER_STEP <= 1 - KEEP
            return max(1 - growth * CALLS_PER_STEP, KEEP) if is_worth_it else 1

        for number, tokens in enumerate(added):
            used += tokens
            if used > room:
                used, last_step = room * keep(number), number
        return [_Moment(stops[number], keep(number)) for number in range(last_step, len(stops))]

    def _is_selected(self, position: int) -> bool:
        timeline, history = self._timeline, self._timeline.history
        if position >= timeline.draft:
            return True
        return history.is_live(position) and position >= history.first_message(
            self._selection.start
        )

    def _lacks_referred(self, allocation: Allocation, stop: int) -> bool:
        """Whether a user's new message refers to something that is not whole, but could be."""
        timeline = self._timeline
        return timeline.messages[stop - 1].opens_turn and any(
            allocation.get(position, 0) < timeline.tokens[position] < self._context.room
            and not is_json(timeline.messages[position].content)
            and (self._selection.fills or self._is_selected(position))
            for position in referred_to(timeline, stop, [stop - 1])
        )

    def _allocate(self, moment: _Moment, room: int) -> tuple[Allocation, str]:
        """For the request that ends at this moment. Also returns its ledger."""
        units = self._candidates(moment.stop, room)
        fixed = self._essentials(units, moment.stop, room)
        taken = sum(fixed.values())
        is_crowded = taken > room * MIN_FILL
        free = int((room - taken) * moment.keep if is_crowded else room * moment.keep - taken)
        for_ids = min(int(room * LEDGER_SHARE), room - taken)
        kept = {position for unit in units for position in unit.positions} - fixed.keys()
        ids = self._ledger(kept | fixed.keys(), moment.stop, for_ids)
        # The oldest leave first, and a turn's own unit only after its steps.
        leaving = sorted(
            units, key=lambda u: ((u.turn or u).positions[:1], not u.turn, u.positions)
        )

        def is_enough(used: int, next_unit: int) -> bool:
            """Whether enough has left: the rest fits, or would be sparse without the next unit."""
            is_sparse = taken + used - next_unit < room * MIN_FILL
            return used <= free or (is_sparse and taken + used <= room)

        size, is_stale = self._least(kept), False
        for unit in leaving:
            own = self._least(kept.intersection(unit.positions))
            if is_stale and is_enough(size + self._count(ids), own):
                ids, is_stale = self._ledger(kept | fixed.keys(), moment.stop, for_ids), False
            if not is_stale and is_enough(size + self._count(ids), own):
                break
            kept, size, is_stale = kept.difference(unit.positions), size - own, True
        if is_stale:
            ids = self._ledger(kept | fixed.keys(), moment.stop, for_ids)
        ages = {position: age for age, position in enumerate(sorted(kept, reverse=True))}
        allocation = fixed | _shared_out(self._timeline, ages, free - self._count(ids))
        if not self._context.has_steps:
            self._lengthen_latest(allocation, int(room * KEEP) - sum(allocation.values()))
        return allocation, ids

    def _lengthen_latest(self, allocation: Allocation, spare: int) -> None:
        """Give `spare` tokens to the newest shortened message, lest the request be sparse."""
        tokens = self._timeline.tokens
        shortened = [position for position, size in allocation.items() if size < tokens[position]]
        if shortened and spare > 0:
            latest = max(shortened)
            allocation[latest] = min(allocation[latest] + spare, tokens[latest])

    def _ledger(self, sent: Set[int], stop: int, room: int) -> str:
        timeline = self._timeline
        if not (self._selection.fills and self._context.has_steps):
            return ""
        left_out = [timeline.messages[p] for p in timeline.with_ids if p < stop and p not in sent]
        known = frozenset().union(*(timeline.names(position) for position in sent))
        escape = timeline.history.counter.escape_control_tokens
        return escape(ledger(left_out, known, room, self._count))

    def _count(self, text: str) -> int:
        return self._timeline.history.counter.text(text) + 2 if text else 0

    def _candidates(self, stop: int, room: int) -> list[Unit]:
        """The selected turns' units, newest first, but with each turn's own before its steps."""
        timeline, units, reach = self._timeline, list[Unit](), REACH * room
        for number in range(timeline.turn_at(stop - 1), self._selection.start - 1, -1):
            for unit in timeline.units(number, stop):
                if reach >= 0 or len(units) < 2 or not unit.turn or self._is_pinned(unit):
                    units.append(unit)
                    reach -= self._least(unit.positions)
                elif not timeline.history.pins:
                    break
        return units

    def _may_carry(self, number: int) -> bool:
        """Whether a turn before the strategy's first may be sent. One with a pin is quoted."""
        messages = self._timeline.messages[slice(*self._timeline.turn_span(number))]
        return self._selection.fills and not any(message.pinned for message in messages)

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

        current = units[0] if units else Unit(())
        take(current, math.inf, current.positions if stop > timeline.draft else ())
        for unit in filter(self._is_pinned, units):
            take(unit, math.inf)
        latest = next((unit for unit in units[1:] if unit.positions), None)
        if latest and latest.turn is current and latest.positions > current.positions:
            # The model has yet to read this step, so it stays however little room there is.
            taken, limits = sum(fixed.values()), self._context.limits
            new = {position: 0 for position in latest.positions if position not in fixed}
            free = room - taken
            if taken + self._least(new) > self._context.room:
                # The budget cannot be kept anyway, so only the context limit counts.
                free += max(limits.window - limits.reserve - limits.budget, 0)
            if sum(timeline.tokens[position] for position in new) > free:
                fixed |= _shared_out(timeline, new, int(free * KEEP))
            else:
                take(latest, math.inf, latest.positions)
        elif latest:
            take(latest, room)
            take(latest, room, [p for p in latest.positions if is_file(timeline.messages[p])])
        if self._context.has_steps and (task := self._unit_at(timeline.turn_span(0)[0], stop)):
            take(task, min(sum(fixed.values()) + room * TASK_SHARE, room))
        if (joined := self._joined_task(stop)) and (holder := self._unit_at(joined, stop)):
            take(holder, room)
            if joined in fixed:
                more = min(int(room * TASK_SHARE), max(room - sum(fixed.values()), 0))
                fixed[joined] = min(fixed[joined] + more, timeline.tokens[joined])
        newest = [*current.positions, *(latest.positions if latest else ())]
        for position in referred_to(timeline, stop, newest):
            if holder := self._unit_at(position, stop):
                reserve = IDS_RESERVE if is_json(timeline.messages[position].content) else 0
                take(holder, room * (1 - reserve), [position])
        if latest:
            take(latest, room * KEEP, latest.positions)
        return fixed

    def _joined_task(self, stop: int) -> int | None:
        """The position of the turn's newest output that ends in a new task."""
        timeline = self._timeline
        for position in reversed(range(timeline.turn_span(timeline.turn_at(stop - 1))[0], stop)):
            message = timeline.messages[position]
            if message.is_output and joined_task(message.content):
                return position
        return None

    def _unit_at(self, position: int, stop: int) -> Unit | None:
        number = self._timeline.turn_at(position)
        if number < self._selection.start and not self._may_carry(number):
            return None
        return next(
            (u for u in self._timeline.units(number, stop) if position in u.positions), None
        )

    def _is_pinned(self, unit: Unit) -> bool:
        messages = self._timeline.messages
        return bool(self._timeline.history.pins) and any(messages[p].pinned for p in unit.positions)

    def _least(self, positions: Iterable[int]) -> int:
        return sum(self._timeline.sizes(position).least for position in positions)


def _with_turn(unit: Unit) -> Iterator[int]:
    return chain(unit.positions, unit.turn.positions if unit.turn else ())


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
    shorten = result_digest if is_result(history.messages[index]) else digest
    while True:
        text = counter.escape_control_tokens(shorten(message.content, characters))
        size = counter.text(text)
        if size + framing <= tokens or characters <= 0:
            return replace(message, content=text)
        characters = min(characters, len(text)) * max(tokens - framing, 0) // size - 4
