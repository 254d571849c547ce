"""Gathers what is relevant to a draft, and keeps the vectors for that up to date."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from ctxchat.backends.errors import BackendError
from ctxchat.context.documents.excerpts import wants_matches
from ctxchat.context.documents.intent import asks_for_summary
from ctxchat.context.history import History
from ctxchat.context.input import ContextInput
from ctxchat.context.recall.index import draft_history
from ctxchat.context.strategies import strategies
from ctxchat.context.summary.backlog import texts_to_embed
from ctxchat.core.display import counted
from ctxchat.core.records import Attachment
from ctxchat.embedder.files import DEFAULT, repository_for
from ctxchat.embedder.process import EmbedderFailed
from ctxchat.models.embedders import Embedder, Embedders
from ctxchat.models.events import Reporter
from ctxchat.models.job import Job, NotPermitted
from ctxchat.planning.embedding import is_remembered, vectors_of
from ctxchat.planning.saved import Saved
from ctxchat.planning.search import Search

NO_EMBEDDER = "matched by words alone until `ctxchat setup` gets the embedding model"
DRAFT_PATIENCE = 0.06
"""In seconds: how long a keystroke's preview waits for the draft's vector."""


class Matcher:
    def __init__(self, embedders: Embedders, reporter: Reporter, saved: Saved) -> None:
        self.stored = Search(reporter, saved)
        self._embedders, self._reporter = embedders, reporter
        self._files: tuple[tuple[Attachment, ...], Search] | None = None
        self._file_history: History | None = None
        self._draft_task: asyncio.Task[bytes | None] | None = None
        self._failure = ""

    async def with_matches(self, context: ContextInput, job: Job, *, wait: bool) -> ContextInput:
        """With `wait`, every message is indexed first, and the draft is sure to have its vector."""
        in_history = await asyncio.to_thread(_searches_history, context)
        if not (in_history or context.draft.passage_files):
            return context
        draft, embedder = context.draft.text, await self._embedder(context)
        vector = await self._draft_vector(draft, embedder, job, wait) if embedder else None
        by_words = 0
        if context.draft.passage_files:
            search, files = self._of_files(context)
            found = await search.find(draft, vector, files, embedder, wait=True)
            context = context.with_candidates(draft_files=files, draft_matches=found.matches)
            by_words += found.without_vectors
        if in_history:
            found = await self.stored.find(draft, vector, context.history, embedder, wait=wait)
            context = context.with_candidates(
                matches=found.matches, revisions=found.revisions, unindexed=found.unindexed
            )
            by_words += found.without_vectors
        is_partial = by_words or context.candidates.unindexed or (embedder and not vector)
        return context.with_candidates(
            by_words=self._why_by_words(context, embedder, by_words),
            is_provisional=bool(is_partial and not wait),
        )

    async def embed(self, context: ContextInput, job: Job, deadline: float = math.inf) -> bool:
        """Make the vectors that a search needs, until `deadline`. Returns whether it made any."""
        files = context.draft.passage_files
        is_searched = files and not asks_for_summary(context.draft.text, (f.name for f in files))
        bodies = [self._of_files(context)] if is_searched else []
        if await asyncio.to_thread(will_search_history, context):
            bodies.append((self.stored, context.history))
        made = False
        if bodies and (embedder := await self._embedder(context)):
            with self._going_by_words_on_failure():
                for search, history in bodies:
                    made |= await search.embed(history, embedder, job, deadline)
        return made

    async def for_fold(self, context: ContextInput, target: int, job: Job) -> ContextInput:
        """With the vectors of the statements that a fold of `target` turns has to weigh."""
        embedder = await self._embedder(context)
        if embedder and embedder.name == DEFAULT:
            texts = await asyncio.to_thread(texts_to_embed, context.history, target)
            with self._going_by_words_on_failure():
                vectors = await vectors_of(embedder, texts, job, self.deadline(), draft=False)
                return context.with_candidates(statement_vectors=vectors)
        return context

    def deadline(self) -> float:
        """For work that the user is waiting for, if it starts now."""
        return time.monotonic() + self._embedders.patience

    async def _embedder(self, context: ContextInput) -> Embedder | None:
        return await self._embedders.find(context.settings.embed_model)

    async def _draft_vector(
        self, draft: str, embedder: Embedder, job: Job, wait: bool
    ) -> bytes | None:
        """A keystroke goes on without one that is slow to come, and is planned again later."""

        async def embed() -> bytes | None:
            with self._going_by_words_on_failure():
                return (await vectors_of(embedder, [text], job, draft=True))[text]
            return None

        if not (text := draft.strip()) or not embedder.may_embed(job, draft=True):
            return None
        if wait or is_remembered(embedder, text):
            return await embed()
        if self._draft_task and not self._draft_task.done():
            return None
        self._draft_task = task = asyncio.create_task(embed())
        if (await asyncio.wait([task], timeout=DRAFT_PATIENCE))[0]:
            return task.result()
        task.add_done_callback(lambda _: None if self._failure else self._reporter.changed())
        return None

    def _of_files(self, context: ContextInput) -> tuple[Search, History]:
        files, counter = context.draft.passage_files, context.history.counter
        if self._files is None or self._files[0] != files:
            self._files = files, Search(self._reporter, Saved(), of_draft=True)
            self._file_history = None
        if self._file_history is None or self._file_history.counter is not counter:
            self._file_history = draft_history(files, counter)
        return self._files[1], self._file_history

    def _why_by_words(self, context: ContextInput, embedder: Embedder | None, left: int) -> str:
        if context.draft.blank:
            return ""
        if not embedder:
            named = context.settings.embed_model
            if named and repository_for(named):
                return f"matched by words alone until you run `ctxchat setup --embed-model {named}`"
            return NO_EMBEDDER if repository_for(named) else ""
        if self._failure:
            return f"matched by words alone. {self._failure}"
        return f"{counted(left, 'passage')} matched by words alone so far" if left else ""

    @contextmanager
    def _going_by_words_on_failure(self) -> Iterator[None]:
        with suppress(NotPermitted):
            try:
                yield
                self._failure = ""
            except (EmbedderFailed, BackendError) as error:
                self._failure = error.problem.rstrip(".")


def _searches_history(context: ContextInput) -> bool:
    return wants_matches(context) or strategies()[context.settings.strategy].needs_matches(context)


def will_search_history(context: ContextInput) -> bool:
    """Whether it does for some draft. A short chat that is sent whole needs no vectors."""
    typed = replace(context, draft=replace(context.draft, text=context.draft.text or "?"))
    return _searches_history(typed)
