"""The facts of the turns that a fold covers, in bounded time however many those are."""

from collections.abc import Iterator, Sequence

from ctxchat.context.history import History
from ctxchat.context.summary.facts.cues import may_hold_rule
from ctxchat.context.summary.facts.extract import RULE, extract_facts, file_facts
from ctxchat.context.summary.facts.pick import corrections_in, merge_facts
from ctxchat.core.records import Fact, Message

OPENING, CLOSING = 30, 500
"""The turns at each end that are read closely. Those between are skimmed."""
SKIMMED_RULES = 500
"""How many messages that look like rules are read, from each end of the skimmed turns."""


def facts_with(known: Sequence[Fact], history: History, first: int, stop: int) -> tuple[Fact, ...]:
    """The known facts, and those of these live turns."""
    if stop - first > OPENING + CLOSING:
        known = facts_with(known, history, first, first + OPENING)
        known = _skimmed(known, list(user_messages(history, first + OPENING, stop - CLOSING)))
        first = stop - CLOSING
    found = [
        fact
        for turn, message in user_messages(history, first, stop)
        for fact in (*file_facts(turn, message.attachments), *extract_facts(turn, message.content))
    ]
    return merge_facts(known, found)


def user_messages(history: History, first: int, stop: int) -> Iterator[tuple[int, Message]]:
    """Each with the number of its turn."""
    for turn in history.live[first:stop]:
        for message in history.messages[turn.start : turn.stop]:
            if message.opens_turn:
                yield turn.number, message


def _skimmed(known: Sequence[Fact], said: list[tuple[int, Message]]) -> tuple[Fact, ...]:
    """With only the rules, files and corrections of these messages. Recall finds the rest."""
    likely = [(turn, m.content) for turn, m in said if may_hold_rule(m.content)]
    del likely[SKIMMED_RULES:-SKIMMED_RULES]
    found = [f for turn, text in likely for f in extract_facts(turn, text) if f.weight >= RULE]
    found += [f for turn, m in said if m.attachments for f in file_facts(turn, m.attachments)]
    facts = merge_facts(known, found)
    corrections = [f for turn, m in said for f in corrections_in(turn, m.content, facts)]
    return merge_facts(facts, corrections)
