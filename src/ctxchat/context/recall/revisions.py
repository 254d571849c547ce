"""What the user said later on a passage's subject."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from ctxchat.context.recall.index import PassageIndex
from ctxchat.context.recall.library import Library
from ctxchat.context.recall.subjects import NEARBY_TURNS, SAME, claims_in, figures, overlap
from ctxchat.context.recall.terms import terms_of
from ctxchat.context.recall.weighing import is_lasting, weight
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
TERSE = 60
"""In characters."""
MIN_WEIGHT = 1.0
"""A lighter remark is small talk or a passing request, and no change of mind."""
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

    def nearest(self, id_: PassageId) -> list[PassageId]:
        """For a terse decision, the later terse statements that are most like it, nearest first.

        "Let's use Go instead" says too little to be surely on its subject, so these are guesses.
        """
        if not (self._is_terse(id_) and is_lasting(self._library.text(id_))):
            return []
        terse = (other for other in self._alike(id_) if self._is_terse(other))
        texts = {other: self._library.text(other) for other in terse}
        return [other for other, text in texts.items() if weight(text, None, text) >= MIN_WEIGHT]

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
        """Later statements that are above average in their likeness to it, nearest first."""
        if not (self._vectors and (likeness := self._vectors.likeness_to(id_))):
            return {}
        later = (other for other in likeness.nearest(MAX_JUDGED) if self._may_revise(other, id_))
        ranked = sorted(later, key=likeness.of, reverse=True)
        return {each: likeness.of(each) for each in ranked if likeness.of(each) >= ABOVE_AVERAGE}

    def _is_terse(self, id_: PassageId) -> bool:
        return self._library.is_remark(id_) and len(self._library.text(id_)) <= TERSE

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
