"""Which facts to keep when not all of them fit. None is kept without its corrections."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from ctxchat.context.recall.corrections import RELATED, announces_correction, kinship
from ctxchat.context.summary.facts.extract import LONGEST, statements
from ctxchat.core.records import Fact
from ctxchat.core.words import searchable

MAX_FACTS = 200
LIKELY = 2
_FIGURE = re.compile(r"\d+(?:[.,:/-]\d+)*")


def likely(fact: Fact) -> bool:
    """Whether the statement has a fair chance of being more than small talk."""
    return fact.weight >= LIKELY


def merge_facts(old: Sequence[Fact], new: Sequence[Fact]) -> tuple[Fact, ...]:
    """One bounded list in turn order. A repeated fact keeps its latest turn."""
    latest: dict[str, Fact] = {}
    for fact in sorted((*old, *new), key=lambda fact: fact.turn):
        latest.pop(key := searchable(fact.text), None)
        if _announces(fact.text) and (stale := _restated(key, latest)):
            fact = replace(fact, weight=max(fact.weight, latest.pop(stale).weight))
        latest[key] = fact
    return tuple(pick_facts(tuple(latest.values()), MAX_FACTS, lambda _: 1))


def _restated(correction: str, earlier: Iterable[str]) -> str | None:
    """The statement that "actually, my code is 9052" repeats with one new figure, if only one."""
    form = _FIGURE.sub("#", re.split("[,:] ?", correction, maxsplit=1)[-1])
    alike = [text for text in earlier if text[:3] == form[:3] and _FIGURE.sub("#", text) == form]
    return alike[0] if len(alike) == 1 and form.count("#") == 1 else None


def pick_facts(facts: Sequence[Fact], room: int, cost: Callable[[Fact], int]) -> list[Fact]:
    """The facts with the most weight for their cost that fit the room, in turn order."""
    costs = [cost(fact) for fact in facts]
    announced = [at for at, fact in enumerate(facts) if _announces(fact.text)]
    worthy = [at for at, fact in enumerate(facts) if fact.weight > 0]
    # What costs nothing is pinned, so it is sent for sure and its corrections come first.
    worthy.sort(key=lambda at: (not costs[at], facts[at].weight / math.sqrt(costs[at] + 8), at))
    picked: set[int] = set()
    for at in reversed(worthy):
        if costs[at] <= room:
            group = {at}
            for later in announced:
                if any(i < later and corrects(facts[later], facts[i]) for i in group):
                    group.add(later)
            if (price := sum(costs[i] for i in group - picked)) <= room:
                room -= price
                picked |= group
    return [facts[at] for at in sorted(picked)]


def corrections_in(turn: int, text: str, facts: Sequence[Fact]) -> list[Fact]:
    """The statements in a user's message that correct one of the facts."""
    if not facts or not announces_correction(text, "user"):
        return []
    said = [Fact(turn, part, 0) for part in statements(text) if len(part) <= LONGEST]
    return [later for later in said if any(corrects(later, f) for f in facts if f.turn <= turn)]


def figures(text: str) -> set[str]:
    return set(_FIGURE.findall(text))


def stale_figures(facts: Sequence[Fact]) -> set[str]:
    """The figures that a correction has put another in the place of."""
    stale: set[str] = set()
    for at, later in enumerate(facts):
        if _announces(later.text) and (new := figures(later.text)):
            stale = stale.union(*(figures(f.text) for f in facts[:at] if corrects(later, f))) - new
    return stale


def corrects(later: Fact, earlier: Fact) -> bool:
    return _announces(later.text) and _related(later.text, earlier.text, later.turn - earlier.turn)


@lru_cache(maxsize=4096)
def _announces(text: str) -> bool:
    return announces_correction(text, "user")


@lru_cache(maxsize=65536)
def _related(later: str, earlier: str, turns_apart: int) -> bool:
    return kinship(later, earlier, turns_apart) >= RELATED
