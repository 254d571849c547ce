"""A stored summary as the text that is sent, within a number of tokens."""

from ctxchat.context.facts import pick_facts
from ctxchat.context.gist import shorten
from ctxchat.context.meter import Meter
from ctxchat.context.wording import FACTS_HEADING, SUMMARY_HEADING
from ctxchat.records import Fact, Summary

GIST_SHARE = 1 / 8
"""What a summary with room to spare keeps for its gist, however many facts there are."""
ROOMY = 200


def summary_text(summary: Summary, room: int, meter: Meter) -> str:
    """The user's edit comes first, then facts, then the gist. Empty if nothing fits."""

    def cost(text: str) -> int:
        return meter.text(meter.defuse(text)) + 1 if text else 0

    room -= cost(SUMMARY_HEADING)
    if room <= 0:
        return ""
    edit = summary.edit
    if cost(edit) > room:
        edit = shorten(edit, room, cost)
    room -= cost(edit)

    for_gist = min(cost(summary.gist), int(room * GIST_SHARE)) if room >= ROOMY else 0
    for_facts = room - for_gist - cost(FACTS_HEADING)
    picked = pick_facts(summary.facts, for_facts, lambda fact: cost(_line(fact)))
    facts = [FACTS_HEADING, *map(_line, picked)] if picked else []
    room -= sum(map(cost, facts))

    gist = summary.gist if cost(summary.gist) <= room else shorten(summary.gist, room, cost)
    lines = [line for line in (edit, gist, *facts) if line]
    return meter.defuse("\n".join([SUMMARY_HEADING, *lines])) if lines else ""


def editable(text: str) -> str:
    """A summary's text without the heading that assembly adds."""
    return text.removeprefix(SUMMARY_HEADING).strip()


def _line(fact: Fact) -> str:
    return f"[{fact.turn}] {fact.text}"
