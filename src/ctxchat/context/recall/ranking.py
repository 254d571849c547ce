"""Scoring passages against a draft, by their words and their meaning together.

A passage that has all of the draft's terms scores 1 for its words. Its meaning adds to that.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import TYPE_CHECKING

from ctxchat.context.recall.library import Library
from ctxchat.context.recall.query import Term
from ctxchat.context.recall.subjects import only_asks
from ctxchat.core.records import Match, PassageId, Postings

if TYPE_CHECKING:
    from ctxchat.context.recall.vectors import Likeness

SEEDS = 60
"""How many of the best passages give a part of their terms' scores to their neighbours."""
NEIGHBOUR_WEIGHT = {1: 0.6, -1: 0.45}
"""Share of a term's score that goes to the passage after it, and to the one before it.

An answer seldom repeats the words of its question, and a subject lasts several messages.
"""
OTHER_HALF_WEIGHT = 0.9
"""Share of the score that goes to the other half of a two-passage message."""
REPEAT_BONUS = 0.15
"""What a term adds when it comes from a second neighbour too."""
HALF_LIFE = 350
"""A neighbour's share halves over so many bytes of text."""
MIN_NEIGHBOUR_WEIGHT, MAX_STEPS = 0.25, 8
LENGTH_PENALTY = 0.25
UNSEEN_WEIGHT = 0.5
"""The weight of a word that the chat never had. Many of them mean that the subject is new."""
MAX_INHERITED = 0.5
REPLY_WEIGHT = 0.9
"""The model says most things several times, and the user once."""
COVERED_TERM_WEIGHT, COVERING = 0.97, 40
"""What is left of a term's weight for each of the first so many passages that has it."""
MEANING_WEIGHT = 0.12
"""What one standard deviation of likeness in meaning adds to a score."""
USUAL_LIKENESS, USUAL_FOR_REMARK = 0.75, 0.0
"""Likeness counts from here on. A short message of the user's is likelier to be relevant."""
AROUND_WEIGHT, AROUND_DECAY = 0.9, 0.75
"""What the scores of the passages around one add to it, and what is left of that at each step."""
REMARK_ALONE = 0.8
"""A remark needs nothing around it: this share of its meaning's score stands in for that."""
MIN_PASSAGES = 30
NEAREST = 200
"""How many passages get a score for their meaning."""
SURE_BY_WORDS = 0.3
"""With this share of the draft's terms, by weight, a passage is surely on its subject."""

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
    library: Library, query: Sequence[Term], postings: Postings, likeness: "Likeness | None"
) -> tuple[Match, ...]:
    """Best first."""
    weighted = _weights(query, postings)
    query, weights = list(weighted), list(weighted.values())
    own = _OwnTerms(query, postings)
    asked = {place for place, term in enumerate(query) if not term.inherited}
    meaning = _meaning(library, likeness) if likeness else {}
    shares = library.history.memo("shares of word scores", _shares, library)

    def fused(id_: PassageId, words: float) -> float:
        return words * (1 if id_.file else shares[id_.message_id]) + meaning.get(id_, 0)

    def own_score(id_: PassageId) -> float:
        strengths = near[id_]
        if len(asked) < len(query) and id_ not in meaning:
            strengths = _as_far_as_asked(strengths, asked)
        return fused(id_, sum(weights[term] * strength for term, strength in strengths.items()))

    def score(id_: PassageId) -> float:
        return own_score(id_) + around.get(id_, 0)

    totals = dict.fromkeys(meaning, 0.0) | own.totals(weights)
    held = ((fused(id_, total), id_) for id_, total in totals.items() if id_.message_id in shares)
    seeds = [id_ for _, id_ in heapq.nlargest(SEEDS, held) if library.exists(id_)]
    near = _with_neighbours(library, seeds, own)
    best = heapq.nlargest(SEEDS, near, key=own_score)
    around = _around(library, {id_: own_score(id_) for id_ in best}, meaning)
    queue = [
        (-score(id_), -id_.message_id, id_)
        for id_, strengths in near.items()
        if id_ in meaning or not asked.isdisjoint(strengths)
    ]
    heapq.heapify(queue)
    ranked: dict[PassageId, Match] = {}
    while queue:
        _, age, id_ = heapq.heappop(queue)
        # Weights only fall, so a passage that still leads once it is scored again is the best.
        if (value := score(id_)) < (-queue[0][0] if queue else 0):
            heapq.heappush(queue, (-value, age, id_))
            continue
        having = () if asked.isdisjoint(own[id_]) else own[id_]
        terms = sorted(having, key=weights.__getitem__, reverse=True)
        words = tuple(dict.fromkeys(query[term].word for term in terms))
        is_alike = meaning.get(id_, 0) > value / 3
        reason = "" if words else "close in meaning" if is_alike else "next to a match"
        by_words = sum(weights[term] for term in terms if not query[term].is_part)
        is_sure = by_words >= SURE_BY_WORDS or bool(likeness and likeness.is_close(id_))
        match = Match(id_, value, words, reason, is_sure)
        for each in _with_answer(library, match):
            ranked.setdefault(each.passage, each)
        for term in terms if len(ranked) <= COVERING else ():
            weights[term] *= COVERED_TERM_WEIGHT
    return tuple(ranked.values())


