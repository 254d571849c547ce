"""`recall`: recent turns, and the older messages that best match the draft."""

from bisect import bisect_left
from itertools import accumulate

from ctxchat.context.relevance import rank
from ctxchat.context.scene import Choice, Scene, Strategy
from ctxchat.context.window import stepped_start
from ctxchat.context.wording import RECALL_END, RECALL_HEADING
from ctxchat.records import Match

RECENT = 0.15
"""The share of the room that the newest turns get first. They also get what matches leave."""


def everything_fits(scene: Scene, room: int | None = None) -> bool:
    return scene.history.weight(0) + scene.draft_cost <= (scene.room if room is None else room)


def choose(scene: Scene, room: int) -> Choice:
    history = scene.history
    if not history.live or everything_fits(scene, room):
        return Choice(0, "nothing is trimmed yet: every turn fits")
    start = _recent(scene, room)
    free = room - scene.draft_cost - history.pin_weight(start) - history.weight(start)
    recalled = _fill(scene, history.first_message(start), free)
    start, recalled = _widened(scene, start, recalled, room)
    if recalled:
        found = f"{len(recalled)} older message{'s are' if len(recalled) > 1 else ' is'} recalled"
        sentence = f"{found} for the draft; the rest of {scene.span(0, start)} is dropped"
    else:
        until = "until the draft matches" if scene.draft.blank else "as nothing that fits matches"
        sentence = f"{scene.span_is(0, start)} dropped {until}"
    return Choice(start, sentence, recalled=recalled)


def _recent(scene: Scene, room: int) -> int:
    history, count = scene.history, len(scene.history.live)
    pins = history.pin_weight(count)
    start = stepped_start(history, pins + int((room - pins) * RECENT), 0)
    # A follow-up needs the latest turn more than any match.
    if history.weight(count - 1) <= (room - pins) / 2:
        start = min(start, count - 1)
    return history.newest_within(room - pins - scene.draft_cost, max(start, 1))


def _fill(scene: Scene, before: int, free: int) -> tuple[Match, ...]:
    history = scene.history
    free -= _frame_cost(scene)
    taken = []
    for match in rank(scene.matches, history.position, history.ids):
        index = history.position[match.message_id]
        if index >= before or history.tokens(index) > free or history.messages[index].pinned:
            continue
        cost = history.quote_cost(index)
        if cost <= free and history.turn_at(index).number not in history.excluded:
            taken.append(match)
            free -= cost
    return tuple(sorted(taken, key=lambda match: match.message_id))


def _widened(
    scene: Scene, start: int, recalled: tuple[Match, ...], room: int
) -> tuple[int, tuple[Match, ...]]:
    """Spend what is left on more recent turns. A recalled message among them goes in its place."""
    history = scene.history
    places = [history.position[match.message_id] for match in recalled]
    quotes = [0, *accumulate(map(history.quote_cost, places))]
    frame = _frame_cost(scene)

    def quoted(first: int) -> int:
        return bisect_left(places, history.first_message(first))

    def cost(first: int) -> int:
        block = quotes[quoted(first)] + frame if quoted(first) else 0
        return history.weight(first) + history.pin_weight(first) + block + scene.draft_cost

    while start > 1 and cost(start - 1) <= room:
        start -= 1
    return start, recalled[: quoted(start)]


def _frame_cost(scene: Scene) -> int:
    return scene.history.meter.text(f"{RECALL_HEADING}\n\n\n{RECALL_END}\n")


STRATEGY = Strategy("recall", "Send recent turns, and older messages that match the draft", choose)
