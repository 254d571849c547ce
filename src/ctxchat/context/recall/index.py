"""The index of passages: which of them have each term. It serves chats, `fit` and drafts' files."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ctxchat.context.counter import TokenCounter
from ctxchat.context.history import History
from ctxchat.core.records import Attachment, Message, PassageId, Postings

DRAFT_ID = 0
"""Stands for the draft where a message's id is wanted. Stored ones start at 1."""
MAX_POSTINGS = 1500
"""For each term, the newest passages that have it. A commoner term says little by itself."""


def draft_history(files: Sequence[Attachment], counter: TokenCounter) -> History:
    """The draft's files as a chat of their own, to be ranked and quoted as stored ones are."""
    return History([Message(DRAFT_ID, None, "user", "", attachments=tuple(files))], counter)


class PassageIndex:
    """It only grows, so one thread may read it while another adds to it."""

    def __init__(self) -> None:
        self.messages: dict[int, range] = {}
        """The passages' numbers for each message that it holds, by the message's id."""
        self._passages: list[tuple[PassageId, int]] = []
        self._numbers = defaultdict[str, "array[int]"](lambda: array("I"))
        self._length = 0

    def add(self, message_id: int, passages: Iterable[tuple[PassageId, Sequence[str]]]) -> None:
        first = len(self._passages)
        for id_, terms in passages:
            number = len(self._passages)
            self._passages.append((id_, len(terms)))
            self._length += len(terms)
            for term in terms:
                self._numbers[term].append(number)
        self.messages[message_id] = range(first, len(self._passages))

    def passages_of(self, message_id: int) -> list[PassageId]:
        return [self._passages[number][0] for number in self.messages.get(message_id, ())]

    def postings(self, terms: Iterable[str], limit: int = MAX_POSTINGS) -> Postings:
        frequency, found = {}, {}
        for term in terms:
            numbers = self._numbers.get(term, ())
            frequency[term] = len(numbers)
            found[term] = [self._passages[number] for number in numbers[-limit:]]
        count = len(self._passages)
        return Postings(count, self._length / count if self._length else 1.0, frequency, found)
