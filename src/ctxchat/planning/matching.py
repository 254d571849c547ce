"""Finds the passages that are relevant to a draft: in the history, and in the draft's own files."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from ctxchat.context.history import History
from ctxchat.context.input import ContextInput
from ctxchat.context.recall.index import draft_history
from ctxchat.context.recall.query import query_of
from ctxchat.context.recall.ranking import rank
from ctxchat.context.recall.terms import CORRECTION
from ctxchat.core.records import Attachment, Match
from ctxchat.models.events import Reporter
from ctxchat.planning.indexer import BRIEF_CHARACTERS, Indexer, characters
from ctxchat.planning.saved import Saved


@dataclass
class _Search:
    """An index with its last result, since each strategy is priced for the same draft."""

    indexer: Indexer
    asked: object = None
    found: tuple[Match, ...] = ()

    async def matches(
        self, draft: str, history: History, likeness: Mapping[int, float]
    ) -> tuple[Match, ...]:
        index = self.indexer.index

        def search() -> tuple[Match, ...]:
            query = query_of(draft, history)
            return rank(draft, history, query, index.postings(t.term for t in query), likeness)

        asked = draft, history, likeness, len(index.messages)
        if asked != self.asked:
            self.found, self.asked = await asyncio.to_thread(search), asked
        return self.found


class Matcher:
    def __init__(self, reporter: Reporter, saved: Saved) -> None:
        self.indexer = Indexer(reporter, saved)
        self._reporter = reporter
        self._stored = _Search(self.indexer)
        self._files: tuple[tuple[Attachment, ...], _Search] | None = None
        self._file_history: History | None = None

    async def in_history(
        self, context: ContextInput, likeness: Mapping[int, float], *, wait: bool
    ) -> ContextInput:
        """Unless told to `wait` for a long backlog, this searches what is indexed so far."""
        history = context.history
        backlog = await self.indexer.backlog(history.messages)
        if backlog and (wait or characters(backlog) < BRIEF_CHARACTERS):
            await self.indexer.catch_up(backlog)
            backlog = []
        marked = self.indexer.index.postings([CORRECTION]).found[CORRECTION]
        return context.with_candidates(
            matches=await self._stored.matches(context.draft.text, history, likeness),
            corrections=tuple(sorted(id_ for id_, _ in marked)),
            unindexed=len(backlog),
        )

    async def in_draft_files(self, context: ContextInput) -> ContextInput:
        files, counter = context.draft.passage_files, context.history.counter
        if self._files is None or self._files[0] != files:
            self._files, self._file_history = (
                (files, _Search(Indexer(self._reporter, Saved()))),
                None,
            )
        search, history = self._files[1], self._file_history
        if history is None or history.counter is not counter:
            history = self._file_history = draft_history(files, counter)
        await search.indexer.catch_up(history.messages)
        matches = await search.matches(context.draft.text, history, {})
        return context.with_candidates(draft_files=history, draft_matches=matches)
