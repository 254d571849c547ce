"""Whether a later statement is on the subject of an earlier one, judged by their words alone."""

import re
from functools import lru_cache
from typing import NamedTuple

from ctxchat.core.words import normalize, sentences, terms

SAME = 0.5
"""From this `overlap` on, the earlier statement is not sent without the later."""
NEARBY_TURNS = 3
BRIEF_TERMS = 2
"""A figure with so few other words, as in "Actually 0.19", has the subject of an earlier one."""

_FIGURE = re.compile(r"\d+(?:[.,:/-]\d+)*")
_QUESTION = re.compile(r"[?？؟]\W{0,4}\Z")


class Claim(NamedTuple):
    """What a sentence is about, and the figures that it gives."""

    subject: frozenset[str]
    figures: frozenset[str]

    @property
    def is_bare(self) -> bool:
        return bool(self.figures) and len(self.subject) <= BRIEF_TERMS


def is_question(text: str) -> bool:
    return _QUESTION.search(text) is not None


@lru_cache(maxsize=8192)
def only_asks(text: str) -> bool:
    return is_question(text) and all(map(is_question, sentences(text)))


def figures(text: str) -> frozenset[str]:
    return frozenset(figure.replace(",", ".") for figure in _FIGURE.findall(text))


@lru_cache(maxsize=8192)
def claims_in(text: str) -> tuple[Claim, ...]:
    """One for each sentence that is no question."""
    stated = (each for each in sentences(normalize(text)) if not is_question(each))
    return tuple(Claim(terms(_FIGURE.sub(" ", each)), figures(each)) for each in stated)


def overlap(later: str, earlier: str, turns_apart: int) -> float:
    """From 0 to 1, how surely `later` says something new about what `earlier` said.

    A sentence that gives a new figure counts by itself. Otherwise all of `later` must agree.
    """
    claims = claims_in(later)
    whole = Claim(frozenset().union(*(claim.subject for claim in claims)), frozenset())
    judged = [whole, *(claim for claim in claims if claim.figures)]
    pairs = ((new, old) for new in judged for old in claims_in(earlier))
    return max((_overlap(new, old, turns_apart) for new, old in pairs), default=0)


def changes_figure(new: frozenset[str], old: frozenset[str]) -> bool:
    """Whether a new figure has the form of an old one that is gone."""
    return not set(map(_form, old - new)).isdisjoint(map(_form, new - old))


def _overlap(new: Claim, old: Claim, turns_apart: int) -> float:
    if new.subject <= old.subject and new.figures <= old.figures:
        return 0
    shared = len(new.subject & old.subject)
    forms = set(map(_form, old.figures - new.figures))
    replaces = changes_figure(new.figures, old.figures)
    if shared:
        share = shared / (len(new.subject) * len(old.subject)) ** 0.5
        return min(share + 0.1 + 0.25 * replaces, 1)
    # From afar, it takes a figure that is no small whole number, and has no subject of its own.
    is_telling = turns_apart <= NEARBY_TURNS or (forms != {"short"} and len(new.subject) <= 1)
    return SAME * (replaces and new.is_bare and is_telling)


def _form(figure: str) -> str:
    """0.21 has the form of 0.19, and 10:30 that of 9:15."""
    whole, *rest = re.split(r"([.:/-])", figure)
    return ("long" if len(whole) > 2 else "short") + "".join(rest[::2])
