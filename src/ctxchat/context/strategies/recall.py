"""`recall`: recent turns, and the older messages that best match the draft."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate

from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.strategies.window import stepped_start
from ctxchat.context.strategy import Strategy
from ctxchat.context.wording import RECALL_END, RECALL_HEADING
from ctxchat.core.records import Match

RECENT = 0.15
"""The share of the room that the newest turns get first. They also get what matches leave."""
SHARES = {-2: 0.25, -1: 0.35, 1: 0.5, 2: 0.3}
"""How much of a match's score goes to the message that many places after it.

An answer seldom repeats the words of its question, and a subject lasts several messages.
"""


def everything_fits(context: ContextInput, room: int | None = None) -> bool:
    return context.history.turn_tokens(0) + context.draft_tokens <= (
        context.room if room is None else room
    )


def select(context: ContextInput, room: int) -> Selection:
    history = context.history
    if not history.live or everything_fits(context, room):
        return Selection(0, "nothing is trimmed yet: every turn fits")
    start = _recent(context, room)
    free = room - context.draft_tokens - history.pin_tokens(start) - history.turn_tokens(start)
    recalled = _fill(context, history.first_message(start), free)
    start, recalled = _widened(context, start, recalled, room)
    if recalled:
        found = f"{len(recalled)} older message{'s are' if len(recalled) > 1 else ' is'} recalled"
        sentence = f"{found} for the draft; the rest of {context.span(0, start)} is dropped"
    else:
        until = "until the draft matches" if context.draft.blank else "as nothing that fits matches"
        sentence = f"{context.span_is(0, start)} dropped {until}"
    return Selection(start, sentence, recalled=recalled, follows_draft=True)


def _recent(context: ContextInput, room: int) -> int:
    history, count = context.history, len(context.history.live)
    pins = history.pin_tokens(count)
    start = stepped_start(history, pins + int((room - pins) * RECENT), 0)
    # A follow-up needs the latest turn more than any match.
    if history.turn_tokens(count - 1) <= (room - pins) / 2:
        start = min(start, count - 1)
    return history.newest_within(room - pins - context.draft_tokens, max(start, 1))


def _fill(context: ContextInput, before: int, free: int) -> tuple[Match, ...]:
    history = context.history
    free -= _frame_cost(context)
    taken = []
    for match in rank(context.matches, history.position, history.ids):
        index = history.position[match.message_id]
        if index >= before or history.own_tokens(index) > free or history.messages[index].pinned:
            continue
        cost = history.quote_tokens(index)
        if cost <= free and history.turn_at(index).number not in history.excluded:
            taken.append(match)
            free -= cost
    return tuple(sorted(taken, key=lambda match: match.message_id))


def _widened(
    context: ContextInput, start: int, recalled: tuple[Match, ...], room: int
) -> tuple[int, tuple[Match, ...]]:
    """Spend what is left on more recent turns. A recalled message among them goes in its place."""
    history = context.history
    places = [history.position[match.message_id] for match in recalled]
    quotes = [0, *accumulate(map(history.quote_tokens, places))]
    frame = _frame_cost(context)

    def quoted(first: int) -> int:
        return bisect_left(places, history.first_message(first))

    def cost(first: int) -> int:
        block = quotes[quoted(first)] + frame if quoted(first) else 0
        return history.turn_tokens(first) + history.pin_tokens(first) + block + context.draft_tokens

    while start > 1 and cost(start - 1) <= room:
        start -= 1
    return start, recalled[: quoted(start)]


def _frame_cost(context: ContextInput) -> int:
    return context.history.counter.text(f"{RECALL_HEADING}\n\n\n{RECALL_END}\n")


STRATEGY = Strategy(
    "recall",
    "Send recent turns, and older messages that match the draft",
    select,
    position=50,
    key="f6",
    options=("embed_model",),
    needs_matches=lambda context: not (context.draft.blank or everything_fits(context)),
    why_dropped=lambda selection: "and recall did not pick it for this draft",
)


def rank(matches: Sequence[Match], position: Mapping[int, int], ids: Sequence[int]) -> list[Match]:
    """The matches on this branch and their neighbours, best first. A neighbour has no `words`."""
    scores: defaultdict[int, float] = defaultdict(float)
    matched = {}
    for match in matches:
        place = position.get(match.message_id)
        if place is None:
            continue
        matched[place] = match.words
        # Squared, so that one good match outweighs a run of poor ones.
        score = match.score**2
        scores[place] += score
        for step, share in SHARES.items():
            if 0 <= place + step < len(ids):
                scores[place + step] += share * score
    best = sorted(scores, key=lambda place: (scores[place], place), reverse=True)
    return [Match(ids[place], scores[place], matched.get(place, ())) for place in best]
