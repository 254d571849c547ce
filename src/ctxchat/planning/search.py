"""Searching one body of text for a draft: a chat with its project, or the draft's own files."""

import asyncio
from typing import NamedTuple

from ctxchat.context.history import History
from ctxchat.context.recall.library import Library
from ctxchat.context.recall.query import query_of
from ctxchat.context.recall.ranking import rank
from ctxchat.context.recall.revisions import Revisions
from ctxchat.core.records import Match
from ctxchat.models.embedders import Embedder
from ctxchat.models.events import Reporter
from ctxchat.models.job import Job
from ctxchat.planning.embedding import Embeddings
from ctxchat.planning.indexer import BRIEF_CHARACTERS, Indexer, characters
from ctxchat.planning.saved import Saved


class SearchResult(NamedTuple):
    matches: tuple[Match, ...]
    revisions: Revisions
    unindexed: int
    """How many messages were not searched."""
    without_vectors: int
    """How many passages were searched by their words alone, though there is an embedder."""


class Search:
    """One body of text, by its words and its vectors. It is `of_draft` if it may never be sent."""

    def __init__(self, reporter: Reporter, saved: Saved, *, of_draft: bool = False) -> None:
        self.indexer = Indexer(reporter, saved)
        self._saved, self._of_draft = saved, of_draft
        self._embeddings: Embeddings | None = None
        self._last: tuple[object, tuple[Match, ...]] = None, ()
        """The last question with its answer, since each strategy is priced for the same draft."""
        self._complete: tuple[History, Embedder | None] | None = None
        self._revisions: tuple[object, Revisions] | None = None

    async def embed(self, history: History, embedder: Embedder, job: Job, deadline: float) -> bool:
        """Make the vectors that are missing, until `deadline`. Returns whether it made any."""
        library = Library(history)
        await self.indexer.catch_up(library.messages)
        embeddings = await self._embeddings_of(embedder)
        return await embeddings.add(library, self.indexer.index, job, deadline)

    async def find(
        self,
        draft: str,
        vector: bytes | None,
        history: History,
        embedder: Embedder | None,
        *,
        wait: bool,
    ) -> SearchResult:
        """Unless told to `wait` for a long backlog, this searches what is indexed so far."""
        library, index = Library(history), self.indexer.index
        # With nothing new since the last search, no message needs a look.
        is_complete = self._complete == (history, embedder)
        messages = () if is_complete else library.messages
        backlog = await self.indexer.backlog(messages)
        if backlog and (wait or characters(backlog) < BRIEF_CHARACTERS):
            await self.indexer.catch_up(backlog)
            backlog = []
        embeddings = await self._embeddings_of(embedder) if embedder else None
        missing = await embeddings.missing(messages, index) if embeddings else []
        self._complete = None if backlog or missing else (history, embedder)
        vectors = embeddings.vectors if embeddings else None
        state = len(index.messages), vectors, len(vectors or ())

        def search() -> tuple[Match, ...]:
            query = query_of(draft, history)
            likeness = vectors.likeness(vector) if vectors and query else None
            return rank(library, query, index.postings(term.term for term in query), likeness)

        asked, (last_asked, matches) = (draft, vector, history, state), self._last
        if asked != last_asked:
            matches = await asyncio.to_thread(search)
            self._last = asked, matches
        if self._revisions is None or self._revisions[0] != (history, state):
            self._revisions = (history, state), Revisions(library, index, vectors)
        return SearchResult(matches, self._revisions[1], len(backlog), len(missing))

    async def _embeddings_of(self, embedder: Embedder) -> Embeddings:
        if self._embeddings is None or self._embeddings.embedder is not embedder:
            opened = await Embeddings.open(embedder, self._saved, of_draft=self._of_draft)
            # Another task may have opened them meanwhile.
            if self._embeddings is None or self._embeddings.embedder is not embedder:
                self._embeddings = opened
        return self._embeddings
