"""The statements in one message."""

import re

from ctxchat.context.summary.facts.spans import spans
from ctxchat.context.summary.facts.weight import DOUBTFUL
from ctxchat.core.records import Fact

MOST_IN_MESSAGE = 12
READ_AT_EACH_END = 1500
"""Characters. What a user says about a paste comes before or after it."""

_FENCE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)


def extract_facts(turn: int, text: str) -> list[Fact]:
    """The statements in one user message. Each is a verbatim stretch of it, on one line."""
    if len(text) > 2 * READ_AT_EACH_END:
        head, tail = text[:READ_AT_EACH_END], text[-READ_AT_EACH_END:]
        # A word cut in two would be a wrong value.
        head, tail = re.sub(r"[!-~]{1,80}\Z", "", head), re.sub(r"\A[!-~]+", "", tail)
        parts = [head, "```" * (text.count("```", 0, -READ_AT_EACH_END) % 2) + tail]
    else:
        parts = [text]
    facts = [
        Fact(turn, " ".join(prose[span.start : span.end].split()), round(span.weight, 2))
        for part in parts
        for prose in _FENCE.split(part)
        for span in spans(prose)
        if span.weight >= DOUBTFUL
    ]
    best = set(sorted(facts, key=lambda fact: -fact.weight)[:MOST_IN_MESSAGE])
    return [fact for fact in dict.fromkeys(facts) if fact in best]
