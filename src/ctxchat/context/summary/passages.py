"""Which passages go beside a summary, and what makes room for them."""

from ctxchat.context.history import History
from ctxchat.context.input import ContextInput, Quotation
from ctxchat.context.recall.library import Library
from ctxchat.context.recall.quoting import (
    is_sent,
    needs_latest_turn,
    pin_revisions,
    quotations,
    tokens_of,
)
from ctxchat.context.recall.weighing import lasting_sentences
from ctxchat.context.summary.backlog import unfolded_follow_ups, user_messages
from ctxchat.context.summary.text import current_summary
from ctxchat.core.records import Match, PassageId
from ctxchat.core.words import sentences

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
FOR_HEADINGS = 1.1
"""In a project the room is so much larger, for the lines that name each passage's chat."""
MIN_SUMMARY_SHARE, MIN_SUMMARY_TOKENS = 0.25, 128
"""What passages leave of a summary: this share of the room, or these tokens if they are more."""
FOREMOST, USUAL_SUMMARY_SHARE = 3, 0.45
"""Only so many of the best matches may take a summary below this share of the room."""


def with_passages(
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
    found, strong = _worth_reading(context, start, summary)
    fixes = [*pin_revisions(context), *history.memo("follow-ups", unfolded_follow_ups, history)]
    if not (found or fixes):
        return unchanged
    matches, usual_start, usual_summary = [*fixes, *found], start, summary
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
    # Nothing makes room for the neighbours of a passage that does not fit itself.
    strong = strong and bool(quotations(context, found[:1], start, most))
    # What was said later of a pin or a fact gets its room however weak the match is.
    needed = quotations(context, matches if strong else fixes, start, most)
    # Passages that repeat the summary would only push out other lines like them.
    news = any(_opening(passage) not in summary for passage in needed)
    wanted = tokens_of(context, needed) if news else 0
    while start < last_start and free(start) < wanted:
        start += 1
    if wanted and free(start) < wanted:
        foremost = quotations(context, matches[: len(fixes) + FOREMOST], start, most)
        both = summary_tokens + free(start)
        usual = min(int(room * USUAL_SUMMARY_SHARE), both - tokens_of(context, foremost))
        # In steps, so that few forms of the summary are ever worked out.
        fitting = max(both - wanted, usual) // 32 * 32
        summary, summary_tokens = current_summary(context, max(fitting, least_summary))
    if start > usual_start or summary != usual_summary:
        if whole := context.candidates.sent_whole:
            gone = range(history.first_message(usual_start), history.first_message(start))
            context = context.with_candidates(sent_whole=whole.difference(gone))
        found = _as_good_as(context, found, start, summary) if strong else found
        facts = _facts_in(history, usual_start, start, summary)
        matches = [*fixes, *found[:1], *facts, *found[1:]]
    recalled = quotations(context, matches, start, min(free(start), most))
    return (start, summary, summary_tokens, recalled) if recalled else unchanged


def _as_good_as(context: ContextInput, found: list[Match], start: int, summary: str) -> list[Match]:
    """With the matches that were left out as sent anyway, by turns or lines that are gone now."""
    library, least = Library(context.history), min(match.score for match in found)
    as_good = (match for match in context.matches if match.score >= least)
    unsent = (match for match in as_good if not is_sent(context, match.passage, start))
    return [
        each for each in unsent if each == found[0] or library.text(each.passage) not in summary
    ]


def _facts_in(history: History, first: int, stop: int, summary: str) -> list[Match]:
    """The user's facts in these live turns, if no summary has them yet."""
    library = Library(history)
    return [
        Match(id_, 0, reason="a fact from a turn that made room")
        for _, message in user_messages(history, max(first, history.covered), stop)
        if _adds_a_fact(library, id_ := PassageId(message.id, 0, 0), summary)
    ]


def _opening(passage: Quotation) -> str:
    """Its first sentence, after any table header or lead-in that it is quoted with."""
    start, stop = passage.span or (0, 0)
    return "".join(sentences(passage.text[start - stop :])[:1])


def _passage_tokens(history: History) -> int:
    """The longer a chat, the more passages can be taken for the right one, so the more are sent."""
    searched = history.whole_tokens + sum(chat.rough_tokens for chat in history.project)
    tokens = int(searched * PASSAGE_TOKENS_PER_TOKEN)
    tokens = min(max(tokens, MIN_PASSAGE_TOKENS), MAX_PASSAGE_TOKENS)
    return int(tokens * FOR_HEADINGS) if history.project else tokens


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
    remarks = (match for match in good[:JUDGED] if _adds_a_fact(library, match.passage, summary))
    return list(remarks)[:MAX_REMARKS], False


def _adds_a_fact(library: Library, id_: PassageId, summary: str) -> bool:
    """Whether it is a remark of the user's, with a fact or a preference that the summary lacks."""
    said = lasting_sentences(library.text(id_)) if library.is_remark(id_) else []
    return any(sentence not in summary for sentence in said)
