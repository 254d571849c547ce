"""Which facts to keep when not all of them fit. None is kept without its follow-ups."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from ctxchat.context.recall.subjects import claims_in, figures
from ctxchat.context.summary.facts.linking import linked
from ctxchat.core.records import Fact
from ctxchat.core.words import searchable

MAX_FACTS = 200
LIKELY = 2
MIN_WEIGHT = 0.4
"""A lighter statement is kept only as a follow-up."""
MAX_FOLLOW_UPS = 3
"""Of more, a fact goes with the first and the latest."""
CROWD = 4
"""Of facts with the same words, as in a daily log, the latest so many keep their whole weight."""


def likely(fact: Fact) -> bool:
    """Whether the statement has a fair chance of being more than small talk."""
    return fact.weight >= LIKELY


def merge_facts(
    old: Sequence[Fact], new: Sequence[Fact], vectors: Mapping[str, bytes]
) -> tuple[Fact, ...]:
    """One bounded list in turn order. A repeated fact keeps its latest turn."""
    latest: dict[str, Fact] = {}
    for fact in sorted((*old, *new), key=lambda fact: fact.turn):
        latest.pop(key := searchable(fact.text), None)
        latest[key] = fact
    facts = linked(list(latest.values()), vectors)
    kept = [fact for fact in facts if fact.weight >= MIN_WEIGHT or fact.follows]
    return tuple(pick_facts(kept, MAX_FACTS, lambda _: 1))


def pick_facts(facts: Sequence[Fact], room: int, cost: Callable[[Fact], int]) -> list[Fact]:
    """The facts with the most weight for their cost that fit the room, in turn order."""
    costs, follow_ups = [cost(fact) for fact in facts], _follow_ups(facts)
    light = {at for at, fact in enumerate(facts) if fact.follows and fact.weight < MIN_WEIGHT}
    worthy = [at for at in range(len(facts)) if at not in light or not costs[at]]
    # What costs nothing is pinned, so it is sent for sure and its follow-ups come first.
    weights = _weights_among(facts)
    worthy.sort(key=lambda at: (not costs[at], weights[at] / math.sqrt(costs[at] + 8), at))
    picked: set[int] = set()
    for at in reversed(worthy):
        group = {at, *follow_ups[at]}
        if (price := sum(costs[each] for each in group - picked)) <= room:
            room -= price
            picked |= group
    return [facts[at] for at in sorted(picked)]


def stale_figures(facts: Sequence[Fact]) -> set[str]:
    """The figures that a follow-up has put another in the place of."""
    stale: set[str] = set()
    for fact in facts:
        if fact.follows and (new := figures(fact.text)):
            stale = (stale | figures(fact.follows)) - new
    return stale


def _weights_among(facts: Sequence[Fact]) -> list[float]:
    """Each fact's weight, less if even its rarest word is in many later ones."""
    weights, having = [], Counter[str]()
    for fact in reversed(facts):
        subject = {word for claim in claims_in(fact.text) for word in claim.subject}
        having.update(subject)
        crowd = min((having[word] for word in subject), default=0)
        weights.append(fact.weight * CROWD / max(crowd, CROWD))
    return weights[::-1]


def _follow_ups(facts: Sequence[Fact]) -> dict[int, list[int]]:
    """By position, the later facts on each one's subject."""
    places = {fact.text: at for at, fact in enumerate(facts)}
    found = defaultdict[int, list[int]](list)
    for at in reversed(range(len(facts))):
        if (earlier := places.get(facts[at].follows, at)) < at:
            later = sorted({*found[earlier], at, *found[at]})
            del later[1 : 1 - MAX_FOLLOW_UPS]
            found[earlier] = later
    return found
