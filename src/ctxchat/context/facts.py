"""What the user stated, in the user's own words, chosen by code."""

import re
from collections.abc import Callable, Sequence

from ctxchat.context.words import sentences
from ctxchat.records import Fact

_OWN = re.compile(r"(?i)\b(?:i|my|we|our|mis?|soy|tengo)\b|我")


def extract_facts(turn: int, text: str) -> list[Fact]:
    said = [s for s in sentences(text[:2000]) if len(s) < 240 and s[-1] not in "?？"]
    weighed = [Fact(turn, s, bool(_OWN.search(s)) + bool(re.search(r"\d", s))) for s in said]
    return [fact for fact in weighed if fact.weight]


def merge_facts(old: Sequence[Fact], new: Sequence[Fact]) -> tuple[Fact, ...]:
    return tuple({fact.text: fact for fact in (*old, *new)}.values())[-200:]


def pick_facts(facts: Sequence[Fact], room: int, cost: Callable[[Fact], int]) -> list[Fact]:
    picked = set()
    for fact in sorted(facts, key=lambda fact: -fact.weight):
        if cost(fact) <= room:
            room -= cost(fact)
            picked.add(fact)
    return [fact for fact in facts if fact in picked]
