"""A stored summary as the text that is sent, within a number of tokens."""

from collections.abc import Callable, Sequence
from functools import cache

from ctxchat.context.facts import pick_facts, plausible
from ctxchat.context.gist import shorten
from ctxchat.context.meter import Meter
from ctxchat.context.wording import FACTS_HEADING, SUMMARY_HEADING
from ctxchat.records import Fact, Summary

GIST_SHARE = 1 / 8
"""What a summary with room to spare keeps for the model's gist, however many facts there are."""
ROOMY = 200

Cost = Callable[[str], int]


def summary_text(summary: Summary, room: int, meter: Meter) -> str:
    """The user's edit has first claim on the room, then facts, then the gist. May be empty."""

    @cache
    def cost(text: str) -> int:
        return meter.text(meter.defuse(text)) + 1 if text else 0

    room -= cost(SUMMARY_HEADING)
    if room <= 0:
        return ""
    edit = shorten(summary.edit, room, cost)
    room -= cost(edit)

    # Extracts only sample the replies, so a statement of the user's is always worth more.
    reserved = summary.source == "model" and room >= ROOMY
    gist = shorten(summary.gist, int(room * GIST_SHARE), cost) if reserved else ""
    facts = _fact_lines(summary.facts, room - cost(gist), cost)
    gist = shorten(summary.gist, room - sum(map(cost, facts)), cost)
    lines = [line for line in (edit, gist, *facts) if line]
    return meter.defuse("\n".join([SUMMARY_HEADING, *lines])) if lines else ""


def editable(text: str) -> str:
    """A summary's text without the heading that assembly adds."""
    return text.removeprefix(SUMMARY_HEADING).strip()


def _fact_lines(facts: Sequence[Fact], room: int, cost: Cost) -> list[str]:
    """Each with the number of its turn, unless the numbers would crowd out a fact."""
    room -= cost(FACTS_HEADING)
    numbered = pick_facts(facts, room, lambda fact: cost(_numbered(fact)))
    lines = [_numbered(fact) for fact in numbered]
    if len(numbered) < len(facts):
        bare = pick_facts(facts, room, lambda fact: cost(fact.text))
        if sum(map(plausible, bare)) > sum(map(plausible, numbered)):
            lines = [fact.text for fact in bare]
    return [FACTS_HEADING, *lines] if lines else []


def _numbered(fact: Fact) -> str:
    return f"[{fact.turn}] {fact.text}"
