"""A stored summary as the text that is sent, within a number of tokens."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from ctxchat.context.counter import TokenCounter
from ctxchat.context.summary.facts.pick import pick_facts, plausible
from ctxchat.context.summary.gist import shorten
from ctxchat.context.wording import FACTS_HEADING, SUMMARY_HEADING
from ctxchat.core.records import Fact, Summary

GIST_SHARE = 1 / 8
"""What the model's gist may take before statements that are probably small talk."""
ROOMY = 900
"""With this much room, the gist keeps its share however many facts there are."""

Cost = Callable[[str], int]


class _Listing(NamedTuple):
    lines: list[str]
    facts: int
    """How many of the lines are plausibly more than small talk."""


def summary_text(summary: Summary, room: int, counter: TokenCounter) -> str:
    """The user's edit has first claim on the room, then facts, then the gist. May be empty."""

    @cache
    def cost(text: str) -> int:
        return counter.text(counter.defuse(text)) + 1 if text else 0

    room -= cost(SUMMARY_HEADING)
    if room <= 0:
        return ""
    edit = shorten(summary.edit, room, cost)
    room -= cost(edit)
    facts = _fact_lines(summary, room, cost)
    gist = shorten(summary.gist, room - sum(map(cost, facts)), cost)
    lines = [line for line in (edit, gist, *facts) if line]
    return counter.defuse("\n".join([SUMMARY_HEADING, *lines])) if lines else ""


def editable(text: str) -> str:
    """A summary's text without the heading that assembly adds."""
    return text.removeprefix(SUMMARY_HEADING).strip()


def _fact_lines(summary: Summary, room: int, cost: Cost) -> list[str]:
    """To fit one more fact, the turn numbers go first, and then the gist's share."""
    # Extracts only sample the replies, so any statement of the user's is worth more.
    gist = summary.gist if summary.source == "model" else ""
    beside_gist = room - cost(shorten(gist, int(room * GIST_SHARE), cost))
    layouts = [(beside_gist, True), (beside_gist, False)]
    if beside_gist < room < ROOMY:
        layouts.append((room, False))
    listings = [_listing(summary.facts, *layout, cost) for layout in layouts]
    return max(listings, key=lambda listing: listing.facts).lines


def _listing(facts: Sequence[Fact], room: int, numbered: bool, cost: Cost) -> _Listing:
    def line(fact: Fact) -> str:
        return f"[{fact.turn}] {fact.text}" if numbered else fact.text

    picked = pick_facts(facts, room - cost(FACTS_HEADING), lambda fact: cost(line(fact)))
    lines = [FACTS_HEADING, *map(line, picked)] if picked else []
    return _Listing(lines, sum(map(plausible, picked)))
