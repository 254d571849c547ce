"""How much of a request a summary may take."""

from ctxchat.context.input import ContextInput
from ctxchat.context.summary.text import summary_text

SUMMARY_SHARE = 0.62
SUMMARY_MOST = 1200
BESIDE_SUMMARY = 280
"""Where this many tokens are still left for recent turns, a summary may pass its share."""


def summary_room(context: ContextInput, covered: int) -> int:
    """The most that a summary of `covered` turns may take: always less than they would."""
    history = context.history
    room = context.room - history.pin_tokens(covered)
    edit = history.counter.text(history.summary.edit) if history.summary else 0
    framing = _framing_tokens(context)
    share = max(int(room * SUMMARY_SHARE), min(room - BESIDE_SUMMARY, room * 3 // 4))
    return min(
        max(min(share, SUMMARY_MOST), min(edit * 5 // 4 + 16, room)),
        history.turn_tokens(0, covered) - history.pin_tokens(covered) - framing - 1 + edit,
    )


def current_summary(context: ContextInput, most: int | None = None) -> tuple[str, int]:
    """The summary's text and tokens. It ignores the draft unless it must, for the cache's sake."""
    history = context.history
    summary = history.summary
    if summary is None:
        return "", 0

    def within(room: int) -> tuple[str, int]:
        def render() -> tuple[str, int]:
            text = summary_text(summary, room, history.counter)
            return text, history.counter.text(text) + _framing_tokens(context) if text else 0

        return history.memo(("summary", room, bool(context.system)), render)

    text, cost = within(summary_room(context, history.covered))
    return (text, cost) if most is None or cost <= most else within(most - 2)


def tokens_after_fold(context: ContextInput, target: int) -> int:
    """The most that the request can cost once `target` turns are folded."""
    history, budget = context.history, context.limits.budget
    floor = budget - context.room + history.pin_tokens(target) + context.draft_tokens
    return max(
        floor, min(budget, floor + summary_room(context, target) + history.turn_tokens(target) + 8)
    )


def _framing_tokens(context: ContextInput) -> int:
    """A summary joins the system prompt after a blank line, or else needs a message of its own."""
    return 2 if context.system else context.history.counter.message("system", "")
