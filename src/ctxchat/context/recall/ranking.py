"""Scoring passages against a draft. A score of 1 is a passage that has all of the draft's terms."""

import heapq
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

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

Strengths = dict[PassageId, dict[int, float]]
"""Terms go by their place in the query, which is quicker to hash than a `Term`."""


class _OwnTerms(Strengths):
    """How strongly each passage has the query's terms, worked out when it is asked for."""

    def __init__(self, query: Sequence[Term], postings: Postings) -> None:
        self._lengths = [dict(postings.found.get(term.term, ())) for term in query]
        self._strength = {
            length: 1 / (1 + LENGTH_PENALTY * (length / postings.mean_length - 1))
            for lengths in self._lengths
            for length in set(lengths.values())
        }

    def __missing__(self, id_: PassageId) -> dict[int, float]:
        having = enumerate(self._lengths)
        self[id_] = {term: self._strength[found[id_]] for term, found in having if id_ in found}
        return self[id_]

    def totals(self, weights: Sequence[float]) -> dict[PassageId, float]:
        """The weighted sum for every passage that has any term."""
        totals: dict[PassageId, float] = {}
        for weight, lengths in zip(weights, self._lengths, strict=True):
            for id_, length in lengths.items():
                totals[id_] = totals.get(id_, 0) + weight * self._strength[length]
        return totals


def rank(
    draft: str,
    history: History,
    query: Sequence[Term],
    postings: Postings,
    likeness: Mapping[int, float],
) -> tuple[Match, ...]:
    """Best first. `likeness` is how far each message's meaning stands out, where that is known."""
    library, weighted = Library(history), _weights(query, postings)
    query, weights = list(weighted), list(weighted.values())
    own = _OwnTerms(query, postings)
    bonus = {id_: MEANING * value for id_, value in likeness.items() if library.holds(id_)}
    totals = own.totals(weights)
    for message_id in bonus.keys() - {id_.message_id for id_ in totals} if bonus else ():
        totals[PassageId(message_id, 0, 0)] = 0
    shares = {
        message.id: 1 if message.role == "user" else REPLY
        for message in history.messages
        if not history.excluded or library.holds(message.id)
    }

    def scaled(id_: PassageId, total: float) -> float:
        return total * (1 if id_.file else shares[id_.message_id]) + bonus.get(id_.message_id, 0)

    def score(id_: PassageId) -> float:
        total = 0.0
        for term, strength in near[id_].items():
            total += weights[term] * strength
        return scaled(id_, total)

    held = ((scaled(id_, total), id_) for id_, total in totals.items() if id_.message_id in shares)
    seeds = [id_ for _, id_ in heapq.nlargest(SEEDS, held) if library.exists(id_)]
    near = _with_neighbours(library, seeds, own)
    subjects = {place for place, term in enumerate(query) if term.names_subject}
    queue = [
        (-score(id_), -id_.message_id, id_)
        for id_, strengths in near.items()
        if id_.message_id in bonus or not subjects.isdisjoint(strengths)
    ]
    pointed_at = referred_to(draft, library, {id_: -value for value, _, id_ in queue})
    heapq.heapify(queue)
    ranked: list[Match] = []
    while queue:
        _, age, id_ = heapq.heappop(queue)
        # Weights only fall, so a passage that still leads once it is scored again is the best.
        if (value := score(id_)) < (-queue[0][0] if queue else 0):
            heapq.heappush(queue, (-value, age, id_))
            continue
        terms = sorted(own[id_], key=weights.__getitem__, reverse=True)
        words = tuple(dict.fromkeys(query[t].word for t in terms if not query[t].general))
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


def _with_neighbours(library: Library, seeds: Sequence[PassageId], own: _OwnTerms) -> Strengths:
    @cache
    def beyond(id_: PassageId, step: int) -> tuple[PassageId | None, float]:
        """The next passage, and the share of a term's worth that gets across this one."""
        size = len(library.text(id_).encode(errors="replace"))
        return library.neighbour(id_, step), 0.5 ** (size / HALF_LIFE)

    near = {seed: dict(own[seed]) for seed in seeds}
    for seed in seeds:
        lending = own[seed].items()
        for step, share in LENT.items():
            other = library.neighbour(seed, step)
            if other and other[:2] == seed[:2] and len(library.siblings(seed)) == 2:
                share = OTHER_HALF
            for _ in range(MOST_STEPS):
                if other is None or share < LEAST_LENT:
                    break
                strengths = near.get(other)
                if strengths is None:
                    strengths = near[other] = dict(own[other])
                for term, strength in lending:
                    had, lent = strengths.get(term, 0), share * strength
                    strengths[term] = lent + AGAIN * had if had < lent else had + AGAIN * lent
                other, across = beyond(other, step)
                share *= across
    return near
