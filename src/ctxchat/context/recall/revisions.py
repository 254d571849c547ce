"""Mention the later passages that correct a passage, among all that announce a correction."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ctxchat.context.recall.corrections import (
    NEARBY_TURNS,
    RELATED,
    Claim,
    announces_correction,
    claim_kinship,
    claims_in,
    correction_in,
    replaced_values,
)
from ctxchat.context.recall.library import Library
from ctxchat.core.records import PassageId

LOOK_BACK = 400
"""In messages: how far "Actually 0.19" may stand from the value that it replaces."""
MOST_CORRECTIONS = 3
"""Of more, a passage comes with the first and the latest."""
MOST_JUDGED = 40
"""For each word of a passage, the latest corrections that have it."""


@dataclass(frozen=True)
class _Correction:
    passage: PassageId
    claim: Claim
    replaces: frozenset[str] = frozenset()
    """The old figures, if it has its subject from the sentence that gave them."""


class Revisions:
    """Built once for a history. Corrections are filed by their words, so few are ever compared."""

    def __init__(self, library: Library, marked: Sequence[PassageId]) -> None:
        self._library = library
        self._by_word: dict[str, list[_Correction]] = defaultdict(list)
        self._by_turn: dict[int, list[_Correction]] = defaultdict(list)
        self._direct: dict[PassageId, set[PassageId]] = {}
        for id_ in filter(library.exists, marked):
            if correction := self._read(id_):
                self._by_turn[library.turn(id_)].append(correction)
                for word in correction.claim.subject | correction.replaces:
                    self._by_word[word].append(correction)

    def of(self, id_: PassageId) -> list[PassageId]:
        """The passages that correct this one, and those that correct them in turn."""
        first = sorted(self._corrections(id_))[:1]
        found, latest = set(first), id_
        # Following the latest alone reaches the value in force, however long the chain is.
        while later := self._corrections(latest):
            found |= later
            latest = max(later)
        return sorted({*first, *sorted(found)[1 - MOST_CORRECTIONS :]})

    def _corrections(self, id_: PassageId) -> set[PassageId]:
        if id_ not in self._direct:
            self._direct[id_] = set(self._judged(id_))
        return self._direct[id_]

    def _judged(self, id_: PassageId) -> Iterator[PassageId]:
        library, turn = self._library, self._library.turn(id_)
        nearby = [
            each for n in range(turn, turn + NEARBY_TURNS + 1) for each in self._by_turn.get(n, ())
        ]
        for old in claims_in(library.text(id_)) if self._by_turn else ():
            filed = (
                self._by_word.get(word, [])[-MOST_JUDGED:] for word in old.subject | old.values
            )
            for new in set(nearby).union(*filed):
                if not _comes_after(new.passage, id_):
                    continue
                if new.replaces:
                    # A small whole number stands for many things, so its subject must agree too.
                    same = new.replaces & old.values
                    named = bool(old.subject & new.claim.subject)
                    related = any(len(value) > 2 or named for value in same)
                else:
                    apart = library.turn(new.passage) - turn
                    related = claim_kinship(new.claim, old, apart) >= RELATED
                if related:
                    yield new.passage

    def _read(self, id_: PassageId) -> _Correction | None:
        library = self._library
        text, role = library.text(id_), library.message(id_).role
        claim = correction_in(text)
        if not announces_correction(text, role) and not self._echoes(id_, claim):
            return None
        if claim.subject or not claim.values:
            return _Correction(id_, claim) if claim.subject else None
        return self._with_subject(id_, claim)

    def _with_subject(self, id_: PassageId, claim: Claim) -> _Correction | None:
        """A bare "Actually 0.19" is about the nearest sentence that has a figure of that form."""
        replaced: set[str] = set()
        for old in self._earlier_claims(id_):
            if values := replaced_values(claim, old):
                replaced |= values
                # Without one, it is itself such a correction, or a mere "0.21, noted".
                if subject := old.subject:
                    return _Correction(id_, Claim(subject, claim.values), frozenset(replaced))
        return _Correction(id_, claim, frozenset(replaced)) if replaced else None

    def _echoes(self, id_: PassageId, claim: Claim) -> bool:
        """A reply's "the rate is now 0.19" counts if the user has just given that figure."""
        history = self._library.history
        asked = history.messages[history.turn_at(history.position[id_.message_id]).start]
        return any(claim.values & said.values for said in claims_in(asked.content[:1000]))

    def _earlier_claims(self, id_: PassageId) -> Iterator[Claim]:
        """Those that give a figure, nearest first."""
        library = self._library
        index = library.history.position[id_.message_id]
        for message in reversed(library.history.messages[max(index - LOOK_BACK, 0) : index + 1]):
            for other in reversed(library.passages_of(message)):
                if _comes_after(id_, other):
                    yield from (c for c in reversed(claims_in(library.text(other))) if c.values)


def _comes_after(id_: PassageId, other: PassageId) -> bool:
    """A message's text is read after its files."""
    return id_ > other or (id_.message_id == other.message_id and other.file > 0)
