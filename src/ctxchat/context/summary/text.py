"""A stored summary as the text that is sent, and how much of a request that may take."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ctxchat.context.counter import TokenCounter
from ctxchat.context.history import History
from ctxchat.context.input import ContextInput
from ctxchat.context.recall.subjects import figures
from ctxchat.context.summary.facts.linking import with_links
from ctxchat.context.summary.facts.pick import likely, pick_facts, stale_figures
from ctxchat.context.summary.gist import shorten
from ctxchat.context.wording import FACTS_HEADING, SUMMARY_HEADING
from ctxchat.core.records import Summary
from ctxchat.core.words import searchable, sentences

GIST_SHARE = 1 / 8
"""What the model's gist may take before statements that are probably small talk."""
ROOMY = 900
"""With this much room, the gist keeps its share however many facts there are."""

Cost = Callable[[str], int]
SUMMARY_SHARE = 0.62
MAX_SUMMARY_TOKENS = 1200
BESIDE_SUMMARY = 280
"""Where this many tokens are still left for recent turns, a summary may pass its share."""


class _Listing(NamedTuple):
    lines: list[str]
    facts: int
    """How many of the lines are likely to be more than small talk."""


def summary_text(
    summary: Summary, room: int, counter: TokenCounter, pinned: Sequence[str] = ()
) -> str:
    """The user's edit has first claim on the room, then facts, then the gist. May be empty.

    What appears in one of the `pinned` texts is sent anyway, and is not repeated.
    """
    pins = "\n".join(map(searchable, pinned))

    @cache
    def cost(text: str) -> int:
        return counter.text(counter.escape_control_tokens(text)) + 1 if text else 0

    def in_pins(text: str) -> bool:
        return bool(pins) and searchable(text).rstrip(".。") in pins

    room -= cost(SUMMARY_HEADING)
    if room <= 0:
        return ""
    edit = shorten(summary.edit, room, cost)
    room -= cost(edit)
    summary = replace(summary, facts=with_links(tuple(summary.facts)))
    gist, stale = summary.gist, stale_figures(summary.facts)
    for sentence in sentences(gist):
        if in_pins(sentence) or not stale.isdisjoint(figures(sentence)):
            gist = gist.replace(sentence, "", 1).strip()
    facts = _fact_lines(replace(summary, gist=gist), room, cost, in_pins)
    gist = shorten(gist, room - sum(map(cost, facts)), cost)
    lines = [line for line in (edit, gist, *facts) if line]
    return counter.escape_control_tokens("\n".join([SUMMARY_HEADING, *lines])) if lines else ""


def pinned_texts(history: History) -> list[str]:
    pins = (history.prompt_message(index).content for index in history.pins)
    return [*(note.text for note in history.notes), *pins]


def editable(text: str) -> str:
    """A summary's text without the heading that assembly adds."""
    return text.removeprefix(SUMMARY_HEADING).strip()


def _fact_lines(
    summary: Summary, room: int, cost: Cost, in_pins: Callable[[str], bool]
) -> list[str]:
    """To fit one more likely fact, the turn numbers go first, and then the gist's share."""
    pinned = {fact for fact in summary.facts if in_pins(fact.text)}

    def listing(within: int, numbered: bool) -> _Listing:
        lines = {f: f"[{f.turn}] {f.text}" if numbered else f.text for f in summary.facts}
        lines |= dict.fromkeys(pinned, "")
        picked = pick_facts(summary.facts, within - cost(FACTS_HEADING), lambda f: cost(lines[f]))
        sent = [lines[fact] for fact in picked if lines[fact]]
        return _Listing([FACTS_HEADING, *sent] if sent else [], sum(map(likely, picked)))

    # Extracts only sample the replies, so any statement of the user's is worth more.
    gist = summary.gist if summary.source == "model" else ""
    beside_gist = room - cost(shorten(gist, int(room * GIST_SHARE), cost))
    listings = [listing(beside_gist, numbered=True), listing(beside_gist, numbered=False)]
    if beside_gist < room < ROOMY:
        listings.append(listing(room, numbered=False))
    return max(listings, key=lambda listing: listing.facts).lines


def summary_room(context: ContextInput, covered: int) -> int:
    """The most that a summary of `covered` turns may take: always less than they would."""
    history = context.history
    room = context.room - history.pin_tokens(covered)
    edit = history.counter.text(history.summary.edit) if history.summary else 0
    framing = _framing_tokens(context)
    share = max(int(room * SUMMARY_SHARE), min(room - BESIDE_SUMMARY, room * 3 // 4))
    return min(
        max(min(share, MAX_SUMMARY_TOKENS), min(edit * 5 // 4 + 16, room)),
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
            text = summary_text(summary, room, history.counter, pinned_texts(history))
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
