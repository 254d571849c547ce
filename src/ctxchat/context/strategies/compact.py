"""`compact`: a summary of older turns, then recent turns verbatim. Also says when to fold."""

from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.strategies.window import stepped_start
from ctxchat.context.strategy import Strategy
from ctxchat.context.summary.text import current_summary, summary_room

DUE_AT = 0.9
"""A fold is due once this share of the room is in use."""
TAIL_SHARE = 0.25


def fold_due(context: ContextInput) -> int | None:
    """How many live turns the summary should cover, if that is more than it does."""
    history = context.history
    room = context.room - history.pin_tokens(len(history.live))
    # No summary makes room for a draft that fills the budget alone.
    draft = context.draft_tokens if context.draft_tokens < room else 0
    used = current_summary(context)[1] + history.turn_tokens(history.covered) + draft
    if room <= 0 or used <= room * DUE_AT:
        return None
    free = room * DUE_AT - summary_room(context, len(history.live)) - draft
    target = history.newest_within(min(room * TAIL_SHARE, free), history.covered)
    if history.live and history.turn_tokens(len(history.live) - 1) <= free:
        target = min(target, len(history.live) - 1)
    target = min(target, history.answered)
    if target <= history.covered:
        return None
    # A fold spoils the cache, so it leaves most of the room beside the summary for new turns.
    further = history.newest_within((free + draft) / 3, target)
    return max(target, min(further, len(history.live) - 1, history.answered))


def select(context: ContextInput, room: int) -> Selection:
    history = context.history
    covered = history.covered
    most = room - context.draft_tokens - history.pin_tokens(len(history.live))
    text, cost = current_summary(context, most)
    start = stepped_start(history, room - cost, context.draft_tokens, covered)

    clauses = []
    if covered and text:
        extracts = history.summary is not None and history.summary.source == "extracts"
        shrunk = ", cut to fit this draft" if cost < current_summary(context)[1] else ""
        kind = "summary (extracts)" if extracts else "summary"
        clauses.append(f"{context.span_is(0, covered)} in the {kind}{shrunk}")
    elif covered:
        clauses.append(f"{context.span_is(0, covered)} dropped: no room for the summary")
    pending = start > covered and fold_due(context) is not None
    if start > covered:
        reason = ", summary pending" if pending else ": no room in the budget"
        clauses.append(f"{context.span_is(covered, start)} dropped{reason}")
    sentence = "; ".join(clauses) or "nothing is trimmed yet: every turn fits"
    return Selection(start, sentence, summary=text, covered=covered if text else 0, pending=pending)


def _why_dropped(selection: Selection) -> str:
    reason = "until its summary is written" if selection.pending else "for lack of room"
    return f"which compact dropped {reason}"


STRATEGY = Strategy(
    "compact",
    "Send a summary of older turns, then recent ones",
    select,
    position=30,
    key="f4",
    fold_due=fold_due,
    why_dropped=_why_dropped,
)
