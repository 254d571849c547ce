"""Which facts to keep when not all of them fit."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ctxchat.context.summary.facts.revisions import Revision, claim, revisions
from ctxchat.core.records import Fact
from ctxchat.core.words import normalize

MOST_FACTS = 200
EVEN_WEIGHT = 2.5
"""A statement of this weight is as likely to be small talk as a fact."""
REMARK = 0.2
"""What a fact's closing remark is worth, as a share of the fact."""


def plausible(fact: Fact) -> bool:
    """Whether the statement has a fair chance of being more than small talk."""
    return fact.weight >= EVEN_WEIGHT - 0.5


def merge_facts(old: Sequence[Fact], new: Sequence[Fact]) -> tuple[Fact, ...]:
    """One bounded list in turn order. A repeated fact keeps its latest turn."""
    latest: dict[str, Fact] = {}
    for fact in sorted((*old, *new), key=lambda fact: fact.turn):
        key = normalize(fact.text)
        weight = max(fact.weight, latest.pop(key, fact).weight)
        latest[key] = Fact(fact.turn, fact.text, weight)
    return tuple(pick_facts(list(latest.values()), MOST_FACTS, lambda _: 1))


def pick_facts(facts: Sequence[Fact], room: int, cost: Callable[[Fact], int]) -> list[Fact]:
    """The most valuable facts that fit, in turn order. None comes without its corrections.

    When room is short, a fact may come without its closing remark.
    """
    facts = sorted(facts, key=lambda fact: fact.turn)
    revised = revisions(facts)
    corrections = defaultdict(list)
    for revision in revised:
        corrections[revision.stale].append(revision.by)
    replaced = {revision.stale for revision in revised if revision.replaces}
    forms = [replace(fact, text=claim(fact.text).core) for fact in facts]
    costs = [0 if at in replaced else cost(form) for at, form in enumerate(forms)]

    offers = []
    for at, worth in enumerate(_worth(facts, revised)):
        if at not in replaced:
            value = worth / math.sqrt(costs[at] or 1)
            offers += [(value, at, forms[at]), (value * REMARK, at, facts[at])]
    picked: set[int] = set()
    for _, at, form in sorted(offers, key=lambda offer: offer[:2], reverse=True):
        if at not in picked:
            group = _with_corrections(at, corrections, picked) if costs[at] <= room else {at}
            if (price := sum(costs[member] for member in group)) <= room:
                room -= price
                picked |= group
        elif form != forms[at] and form is facts[at] and cost(form) - costs[at] <= room:
            room -= cost(form) - costs[at]
            forms[at] = form
    return [forms[at] for at in sorted(picked - replaced)]


def _with_corrections(at: int, corrections: Mapping[int, list[int]], picked: set[int]) -> set[int]:
    group, waiting = set(), [at]
    while waiting:
        member = waiting.pop()
        if member not in group and member not in picked:
            group.add(member)
            waiting += corrections.get(member, ())
    return group


def _worth(facts: Sequence[Fact], revised: Sequence[Revision]) -> list[float]:
    topics = [claim(fact.text).topic for fact in facts]
    uses = Counter(term for topic in topics for term in topic)
    worth = []
    for at, (fact, topic) in enumerate(zip(facts, topics, strict=True)):
        # A fact is said once or twice. Words that keep coming back are a habit of speech.
        novelty = sum(min(1, 2 / uses[term]) for term in topic) / len(topic) if topic else 0.7
        weight = fact.weight - 3 * (1 - novelty) + 0.5 * at / len(facts)
        worth.append((1 + 0.03 * fact.weight) / (1 + math.exp(min(50, EVEN_WEIGHT - weight))))
    for revision in revised:
        if revision.overlap > 0.5 and claim(facts[revision.by].text).corrects:
            worth[revision.by] = max(worth[revision.by], worth[revision.stale])
            worth[revision.stale] *= 0.5
    return worth
