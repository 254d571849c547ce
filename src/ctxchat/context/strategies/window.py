"""`window`: the newest turns.

A window that slides on every turn spoils the server's prompt cache on every turn. This one stands
still until it is full and then takes one large step. Where it stands follows from the history
alone, so separate processes agree on it.
"""

from ctxchat.context.history import History
from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.strategy import Strategy
from ctxchat.core.limits import MIN_FILL

HEADROOM = 1 / 16
"""Once trimming has begun, a step comes this early, while there is time to warm the new prefix."""


def stepped_start(history: History, room: int, draft_tokens: int, first: int = 0) -> int:
    """The first live turn to send, from `first` on."""
    start = history.memo(("steps", room, first), lambda: _replay(history, room, first))
    return _step(history, room, start, len(history.live), draft_tokens)


def _replay(history: History, room: int, first: int) -> int:
    start = first
    for stop in range(first, len(history.live)):
        draft = history.own_tokens(history.live[stop].start)
        start = _step(history, room, start, stop, draft)
        early = int(room * HEADROOM) if start > first else 0
        start = _step(history, room, start, stop + 1, 0, early)
    return start


def _step(history: History, room: int, start: int, stop: int, draft: int, early: int = 0) -> int:
    if history.turn_tokens(start, stop) + history.pin_tokens(start) + draft + early <= room:
        return start
    least = room * MIN_FILL - history.pin_tokens(stop)
    room -= history.pin_tokens(stop)
    target = history.newest_within(min(least, room - draft), start, stop)
    latest_fits = start < stop and history.turn_tokens(stop - 1, stop) + draft <= room
    target = min(target, stop - 1) if latest_fits else target
    is_sparse = target > start and history.turn_tokens(target, stop) + draft < least
    one_more = is_sparse and history.turn_tokens(target - 1, stop) + draft + early <= room
    return target - 1 if one_more else target


def _last_messages(history: History, count: int) -> int:
    start = len(history.live)
    for turn in reversed(history.live):
        count -= turn.stop - turn.start
        if count < 0:
            break
        start -= 1
    return start


def select(context: ContextInput, room: int) -> Selection:
    history, last = context.history, context.settings.last
    if last is None:
        start = stepped_start(history, room, context.draft_tokens)
        reason = f"to stay within {context.limits.budget:,} tokens"
    else:
        start = wanted = _last_messages(history, last)
        if history.turn_tokens(start) + history.pin_tokens(start) + context.draft_tokens > room:
            free = room - context.draft_tokens - history.pin_tokens(len(history.live))
            start = history.newest_within(free, start)
        price = (
            f"; sliding makes the model re-read {history.turn_tokens(start):,} tokens every turn"
        )
        reason = (
            f"to keep the last {last} messages{price if start < len(history.live) else ''}"
            if start == wanted
            else f"because the last {last} messages pass the budget of {context.limits.budget:,}"
        )
    if start == 0:
        return Selection(0, "nothing is trimmed yet: every turn fits", fills=last is None)
    return Selection(start, f"{context.span_is(0, start)} dropped {reason}", fills=last is None)


STRATEGY = Strategy(
    "window", "Window: send only the newest turns", select, position=40, key="f5", options=("last",)
)
