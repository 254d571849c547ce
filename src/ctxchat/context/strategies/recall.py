"""`recall`: recent turns, and the older passages that best match the draft."""

from ctxchat.context.input import ContextInput, Selection
from ctxchat.context.recall.query import follows_up
from ctxchat.context.recall.quoting import pin_revisions, quotations, tokens_of
from ctxchat.context.strategies.window import stepped_start
from ctxchat.context.strategy import Strategy
from ctxchat.core.display import counted

RECENT = 0.1
"""The share of the room that the newest turns get first. They also get what passages leave."""
MIN_SCORE = 0.05


def select(context: ContextInput, room: int) -> Selection:
    history = context.history
    if not history.project and (not history.live or context.everything_fits_whole(room)):
        return Selection(0, "nothing is trimmed yet: every turn fits", fills=True)

    for_history = room - context.draft_tokens - _to_send_latest_whole(context, room)

    def free(start: int) -> int:
        return for_history - history.pin_tokens(start) - history.turn_tokens(start)

    # With long messages shortened, every turn may fit, and passages then take only what is left.
    start = 0 if not history.live or context.everything_fits(room) else _recent(context, room)
    matches = [match for match in context.matches if match.score >= MIN_SCORE]
    recalled = quotations(context, [*pin_revisions(context), *matches], start, free(start))
    # What is left goes to more recent turns, which then need not be quoted.
    while start > 1:
        first_id = history.ids[history.first_message(start - 1)]
        older = tuple(
            q for q in recalled if q.message_id < first_id or q.chat or history.is_reduced
        )
        if tokens_of(context, older) > free(start - 1):
            break
        start, recalled = start - 1, older
    if recalled:
        found = f"{counted(len(recalled), 'passage')} {'are' if recalled[1:] else 'is'} recalled"
        rest = f"; the rest of {context.span(0, start)} is dropped" if start else ""
        sentence = f"{found} for your message{rest}"
    elif not start:
        sentence = "nothing is trimmed yet: every turn fits"
    else:
        until = (
            "until your message matches" if context.draft.blank else "as nothing that fits matches"
        )
        sentence = f"{context.span_is(0, start)} dropped {until}"
    return Selection(start, sentence, recalled=recalled, follows_draft=start > 0, fills=True)


def _recent(context: ContextInput, room: int) -> int:
    history, count = context.history, len(context.history.live)
    pins = history.pin_tokens(count)
    start = stepped_start(history, pins + int((room - pins) * RECENT), 0)
    # A follow-up needs the latest turn more than any match.
    if history.turn_tokens(count - 1) <= (room - pins) / 2 or follows_up(context.draft.text):
        start = min(start, count - 1)
    return history.newest_within(room - pins - context.draft_tokens, max(start, 1))


def _to_send_latest_whole(context: ContextInput, room: int) -> int:
    """The tokens that keep a long turn from being shortened, if the draft follows it up."""
    latest = len(context.history.live) - 1
    if not (context.whole_history and latest >= 0 and follows_up(context.draft.text)):
        return 0
    whole = context.whole_history.turn_tokens(latest)
    return whole - context.history.turn_tokens(latest) if whole <= room / 2 else 0


def _needs_matches(context: ContextInput) -> bool:
    wanted = context.history.pins or not context.draft.blank
    return bool(wanted and (context.history.project or not context.everything_fits_whole()))


STRATEGY = Strategy(
    "recall",
    "Recall: fill the budget with recent turns and relevant passages",
    select,
    position=50,
    key="f6",
    options=("embed_model",),
    recalls=lambda context: True,
    needs_matches=_needs_matches,
    chooses_tools=True,
    why_dropped=lambda selection: "and recall did not pick it for your message",
)
