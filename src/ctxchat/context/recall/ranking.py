"""Scoring passages against a draft. A score of 1 is a passage that has all of the draft's terms."""

import heapq
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ctxchat.context.history import History
from ctxchat.context.recall.library import Library
from ctxchat.context.recall.query import Term
from ctxchat.context.recall.references import referred_to
from ctxchat.core.records import Match, PassageId, Postings

SEEDS = 60
"""How many of the best passages lend their terms to their neighbours."""
LENT = {1: 0.6, -1: 0.45}
"""What a term is worth to the passage after it and to the one before it.

An answer seldom repeats the words of its question, and a subject lasts several messages.
"""
OTHER_HALF = 0.9
"""And to the rest of a message that is only a little too long for one passage."""
AGAIN = 0.15
"""What a term adds when it is lent once more: a subject that lasts is likelier the one meant."""
HALF_LIFE = 350
"""That worth halves over so many bytes of text."""
LEAST_LENT, MOST_STEPS = 0.25, 8
LENGTH_PENALTY = 0.25
GENERAL = 0.4
"""The weight of a word that would fit a request on any subject."""
UNSEEN = 0.5
"""The weight of a word that the chat never had. Many of them mean that the subject is new."""
MOST_INHERITED = 0.5
REPLY = 0.9
"""The model says most things several times, and the user once."""
REPEATED = 0.97
"""What is left of a term's weight for each better passage that has it."""
MEANING = 0.1
"""What one standard deviation of an embedding's likeness adds to a score."""

Strengths = dict[PassageId, dict[Term, float]]


def rank(
    draft: str,
    history: History,
    query: Sequence[Term],
    postings: Postings,
    likeness: Mapping[int, float],
) -> tuple[Match, ...]:
    """Best first. `likeness` is how far each message's meaning stands out, where that is known."""
    library, weights = Library(history), _weights(query, postings)
    own = _strengths(query, postings)
    bonus = {id_: MEANING * value for id_, value in likeness.items() if library.holds(id_)}
    for message_id in bonus.keys() - {id_.message_id for id_ in own}:
        own[PassageId(message_id, 0, 0)] = {}

    def score(id_: PassageId, strengths: Mapping[Term, float]) -> float:
        total = sum([weights[term] * strength for term, strength in strengths.items()])
        by_model = not id_.file and library.message(id_).role != "user"
        return total * (REPLY if by_model else 1) + bonus.get(id_.message_id, 0)

    def wanted(id_: PassageId, strengths: Mapping[Term, float]) -> bool:
        return id_.message_id in bonus or any(term.names_subject for term in strengths)

    held = ((score(id_, terms), id_) for id_, terms in own.items() if library.holds(id_.message_id))
    seeds = [id_ for _, id_ in heapq.nlargest(SEEDS, held) if library.exists(id_)]
    near = _with_neighbours(library, seeds, own)
    queue = [(-score(i, near[i]), -i.message_id, i) for i in near if wanted(i, near[i])]
    pointed_at = referred_to(draft, library, {id_: -value for value, _, id_ in queue})
    heapq.heapify(queue)
    ranked: list[Match] = []
    while queue:
        _, age, id_ = heapq.heappop(queue)
        # Weights only fall, so a passage that still leads once it is scored again is the best.
        if (value := score(id_, near[id_])) < (-queue[0][0] if queue else 0):
            heapq.heappush(queue, (-value, age, id_))
            continue
        terms = sorted(own.get(id_, ()), key=weights.__getitem__, reverse=True)
        words = tuple(dict.fromkeys(term.word for term in terms if not term.general))
        alike = not words and bonus.get(id_.message_id, 0) > value / 2
        reason = "" if words else "close in meaning" if alike else "next to a match"
        ranked.append(Match(id_, value, words, reason))
        for term in terms:
            weights[term] *= REPEATED
    top = max([1.0, *(match.score for match in ranked[:1])])
    return (*(replace(match, score=top) for match in pointed_at), *ranked)


def _weights(query: Sequence[Term], postings: Postings) -> dict[Term, float]:
    """Each term's rarity in this chat, as in BM25, scaled so that they add up to 1."""
    weights = {}
    for term in query:
        having = postings.frequency.get(term.term, 0)
        rarity = math.log(1 + (postings.passages - having + 0.5) / (having + 0.5))
        weights[term] = rarity * (GENERAL if term.general else 1) * (1 if having else UNSEEN)
    # However long the turn before was, the draft's own words count for more than that turn's.
    own = sum(weights[term] for term in query if not term.inherited)
    inherited = sum(weights.values()) - own
    for term in query:
        if term.inherited:
            weights[term] *= min(MOST_INHERITED * own / inherited, 1)
    total = sum(weights.values()) or 1
    return {term: weight / total for term, weight in weights.items()}


def _strengths(query: Sequence[Term], postings: Postings) -> Strengths:
    found: Strengths = defaultdict(dict)
    mean = postings.mean_length
    for term in query:
        for id_, length in postings.found.get(term.term, ()):
            found[id_][term] = 1 / (1 + LENGTH_PENALTY * (length / mean - 1))
    return found


def _with_neighbours(library: Library, seeds: Sequence[PassageId], own: Strengths) -> Strengths:
    near = {seed: dict(own[seed]) for seed in seeds}
    for seed in seeds:
        for step, share in LENT.items():
            other = library.neighbour(seed, step)
            if other and other[:2] == seed[:2] and len(library.siblings(seed)) == 2:
                share = OTHER_HALF
            for _ in range(MOST_STEPS):
                if other is None or share < LEAST_LENT:
                    break
                strengths = near.setdefault(other, dict(own.get(other, {})))
                for term, strength in own[seed].items():
                    less, more = sorted((strengths.get(term, 0), share * strength))
                    strengths[term] = more + AGAIN * less
                share *= 0.5 ** (len(library.text(other).encode(errors="replace")) / HALF_LIFE)
                other = library.neighbour(other, step)
    return near
