"""`compact`: a summary of older turns, recent turns verbatim, and passages for the draft."""

from ctxchat.context.history import History
from ctxchat.context.input import ContextInput, Quotation, Selection
from ctxchat.context.recall.library import Library
from ctxchat.context.recall.quoting import (
    is_sent,
    needs_latest_turn,
    pin_revisions,
    quotations,
    tokens_of,
)
from ctxchat.context.recall.weighing import is_lasting
from ctxchat.context.strategies.window import stepped_start
from ctxchat.context.strategy import Strategy
from ctxchat.context.summary.backlog import unfolded_follow_ups
from ctxchat.context.summary.text import current_summary, summary_room
from ctxchat.core.display import counted
from ctxchat.core.limits import MIN_FILL
from ctxchat.core.records import Match
from ctxchat.core.words import sentences

DUE_AT = 0.9
"""A fold is due once this share of the room is in use."""
TAIL_SHARE = 0.25
FULLEST = 0.8
"""The most of the room that a request uses just after a fold."""
MIN_SCORE = 0.3
"""Nothing is recalled unless the best passage that is not sent anyway scores this much."""
JUDGED = 5
"""How many of the best matches are checked for one that is surely on the draft's subject."""
MAX_REMARKS = 3
"""Without a sure match, only so many short messages of the user's are recalled."""
BESIDE_BEST = 0.45
"""A passage must have this share of the best one's score."""
PASSAGE_SHARE, PASSAGE_SHARE_IN_LOOP = 0.55, 0.15
MIN_PASSAGE_TOKENS, MAX_PASSAGE_TOKENS = 180, 512
"""The server has never cached passages, so the user waits for each of their tokens."""
PASSAGE_TOKENS_PER_TOKEN = 0.1
MIN_SUMMARY_SHARE, MIN_SUMMARY_TOKENS = 0.25, 128
"""What passages leave of a summary: this share of the room, or these tokens if they are more."""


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
    start, text, cost, recalled = _with_passages(context, room, start, text, cost)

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


def _with_passages(
    context: ContextInput, room: int, start: int, summary: str, summary_tokens: int
) -> tuple[int, str, int, tuple[Quotation, ...]]:
    """The passages, and the first turn and the summary once those have made room for them.

    A weak match takes only what is free, so that the server's cache stays whole. A strong one
    also displaces recent turns, and then the summary's least valuable lines.
    """
    history, latest = context.history, max(len(context.history.live) - 1, 0)
    unchanged = start, summary, summary_tokens, ()
    if not (start or history.is_reduced or history.project):
        return unchanged
    matches, strong = _worth_reading(context, start, summary)
    fixes = [*pin_revisions(context), *history.memo("follow-ups", unfolded_follow_ups, history)]
    if not (matches or fixes):
        return unchanged
    matches = [*fixes, *matches]
    room -= context.draft_tokens + history.pin_tokens(len(history.live))

    def free(first: int) -> int:
        return room - summary_tokens - history.turn_tokens(first)

    share = PASSAGE_SHARE_IN_LOOP if context.has_steps else PASSAGE_SHARE
    # However long the best passage is, it goes before its neighbours do.
    best = quotations(context, matches[: len(fixes) + 1], start, int(room * share))
    most = min(int(room * share), max(_passage_tokens(history), tokens_of(context, best)))
    least_summary = min(summary_tokens, max(int(room * MIN_SUMMARY_SHARE), MIN_SUMMARY_TOKENS))
    leaves_enough = room - least_summary - history.turn_tokens(latest) >= most / 2
    keeps_latest = leaves_enough or not strong or needs_latest_turn(context)
    last_start = max(start, latest if keeps_latest else len(history.live))
    most = min(most, room - least_summary - history.turn_tokens(last_start))
    if context.everything_fits_whole() and not (history.with_files or history.project):
        # A short chat, folded by hand: passages take less than the fold saved, or the best alone.
        saved = history.turn_tokens(0, start) - history.pin_tokens(start) - summary_tokens - 1
        most = min(most, max(saved, tokens_of(context, best)))
    # What was said later of a pin or a fact gets its room however weak the match is.
    needed = quotations(context, matches if strong else fixes, start, most)
    # Passages that repeat the summary would only push out other lines like them.
    news = any(_opening(passage) not in summary for passage in needed)
    wanted = tokens_of(context, needed) if news else 0
    while start < last_start and free(start) < wanted:
        start += 1
    if wanted and free(start) < wanted:
        # In steps, so that few forms of the summary are ever worked out.
        fitting = (summary_tokens + free(start) - wanted) // 32 * 32
        summary, summary_tokens = current_summary(context, max(fitting, least_summary))
    recalled = quotations(context, matches, start, min(free(start), most))
    return (start, summary, summary_tokens, recalled) if recalled else unchanged


def _opening(passage: Quotation) -> str:
    """Its first sentence, after any table header or lead-in that it is quoted with."""
    start, stop = passage.span or (0, 0)
    return "".join(sentences(passage.text[start - stop :])[:1])


def _passage_tokens(history: History) -> int:
    """The longer a chat, the more passages can be taken for the right one, so the more are sent."""
    searched = history.whole_tokens + sum(chat.rough_tokens for chat in history.project)
    tokens = int(searched * PASSAGE_TOKENS_PER_TOKEN)
    return min(max(tokens, MIN_PASSAGE_TOKENS), MAX_PASSAGE_TOKENS)


def _worth_reading(context: ContextInput, start: int, summary: str) -> tuple[list[Match], bool]:
    """The matches that score high enough to be sent, and whether they are strong."""
    older = [match for match in context.matches if not is_sent(context, match.passage, start)]
    if not older or older[0].score < MIN_SCORE:
        return [], False
    good = [match for match in older if match.score >= older[0].score * BESIDE_BEST]
    library = Library(context.history)
    news = [match for match in good if library.text(match.passage) not in summary]
    if any(match.is_sure for match in good[:JUDGED]):
        # The best goes even if the summary has it, since small models overlook what is far back.
        good = list(dict.fromkeys([good[0], *news]))
        # If a recent turn matches far better, the chat is on this subject already.
        is_strong = older[0].score >= context.matches[0].score * BESIDE_BEST
        return (good, True) if is_strong else (good[:MAX_REMARKS], False)
    # A request seldom names the preference that applies to it, and a remark takes little reading.
    remarks = (match for match in news if match in good[:JUDGED] and _is_lasting(library, match))
    return list(remarks)[:MAX_REMARKS], False


def _is_lasting(library: Library, match: Match) -> bool:
    """Whether it is a remark of the user's that reads like a fact or a preference."""
    return library.is_remark(match.passage) and is_lasting(library.text(match.passage))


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
