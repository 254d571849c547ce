"""Which fact corrects which."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from ctxchat.context.summary.facts.clauses import core_end
from ctxchat.context.summary.facts.cues import spoken, tokens
from ctxchat.context.summary.facts.weight import VALUES
from ctxchat.core.records import Fact
from ctxchat.core.words import listed, sentence_spans, unspaced

LOOK_BACK = 8
"""How many earlier facts with the same word a fact is compared with."""
NEARBY_TURNS = 3

_TOPICAL = listed("rare lasting state common taste rule habit manner mood ongoing")
_ALSO = listed("also too another tambien ademas otro otra 也 还 另")
_NOW = frozenset({"now", "ahora", "现 在"})
_FIGURES = dict.fromkeys(("code", "number", "year", "count"), "figure")


@dataclass(frozen=True, slots=True)
class Claim:
    topic: frozenset[str]
    subjects: frozenset[str]
    """The part of the topic that names who or what it is about."""
    values: frozenset[tuple[str, str]]
    """Each with its sort: a figure, a name or a date."""
    corrects: bool
    """It may change something that was said before."""
    retracts: bool
    """It says outright that something said before was wrong."""
    core: str
    """The text without a closing remark."""

    @property
    def terms(self) -> frozenset[str]:
        return self.topic | {value for _, value in self.values}


@dataclass(frozen=True, slots=True)
class Revision:
    """Two places in a list of facts."""

    stale: int
    by: int
    overlap: float
    """How much of the stale fact's topic the later one repeats, from 0 to 1."""
    replaces: bool
    """The later one says all that the stale one did, with one new value."""


@lru_cache(maxsize=1024)
def claim(text: str) -> Claim:
    language = spoken(text)
    read = [token for span in sentence_spans(text) for token in tokens(text, language, *span)]
    topical = [token for token in read if token.kind in _TOPICAL]
    # An unlisted Chinese word comes as single characters, which say little until paired.
    singles = [token for token in topical if token.kind == "rare" and unspaced(token.word)]
    pairs = {a.word + b.word for a, b in pairwise(singles) if a.end == b.start}
    stems = {
        t: t.word.removesuffix("'s").removesuffix("s")[:6] for t in topical if t not in singles
    }
    return Claim(
        topic=frozenset(stems.values()) | pairs,
        subjects=frozenset(stem for token, stem in stems.items() if token.kind == "lasting"),
        values=frozenset((_FIGURES.get(t.kind, t.kind), t.word) for t in read if t.kind in VALUES),
        corrects=any(token.kind in ("correct", "change") or token.word in _NOW for token in read)
        or any(a.kind == "pause" and b.word in ("not", "no") for a, b in pairwise(read)),
        retracts=any(token.kind == "correct" for token in read)
        and not any(token.word in _ALSO for token in read),
        core=text[: core_end(read)],
    )


def revisions(facts: Sequence[Fact]) -> list[Revision]:
    """In the order of the correcting facts. `facts` is in turn order."""
    claims = [claim(fact.text) for fact in facts]
    having: defaultdict[str, list[int]] = defaultdict(list)
    found = []
    for at, new in enumerate(claims):
        shared: defaultdict[int, float] = defaultdict(float)
        for term in sorted(new.terms):
            for earlier in having[term][-LOOK_BACK:]:
                shared[earlier] += 1 / len(having[term])
            having[term].append(at)
        stale = {i for i in shared if _restates(new, claims[i])}
        if new.corrects:
            stale |= {i for i in shared if shared[i] >= 0.75 * max(shared.values())}
            near = at and facts[at].turn - facts[at - 1].turn <= NEARBY_TURNS
            # "Sorry, make that six" names no subject: it is about what came just before.
            if near and not (stale and new.subjects):
                stale.add(at - 1)
        for i in sorted(stale):
            old = claims[i]
            overlap = len(old.topic & new.topic) / (len(old.topic) or 1)
            found.append(Revision(i, at, overlap, len(stale) == 1 and _replaces(new, old)))
    return found


def _restates(new: Claim, old: Claim) -> bool:
    """The same words around other values, whether or not it is called a correction."""
    return bool(old.topic and old.values) and old.topic <= new.topic and _outdates(new, old)


def _replaces(new: Claim, old: Claim) -> bool:
    # Any further word, as in "my other son", may make it a second fact. So may a second new
    # value: in "order 12 comes on Monday" and "order 14 comes on Friday", one is the subject.
    alike = new.topic == old.topic and len(old.values - new.values) == 1
    return new.retracts and alike and _restates(new, old)


def _outdates(new: Claim, old: Claim) -> bool:
    lost = Counter(sort for sort, _ in old.values - new.values)
    gained = Counter(sort for sort, _ in new.values - old.values)
    return bool(gained) and lost <= gained
