"""Linking a statement to an earlier one on the same subject."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from ctxchat.context.recall.subjects import SAME, claims_in, overlap
from ctxchat.core.records import Fact

ALIKE = 0.3
"""The least cosine of two statements on one subject, once what all have in common is taken out."""
MIN_STATEMENTS = 6
MIN_WEIGHT = 1
"""A lighter statement is small talk, whatever it is about."""
MAX_JUDGED = 20
"""For each word of a statement, the latest facts that have it."""
_ANY_FIGURE = "#"


class Subjects:
    """Facts filed by their words, so that few are ever compared."""

    def __init__(self, facts: Iterable[Fact] = ()) -> None:
        self._by_word = defaultdict[str, list[Fact]](list)
        for fact in facts:
            self.add(fact)

    def add(self, fact: Fact) -> None:
        claims = claims_in(fact.text)
        for word in {word for claim in claims for word in claim.subject}:
            self._by_word[word].append(fact)
        if any(claim.figures for claim in claims):
            self._by_word[_ANY_FIGURE].append(fact)

    def followed_by(self, text: str, turn: int, least: float = SAME) -> Fact | None:
        """The fact that the text likeliest follows up. Of equals, the latest."""
        claims = claims_in(text)
        words = [word for claim in claims for word in claim.subject]
        if any(claim.is_bare for claim in claims):
            words.append(_ANY_FIGURE)
        filed = {fact for word in words for fact in self._by_word.get(word, [])[-MAX_JUDGED:]}
        scores = {fact: overlap(text, fact.text, turn - fact.turn) for fact in filed}
        best = max(scores, key=lambda fact: (scores[fact], fact.turn, fact.text), default=None)
        return best if best and scores[best] >= least else None


def linked(facts: Sequence[Fact], vectors: Mapping[str, bytes]) -> list[Fact]:
    """With `follows` set for each that lacks it: by their meaning, or else by their words."""
    subjects, by_meaning = Subjects(), _nearest_earlier(facts, vectors)
    result: list[Fact] = []
    for fact in facts:
        earlier = None
        is_bare = any(claim.is_bare for claim in claims_in(fact.text))
        if not (fact.weight or fact.follows) and result:
            # A release gave no weight to a statement that it kept only as a correction.
            earlier = subjects.followed_by(fact.text, fact.turn, least=0.01) or result[-1]
        elif (is_bare or fact.weight >= MIN_WEIGHT) and not fact.follows:
            by_words = subjects.followed_by(fact.text, fact.turn)
            earlier = (by_words if is_bare else None) or by_meaning.get(fact) or by_words
        result.append(replace(fact, follows=earlier.text) if earlier else fact)
        subjects.add(fact)
    return result


@lru_cache(maxsize=8)
def with_links(facts: tuple[Fact, ...]) -> tuple[Fact, ...]:
    """A stored summary's facts. Those that a release stored do not say what they follow."""
    return facts if any(fact.follows for fact in facts) else tuple(linked(facts, {}))


def _nearest_earlier(facts: Sequence[Fact], vectors: Mapping[str, bytes]) -> dict[Fact, Fact]:
    known = [fact for fact in facts if fact.text in vectors]
    if len(known) < MIN_STATEMENTS:
        return {}
    from ctxchat.context.recall.vectors import nearest_earlier

    found = zip(known, nearest_earlier([vectors[fact.text] for fact in known]), strict=True)
    return {fact: known[place] for fact, (place, cosine) in found if cosine >= ALIKE}
