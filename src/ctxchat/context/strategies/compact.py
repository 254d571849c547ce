"""`compact`: a summary of older turns, recent turns verbatim, and passages for the draft."""

from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.strategies.window import stepped_start
from ctxchat.context.strategy import Strategy
from ctxchat.context.summary.passages import with_passages
from ctxchat.context.summary.text import current_summary, summary_room
from ctxchat.core.display import counted
from ctxchat.core.limits import MIN_FILL

DUE_AT = 0.9
"""A fold is due once this share of the room is in use."""
TAIL_SHARE = 0.25
FULLEST = 0.8
"""The most of the room that a request uses just after a fold."""


def fold_due(context: ContextInput) -> int | None:
    """How many live turns the summary should cover, if that is more than it does."""
    history = context.history
    room = context.room - history.pin_tokens(len(history.live))
    # No summary makes room for a draft that fills the budget alone.
    draft = context.draft_tokens - context.candidates.excerpt_tokens
    draft = draft if draft < room else 0
    used = current_summary(context)[1] + history.turn_tokens(_first_turn(context)) + draft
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
    first = min(history.newest_within(most - cost, _first_turn(context)), covered)
    start = usual_start = stepped_start(history, room - cost, context.draft_tokens, first)
    usual_text = text
    start, text, cost, recalled = with_passages(context, room, start, text, cost)

    clauses = []
    if covered and text:
        extracts = history.summary is not None and history.summary.source == "extracts"
        shrunk = ", cut to fit your message" if cost < current_summary(context)[1] else ""
        kind = "summary (quoted lines)" if extracts else "summary"
        clauses.append(f"{context.span_is(0, covered)} in the {kind}{shrunk}")
        if start < covered:
            clauses.append(f"{context.span_is(start, covered)} sent too")
    elif covered:
        clauses.append(f"{context.span_is(0, covered)} dropped: no room for the summary")
    pending = usual_start > covered and fold_due(context) is not None
    if usual_start > covered:
        reason = ", summary pending" if pending else ": no room in the budget"
        clauses.append(f"{context.span_is(covered, usual_start)} dropped{reason}")
    if recalled:
        place = f", in place of {context.span(usual_start, start)}" if start > usual_start else ""
        clauses.append(f"{counted(len(recalled), 'passage')} recalled for your message{place}")
    sentence = "; ".join(clauses) or "nothing is trimmed yet: every turn fits"
    return Selection(
        start,
        sentence,
        summary=text,
        covered=covered if text else 0,
        pending=pending,
        fills=True,
        recalled=recalled,
        displaces=start > usual_start or text != usual_text,
    )


def _first_turn(context: ContextInput) -> int:
    """Where the verbatim turns start: before the summary ends, if the request would be sparse.

    It depends on the turns that were there at the last fold, so it stands still between folds.
    """
    history, covered = context.history, context.history.covered
    room = context.room - history.pin_tokens(len(history.live))
    # A chat that was folded by hand, before it was due, is meant to be small.
    if not covered or context.everything_fits_whole(int(room * DUE_AT)):
        return covered
    # A fold leaves as many turns as fit the tail, so it had seen all of these.
    tail = min(room * TAIL_SHARE, (room * DUE_AT - summary_room(context, covered)) / 3)
    stop = min(covered + 1, len(history.live))
    while stop < len(history.live) and history.turn_tokens(covered - 1, stop) <= tail:
        stop += 1
    free = room - current_summary(context)[1]
    first = history.newest_within(free - room * (1 - MIN_FILL), 0, stop)
    if first and history.turn_tokens(first - 1, stop) <= free - room * (1 - FULLEST):
        first -= 1
    return min(first, covered)


def _needs_matches(context: ContextInput) -> bool:
    history = context.history
    trimmed = history.covered or history.project or not context.everything_fits_whole()
    wanted = history.pins or not context.draft.blank
    return bool(trimmed and wanted and context.settings.recall)


def _why_dropped(selection: Selection) -> str:
    reason = "until its summary is written" if selection.pending else "for lack of room"
    if selection.displaces and not selection.pending:
        reason = "to make room for the recalled passages"
    return f"which compact dropped {reason}"


STRATEGY = Strategy(
    "compact",
    "Compact: send a summary, recent turns and a few relevant passages",
    select,
    position=30,
    key="f4",
    options=("recall", "embed_model"),
    needs_matches=_needs_matches,
    recalls=lambda context: context.settings.recall,
    chooses_tools=True,
    fold_due=fold_due,
    why_dropped=_why_dropped,
)
