"""The experiment: which pieces of a request are each enough to make the model say some words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Literal, Protocol

from ctxchat.cause.pieces import Piece, Pieces
from ctxchat.cause.scoring import Words
from ctxchat.core.request import Request

Verdict = Literal["found", "model", "unclear"]
"""`model` means that it says the words without any of the pieces."""

GROUPS = 6
"""Each try also reads the question, so pieces are first tried in so many groups."""
READINGS = 3.5
"""About how many times over an experiment reads the request."""
MIN_GAP = 1.5
"""In log-probability: the least by which the context must raise the words to be their cause."""
MAX_GAP = 12.0
"""Words that are this much less likely than with all of the context count as ruled out."""
PROMISING, ENOUGH = 0.3, 0.65
"""The share of that gap that a group must close to be opened, and a piece to be named."""


class Subject(Protocol):
    """The model, as the experiment uses it."""

    async def score(self, request: Request, words: Words, floor: float) -> float:
        """The log-probability of the words, or `floor` if it is lower."""

    async def answer(self, request: Request) -> str: ...


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    causes: Sequence[Piece] = ()
    """The strongest first. Empty unless the verdict is `found`."""
    are_joint: bool = False
    """None of them is enough alone."""
    other_answer: str | None = None
    """What the model said without the causes, or if there are none, without any of the pieces."""


class Experiment:
    def __init__(
        self, pieces: Pieces, words: Words, subject: Subject, progress: Callable[[float], None]
    ) -> None:
        """`progress` is told about which share of the work is done."""
        self._pieces, self._words, self._subject = pieces, words, subject
        self._progress = progress
        self._size = _size(pieces.all) or 1
        self._read = 0
        self._floor = -60.0
        self._scores: dict[tuple[Piece, ...], float] = {}

    async def run(self) -> Finding:
        every = self._pieces.all
        # This goes first, while the server may still have the request cached.
        with_all = await self._score(every)
        self._floor = with_all - MAX_GAP
        with_none = await self._score([])
        if (gap := with_all - with_none) < MIN_GAP:
            return await self._without_any()

        async def share(pieces: Sequence[Piece]) -> float:
            return (await self._score(pieces) - with_none) / gap

        groups = [group for group in _groups(every) if await share(group) >= PROMISING]
        shares = {piece: await share([piece]) for group in groups for piece in group}
        causes = sorted((p for p in shares if shares[p] >= ENOUGH), key=lambda p: -shares[p])
        if causes:
            return await self._confirmed(causes, are_joint=False)
        suspects = [piece for group in groups for piece in group]
        if suspects and len(suspects) <= 2 * GROUPS and await share(suspects) >= ENOUGH:
            needed = [
                p for p in suspects if await share([q for q in suspects if q is not p]) < ENOUGH
            ]
            if needed:
                return await self._confirmed(needed, are_joint=len(needed) > 1)
        return await self._without_any()

    async def _score(self, pieces: Sequence[Piece]) -> float:
        if (key := tuple(pieces)) not in self._scores:
            request = self._pieces.request_with(pieces)
            self._scores[key] = await self._subject.score(request, self._words, self._floor)
            self._read += _size(pieces)
            self._progress(min(self._read / (READINGS * self._size), 0.75))
        return self._scores[key]

    async def _without_any(self) -> Finding:
        answer = await self._subject.answer(self._pieces.request_with([]))
        return Finding("model" if self._words.are_in(answer) else "unclear", other_answer=answer)

    async def _confirmed(self, causes: Sequence[Piece], *, are_joint: bool) -> Finding:
        """They are named only if the words go away with them."""
        rest = [piece for piece in self._pieces.all if piece not in causes]
        answer = await self._subject.answer(self._pieces.request_with(rest))
        if not self._words.are_in(answer):
            return Finding("found", causes, are_joint, answer)
        return await self._without_any()


def _groups(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """Neighbours, in groups of about equal size."""
    total = _size(pieces) + 1
    ends = accumulate(len(piece.text) for piece in pieces)
    numbers = {piece: end * GROUPS // total for piece, end in zip(pieces, ends, strict=True)}
    return [list(group) for _, group in groupby(pieces, numbers.__getitem__)]


def _size(pieces: Sequence[Piece]) -> int:
    return sum(len(piece.text) for piece in pieces)