def _as_far_as_asked(strengths: dict[int, float], asked: set[int]) -> dict[int, float]:
    """The turn before's terms count only as far as the passage has one of the draft's own."""
    share = min(max(strengths.get(term, 0) for term in asked), 1)
    return {term: each if term in asked else each * share for term, each in strengths.items()}


def _with_answer(library: Library, match: Match) -> Iterator[Match]:
    """A mere question of the user's tells nothing. If it matches, its reply's opening does."""
    id_ = match.passage
    if not library.is_remark(id_) or not only_asks(library.text(id_)):
        yield match
    elif match.is_sure or match.words:
        if (answer := library.neighbour(id_, 1)) and not library.is_users(answer):
            yield replace(match, passage=answer, words=(), reason="answers a question that matches")
        yield match


def _shares(library: Library) -> dict[int, float]:
    """For each message that may be quoted, how much its words count."""
    held = (message for message in library.messages if library.holds(message.id))
    return {message.id: 1 if message.role == "user" else REPLY_WEIGHT for message in held}


def _meaning(library: Library, likeness: "Likeness") -> dict[PassageId, float]:
    """What their meaning adds to the nearest passages."""
    added = {}
    for id_ in filter(library.exists, likeness.nearest(NEAREST)):
        above = likeness.of(id_) - (USUAL_FOR_REMARK if library.is_remark(id_) else USUAL_LIKENESS)
        if above > 0:
            added[id_] = MEANING_WEIGHT * above
    return added


def _around(
    library: Library, best: dict[PassageId, float], meaning: dict[PassageId, float]
) -> dict[PassageId, float]:
    """What being among the best passages adds: a weighted root mean square of their scores."""
    squares, neighbour = defaultdict[PassageId, float](float), library.neighbour
    for (id_, score), step in product(best.items(), (1, -1)):
        other, share = neighbour(id_, step), (1 - AROUND_DECAY) / 2
        for _ in range(MAX_STEPS):
            if other is None:
                break
            squares[other] += share * score**2
            other, share = neighbour(other, step), share * AROUND_DECAY
    around = {id_: math.sqrt(square) for id_, square in squares.items()}
    for id_ in filter(library.is_remark, meaning):
        around[id_] = max(around.get(id_, 0), REMARK_ALONE * meaning[id_])
    return {id_: AROUND_WEIGHT * value for id_, value in around.items()}


def _weights(query: Sequence[Term], postings: Postings) -> dict[Term, float]:
    """Each term's rarity in this chat, as in BM25, scaled so that they add up to 1."""
    # Among a few passages no word would be rare, and the words that they lack would outweigh all.
    weights, passages = {}, max(postings.passages, MIN_PASSAGES)
    for term in query:
        having = postings.frequency.get(term.term, 0)
        rarity = math.log(1 + (passages - having + 0.5) / (having + 0.5))
        weights[term] = rarity * (1 if having else UNSEEN_WEIGHT)
    # However long the turn before was, the draft's own words count for more than that turn's.
    own = sum(weights[term] for term in query if not term.inherited)
    inherited = sum(weights.values()) - own
    for term in query:
        if term.inherited:
            weights[term] *= min(MAX_INHERITED * own / inherited, 1)
    total = sum(weights.values()) or 1
    return {term: weight / total for term, weight in weights.items()}


def _with_neighbours(library: Library, seeds: Sequence[PassageId], own: _OwnTerms) -> Strengths:
    """The terms of the seeds and of the passages near them, which get a share of the seeds'."""

    @cache
    def beyond(id_: PassageId, step: int) -> tuple[PassageId | None, float]:
        """The next passage, and the share of a term's worth that gets across this one."""
        size = len(library.text(id_).encode(errors="replace"))
        return library.neighbour(id_, step), 0.5 ** (size / HALF_LIFE)

    near = {seed: dict(own[seed]) for seed in seeds}
    for seed in seeds:
        seed_terms = own[seed].items()
        for step, share in NEIGHBOUR_WEIGHT.items():
            other = library.neighbour(seed, step)
            if other and other[:2] == seed[:2] and len(library.siblings(seed)) == 2:
                share = OTHER_HALF_WEIGHT
            for _ in range(MAX_STEPS):
                if other is None or share < MIN_NEIGHBOUR_WEIGHT:
                    break
                strengths = near.get(other)
                if strengths is None:
                    strengths = near[other] = dict(own[other])
                for term, strength in seed_terms:
                    old, new = strengths.get(term, 0), share * strength
                    strengths[term] = (
                        new + REPEAT_BONUS * old if old < new else old + REPEAT_BONUS * new
                    )
                other, across = beyond(other, step)
                share *= across
    return near
