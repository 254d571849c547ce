"""An index in memory, for the files of a draft. Stored files are in the database's."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from ctxchat.context.counter import TokenCounter
from ctxchat.context.history import History
from ctxchat.context.recall.splitting import split
from ctxchat.context.recall.terms import indexed_passages
from ctxchat.core.records import Attachment, Message, PassageId, Postings

DRAFT_ID = 0
"""Stands for the draft where a message's id is wanted. Stored ones start at 1."""
STEP = 500
MOST_FOUND = 1500
"""For each term, the first passages that have it. A commoner term says little by itself."""


def as_message(files: Sequence[Attachment]) -> Message:
    return Message(DRAFT_ID, None, "user", "", attachments=tuple(files))


def draft_history(files: Sequence[Attachment], counter: TokenCounter) -> History:
    """The draft's files as a chat of their own, to be ranked and quoted as stored ones are."""
    return History([as_message(files)], counter)


class FileIndex:
    """Built a step at a time, so that its progress can be shown and the program can end."""

    def __init__(self, file: Attachment) -> None:
        self.lengths = array("I")
        self.numbers: dict[str, array[int]] = defaultdict(lambda: array("I"))
        """The passages that have each term."""
        self.share_done = 0.0
        self._file, self._passages = file, indexed_passages(as_message([file]))

    def advance(self) -> None:
        batch = list(islice(self._passages, STEP))
        for id_, terms in batch:
            self.lengths.append(len(terms))
            for term in terms:
                self.numbers[term].append(id_.number)
        total = len(split(self._file.content, self._file.name))
        self.share_done = 1 if len(batch) < STEP else len(self.lengths) / total


def postings(indexes: Sequence[FileIndex], terms: Iterable[str]) -> Postings:
    """For the passages of `as_message`, given the index of each of its files."""
    passages = sum(len(index.lengths) for index in indexes)
    mean_length = sum(sum(index.lengths) for index in indexes) / max(passages, 1)
    frequency, found = {}, {}
    for term in terms:
        frequency[term] = sum(len(index.numbers.get(term, ())) for index in indexes)
        having = (
            (PassageId(DRAFT_ID, file, number), index.lengths[number])
            for file, index in enumerate(indexes, 1)
            for number in index.numbers.get(term, ())
        )
        found[term] = list(islice(having, MOST_FOUND))
    return Postings(passages, mean_length or 1.0, frequency, found)
