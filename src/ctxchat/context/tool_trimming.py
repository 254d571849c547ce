"""Trimming calls and results, which comes before any trimming strategy drops a turn.

A strategy selects from a history in which every old bulky result is a one-line mark. The newest
of those results are then restored, as far as the budget has room left. So no turn is ever dropped
for the sake of an old result, whatever the strategy.

A round is a reply that calls tools, with the results. Rounds go or stay whole.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ctxchat.context.history import History, ShortForm
from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.recall.quoting import tokens_of
from ctxchat.context.strategies import strategies
from ctxchat.context.tool_forms import as_mark, cut_to
from ctxchat.core.limits import MIN_ROOM

BULKY = 48
"""A result of more tokens is worth replacing by a mark."""
KEEP = 0.5
"""The share of their room that results or rounds still use after a step."""
HISTORY_SHARE = 0.3
"""The share of the room that a long open turn leaves to the turns before it."""
MAX_SHARE_OF_ROOM, THINNED_SHARE = 0.9, 0.3
"""A finished turn that passes the first share of the room loses rounds, down to the second."""

ShortForms = dict[int, ShortForm]
_LEFT_OUT = ShortForm(None, 0)


def with_short_tools(context: ContextInput, less: int = 0) -> ContextInput:
    """What a trimming strategy selects from. The open turn leaves `less` more tokens unused."""
    history = context.history
    if not (history.with_tools or context.draft.steps):
        return context
    if not strategies()[context.settings.strategy].budgeted:
        return context
    if history.with_tools and not history.short:
        room = context.room - history.pin_tokens(len(history.live))
        short = history.memo(("short tools", room), lambda: _shortened(history, room))
        if short is not history:
            context = replace(
                context, history=short, whole_history=context.whole_history or history
            )
    if context.draft.steps and (less or context.held_back or not context.short_steps):
        context = replace(context, short_steps=_shortened_steps(context, less))
    return context


def restorable(context: ContextInput, selection: Selection, spare: int) -> frozenset[int]:
    """The ids of the marked results that go whole after all, given `spare` tokens.

    This replays the requests that led here. Results stay whole until the room is full, and then
    many are marked at once, so that the requests between two such steps extend one another.
    """
    moments = list(_moments(context, selection))
    spare += sum(moment.tokens for moment in moments)
    spare += sum(_current_savings(context))
    whole: deque[tuple[int, int]] = deque()
    used = 0
    for moment in moments:
        spare -= moment.tokens
        whole += moment.results
        used += sum(saving for _, saving in moment.results)
        if used > spare:
            while used > spare * KEEP and len(whole) > len(moment.results):
                used -= whole.popleft()[1]
            while used > spare and whole:
                used -= whole.popleft()[1]
    return frozenset(message_id for message_id, _ in whole)


class _Moment(NamedTuple):
    """What entered the chat between two requests."""

    tokens: int
    """With its bulky results as marks."""
    results: list[tuple[int, int]]
    """Each of those by its id, with the tokens that its mark saves."""


def _moments(context: ContextInput, selection: Selection) -> Iterator[_Moment]:
    history, steps = context.history, context.steps
    turns = history.live[selection.start :]
    sent = [index for turn in turns for index in range(turn.start, turn.stop)]
    yield from _moments_in(history, sent, history.short)
    quoted = tokens_of(context, selection.recalled) + tokens_of(context, selection.excerpts)
    yield _Moment(history.counter.whole_message(context.draft_message) + quoted, [])
    if steps:
        yield from _moments_in(
            steps, range(1, len(steps.messages)), {**_marks(steps), **steps.short}
        )


def _moments_in(
    history: History, indexes: Sequence[int], forms: Mapping[int, ShortForm]
) -> Iterator[_Moment]:
    messages, tokens, results = history.messages, 0, []
    for index in indexes:
        form = forms.get(index)
        tokens += form.tokens if form else history.tokens[index]
        if form and form.is_mark:
            results.append((history.ids[index], history.tokens[index] - form.tokens))
        role = messages[index].role
        following = messages[index + 1].role if index + 1 < len(messages) else None
        if role == "user" or (role == "tool" and following != "tool"):
            yield _Moment(tokens, results)
            tokens, results = 0, []
    yield _Moment(tokens, results)


def _current_savings(context: ContextInput) -> Iterator[int]:
    """Of the results that the model has yet to answer, which the selection holds whole."""
    if steps := context.steps:
        marks = _marks(steps).items()
        yield from (steps.tokens[i] - mark.tokens for i, mark in marks if i not in steps.short)


def _marks(history: History) -> ShortForms:
    """A mark for each bulky result that is not pinned."""

    def mark(index: int) -> ShortForm:
        marked = as_mark(history.messages[index], history.own_tokens(index), history.counter)
        return ShortForm(marked, history.short_form(marked).tokens, is_mark=True)

    def find() -> ShortForms:
        results = (i for i in history.with_tools if history.messages[i].role == "tool")
        bulky = (i for i in results if history.own_tokens(i) > BULKY)
        marks = {i: mark(i) for i in bulky if not history.messages[i].pinned}
        return {i: form for i, form in marks.items() if form.tokens < history.tokens[i]}

    return history.memo("marks", find)


def _shortened(history: History, room: int) -> History:
    forms = dict(_marks(history))
    for number, turn in enumerate(history.live):
        if history.turn_tokens(number, number + 1) <= room * MAX_SHARE_OF_ROOM:
            continue
        size = _size(history, forms, range(turn.start, turn.stop))
        if size > room * MAX_SHARE_OF_ROOM:
            rounds = _rounds(history, turn.start, turn.stop)
            sizes = [_size(history, forms, each) for each in rounds]
            first = _newest_within(sizes, 0, room * THINNED_SHARE - (size - sum(sizes)))
            forms |= {index: _LEFT_OUT for each in rounds[:first] for index in each}
    return history.with_short_forms(forms) if forms else history


def _shortened_steps(context: ContextInput, less: int) -> History:
    """The open turn: old results are marks, old rounds may go, and only then is a new one cut."""
    history, steps = context.history, context.whole_steps
    count = len(steps.messages)
    older, forms = _rounds(steps, 1, count), dict(_marks(steps))
    newest = older.pop() if older and older[-1].stop == count else range(count, count)
    sizes = [_size(steps, forms, each) for each in older]
    others = _size(steps, forms, range(1, newest.start)) - sum(sizes)
    free = context.room - context.message_tokens - history.pin_tokens(len(history.live))
    free -= others + less + max(steps.turn_tokens(0) - sum(steps.tokens), 0)
    share = free - min(history.turn_tokens(0), int(free * HISTORY_SHARE))

    first = used = 0
    for number, each in enumerate([*older, newest]):
        size, whole = _size(steps, forms, each), _size(steps, {}, each)
        # Each round was sent whole once. What a very large one displaced comes back after it.
        needed = whole if whole <= share * (1 - KEEP) else size
        full, used = used + needed > share, used + size
        if full:
            kept = _newest_within(sizes[:number], first, share * KEEP - size)
            first, used = kept, used - sum(sizes[first:kept])
    forms = {index: form for index, form in forms.items() if index not in newest}
    if (whole := _size(steps, forms, newest)) <= free:
        first = _newest_within(sizes, first, free - whole)
    elif (least := _size(steps, _cut(steps, newest, 0), newest)) <= free:
        first = _newest_within(sizes, first, min(share * KEEP, share - least))
        forms |= _cut(steps, newest, share - sum(sizes[first:]))
    else:
        # The budget is passed whatever is cut, so only the window is a reason to cut.
        limits, first = context.limits, len(older)
        forms |= _cut(steps, newest, free + limits.window - limits.budget - MIN_ROOM)
    forms |= {index: _LEFT_OUT for each in older[:first] for index in each}
    return steps.with_short_forms(forms)


def _cut(history: History, round_: range, room: int) -> ShortForms:
    """The round's results within `room`. Small ones stay whole, and the others share the rest."""
    results = sorted(round_[1:], key=history.tokens.__getitem__)
    room -= sum(history.tokens[index] for index in round_[:1])
    forms = {}
    for done, index in enumerate(results):
        result, tokens = history.prompt_message(index), history.tokens[index]
        least = tokens - history.own_tokens(index) + BULKY
        share, characters = max(room // (len(results) - done), least), len(result.content)
        while tokens > share and characters:
            characters = int(characters * share / tokens * 0.97)
            form = history.short_form(cut_to(result, characters))
            forms[index], tokens = form, form.tokens
        room -= tokens
    return forms


def _rounds(history: History, start: int, stop: int) -> list[range]:
    """Those that may be left out: the rounds without a pin."""
    messages, rounds = history.messages, []
    for index in range(start, stop):
        if messages[index].tool_calls:
            end = index + 1
            while end < stop and messages[end].role == "tool":
                end += 1
            if not any(message.pinned for message in messages[index:end]):
                rounds.append(range(index, end))
    return rounds


def _size(history: History, forms: ShortForms, indexes: range) -> int:
    return sum(forms[i].tokens if i in forms else history.tokens[i] for i in indexes)


def _newest_within(sizes: Sequence[int], first: int, room: float) -> int:
    """The earliest position, from `first` on, from which the sizes add up to `room` at most."""
    total = sum(sizes[first:])
    while first < len(sizes) and total > room:
        total, first = total - sizes[first], first + 1
    return first
