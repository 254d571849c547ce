"""What the user said later on a passage's subject."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from ctxchat.context.recall.index import PassageIndex
from ctxchat.context.recall.library import Library
from ctxchat.context.recall.subjects import (
    NEARBY_TURNS,
    SAME,
    changes_figure,
    claims_in,
    figures,
    overlap,
)
from ctxchat.context.recall.terms import terms_of
from ctxchat.context.recall.weighing import lasting_sentences
from ctxchat.core.records import PassageId

if TYPE_CHECKING:
    from ctxchat.context.recall.vectors import PassageVectors

MAX_REVISIONS = 2
"""Of more, a passage comes with the first and the latest."""
MAX_JUDGED = 20
"""For each word of a passage, the latest passages that have it. And as many by meaning."""
RARE_SHARE = 0.02
"""A word that more of the passages have does not mark a subject."""
BARE_WITHIN = 60
"""In messages: how far "Actually 0.19" may stand from the figure that it replaces."""
BRIEF = 140
"""In bytes: the longest message that a guess is made for, or of."""
MIN_WEIGHT = 1.0
"""A lighter remark without a figure is small talk or a passing request."""
NEW_FIGURE, RIVAL_WITHIN = 1.0, 1.0
"""In standard deviations: what a figure like the old one adds to a guess, and how far behind the
best guess another may be."""
ABOVE_AVERAGE = 1.0
STANDS_OUT = 4.0
"""In standard deviations, the likeness of two passages on one subject."""


class Revisions:
    """Built once for a history."""

    def __init__(
        self, library: Library, index: PassageIndex, vectors: "PassageVectors | None"
    ) -> None:
        self._library, self._index, self._vectors = library, index, vectors
        self._found, self._alike = cache(self._find), cache(self._find_alike)

    def of(self, id_: PassageId, widely: bool) -> list[PassageId]:
        return self._found(id_, widely)

    def guesses(self, id_: PassageId) -> list[PassageId]:
        """For a brief statement, the later ones that are likeliest to change it, the best first.

        "Let's use Go instead" says too little to be surely on its subject.
        """
        text, alike = self._library.text, self._alike(id_) if self._is_brief_fact(id_) else {}
        scores = {
            other: likeness + NEW_FIGURE * changes_figure(figures(text(other)), figures(text(id_)))
            for other, likeness in alike.items()
            if self._is_brief_fact(other)
        }
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        return [other for other in ranked if scores[other] >= scores[ranked[0]] - RIVAL_WITHIN]

    def _find(self, id_: PassageId, widely: bool) -> list[PassageId]:
        """Oldest first. Unless it searches `widely`, it finds only those that give a new figure."""
        found = set(self._by_words(id_)) if widely or figures(self._library.text(id_)) else set()
        if widely:
            found.update(each for each, alike in self._alike(id_).items() if alike >= STANDS_OUT)
        later = sorted(
            (each for each in found if widely or figures(self._library.text(each))),
            key=self._library.order,
        )
        if later:
            later += self.of(later[-1], widely)[-1:]
        del later[1 : 1 - MAX_REVISIONS]
        return later

    def _by_words(self, id_: PassageId) -> Iterator[PassageId]:
        library, text = self._library, self._library.text(id_)
        postings = self._index.postings({term for term, _ in terms_of(text)}, MAX_JUDGED)
        most = max(RARE_SHARE * postings.passages, MAX_JUDGED)
        rare = (term for term, having in postings.frequency.items() if having <= most)
        apart = {other: NEARBY_TURNS + 1 for term in rare for other, _ in postings.found[term]}
        if any(claim.figures for claim in claims_in(text)):
            following = enumerate(library.messages_from(id_, BARE_WITHIN))
            apart |= {PassageId(message.id, 0, 0): (count + 1) // 2 for count, message in following}
        for other, turns in apart.items():
            if self._may_revise(other, id_) and overlap(library.text(other), text, turns) >= SAME:
                yield other

    def _find_alike(self, id_: PassageId) -> dict[PassageId, float]:
        """The later statements that are above average in their likeness to it, with that."""
        if not (self._vectors and (likeness := self._vectors.likeness_to(id_))):
            return {}
        near = {other: likeness.of(other) for other in likeness.nearest(MAX_JUDGED)}
        return {
            other: value
            for other, value in near.items()
            if value >= ABOVE_AVERAGE and self._may_revise(other, id_)
        }

    def _is_brief_fact(self, id_: PassageId) -> bool:
        text = self._library.text(id_)
        if not self._library.is_remark(id_) or len(text.encode(errors="replace")) > BRIEF:
            return False
        has_figure = any(claim.figures for claim in claims_in(text))
        return has_figure or bool(lasting_sentences(text, MIN_WEIGHT))

    def _may_revise(self, other: PassageId, id_: PassageId) -> bool:
        """Whether `other` is a later statement of the user's. A file is read before its message."""
        library = self._library
        is_in_its_message = other.message_id == id_.message_id and id_.file > 0
        return (
            library.exists(other)
            and (library.moment(other) > library.moment(id_) or is_in_its_message)
            and library.is_users(other)
            and bool(claims_in(library.text(other)))
        )
