"""`window`: the newest turns.

A window that slides on every turn spoils the server's prompt cache on every turn. This one stands
still until it is full and then takes one large step. Where it stands follows from the history
alone, so separate processes agree on it.
"""

from ctxchat.context.history import History
from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.strategy import Strategy

KEEP = 0.55
"""The share of the room that is still in use after a step."""
HEADROOM = 1 / 16
"""Once trimming has begun, a step comes this early, while there is time to warm the new prefix."""


def stepped_start(
    history: History, room: int, draft_tokens: int, first: int = 0, steps: History | None = None
) -> int:
    """The first live turn to send, from `first` on. `steps` are the draft's calls and results."""
    start = history.memo(("steps", room, first), lambda: _replay(history, room, first))
    if steps and start > first:
        now = steps.turn_tokens(0) - steps.tokens[0]
        draft_tokens += max(steps.peak_tokens(0, room * (1 - KEEP)) - now, 0)
    return _step(history, room, start, len(history.live), draft_tokens)


def _replay(history: History, room: int, first: int) -> int:
    start = first
    for stop in range(first, len(history.live)):
        draft = history.own_tokens(history.live[stop].start)
        if start > first and history.short:
            # A step that a tool's result once forced must not be taken back when that is marked.
            draft = history.peak_tokens(stop, room * (1 - KEEP))
        start = _step(history, room, start, stop, draft)
        early = int(room * HEADROOM) if start > first else 0
        start = _step(history, room, start, stop + 1, 0, early)
    return start


def _step(history: History, room: int, start: int, stop: int, draft: int, early: int = 0) -> int:
    if history.turn_tokens(start, stop) + history.pin_tokens(start) + draft + early <= room:
        return start
    room -= history.pin_tokens(stop)
    target = history.newest_within(min(room * KEEP, room - draft), start, stop)
    latest_fits = start < stop and history.turn_tokens(stop - 1, stop) + draft <= room
    return min(target, stop - 1) if latest_fits else target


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
        start = stepped_start(history, room, context.draft_tokens, steps=context.steps)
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
        return Selection(0, "nothing is trimmed yet: every turn fits")
    return Selection(start, f"{context.span_is(0, start)} dropped {reason}")


STRATEGY = Strategy(
    "window", "Send the newest turns", select, position=40, key="f5", options=("last",)
)
