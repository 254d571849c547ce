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
from ctxchat.context.tool_choice import chosen_tools, described, needs_choice, tasks_of
from ctxchat.core.display import counted
from ctxchat.core.records import Attachment
from ctxchat.embedder.files import DEFAULT, NONE, chosen, repository_for
from ctxchat.embedder.process import EmbedderFailed
from ctxchat.models.embedders import Embedder, Embedders
from ctxchat.models.events import Reporter
from ctxchat.models.job import Job, NotPermitted
from ctxchat.planning.embedding import remembered, vectors_of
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
        self._draft_tasks: dict[str, asyncio.Task[bytes | None]] = {}
        """By text, the drafts that are being embedded."""
        self._overdue = ""
        """The last draft whose vector did not come by its deadline. It is not waited for again."""
        self._failure = ""

    async def with_matches(self, context: ContextInput, job: Job, *, wait: bool) -> ContextInput:
        """With `wait`, every message is indexed first, and the draft's vector is waited for."""
        in_history = await asyncio.to_thread(_searches_history, context)
        if not (in_history or context.draft.passage_files):
            return context
        draft, embedder = context.draft.text, await self._embedder(context)
        deadline = self.deadline() if wait and draft != self._overdue else None
        vector = await self._draft_vector(draft, embedder, job, deadline) if embedder else None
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
        lacks_vector = bool(embedder and not vector and not context.draft.blank)
        is_partial = by_words or context.candidates.unindexed or lacks_vector
        # A keystroke's vector is about to come, so a word on that would only flicker.
        draft_too = lacks_vector and bool(wait or self._failure)
        return context.with_candidates(
            by_words=self._why_by_words(context, embedder, by_words, draft_too=draft_too),
            is_provisional=bool(is_partial and not wait),
        )

    async def embed(self, context: ContextInput, job: Job, deadline: float = math.inf) -> bool:
        """Make the vectors that a search needs, until `deadline`. Returns whether it made any."""
        files = context.draft.passage_files
        names = (file.name for file in files)
        is_searched = files and not asks_for_summary(context.draft.text, names, attached=True)
        bodies = [self._of_files(context)] if is_searched else []
        if await asyncio.to_thread(will_search_history, context):
            bodies.append((self.stored, context.history))
        made = False
        if bodies and (embedder := await self._embedder(context)):
            await self._draft_vector(context.draft.text, embedder, job, deadline)
            with self._going_by_words_on_failure():
                for search, history in bodies:
                    made |= await search.embed(history, embedder, job, deadline)
                self._failure = "" if made else self._failure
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

    async def with_chosen_tools(self, context: ContextInput, job: Job) -> ContextInput:
        """Offering only the relevant tools, if the strategy chooses them and there are many."""
        chooses = context.may_choose_tools and strategies()[context.settings.strategy].chooses_tools
        if context.offered or not (chooses and context.tools):
            return context
        if not await asyncio.to_thread(needs_choice, context):
            return context
        vectors: dict[str, bytes] = {}
        if (embedder := await self._embedder(context)) and embedder.may_embed(job, draft=True):
            texts = [*tasks_of(context), *map(described, context.available_tools)]
            with self._going_by_words_on_failure():
                vectors = await vectors_of(embedder, texts, job, self.deadline(), draft=True)
        return replace(context, offered=await asyncio.to_thread(chosen_tools, context, vectors))

    async def start_cold(self, context: ContextInput, job: Job) -> None:
        """Load all that a search needs, and forget its vectors, so that timings are alike."""
        embedder = await self._embedder(context)
        vector = await self._draft_vector("Warming", embedder, job, math.inf) if embedder else None
        await self.stored.find("Warming", vector, context.history, embedder, wait=True)
        if embedder:
            embedder.remembered.clear()

    def deadline(self) -> float:
        """For work that the user is waiting for, if it starts now."""
        return time.monotonic() + self._embedders.patience

    async def _embedder(self, context: ContextInput) -> Embedder | None:
        with self._going_by_words_on_failure():
            return await self._embedders.find(context.settings.embed_model)
        return None

    async def _draft_vector(
        self, draft: str, embedder: Embedder, job: Job, deadline: float | None
    ) -> bytes | None:
        """Without a `deadline`, as for a keystroke, a slow one is announced when it comes."""
        if not (text := draft.strip()) or not embedder.may_embed(job, draft=True):
            return None
        if vector := remembered(embedder, text):
            return vector
        if deadline is None and self._draft_tasks:
            return None
        if text not in self._draft_tasks:
            self._draft_tasks[text] = asyncio.create_task(self._embed_draft(text, embedder, job))
        task = self._draft_tasks[text]
        patience = DRAFT_PATIENCE if deadline is None else deadline - time.monotonic()
        if (await asyncio.wait([task], timeout=patience))[0]:
            return task.result()
        if deadline is not None:
            self._overdue = draft
        task.add_done_callback(lambda _: None if self._failure else self._reporter.changed())
        return None

    async def _embed_draft(self, text: str, embedder: Embedder, job: Job) -> bytes | None:
        try:
            with self._going_by_words_on_failure():
                vectors = await vectors_of(embedder, [text], job, draft=True)
                self._failure = ""
                return vectors[text]
            return None
        finally:
            del self._draft_tasks[text]

    def _of_files(self, context: ContextInput) -> tuple[Search, History]:
        files, counter = context.draft.passage_files, context.history.counter
        if self._files is None or self._files[0] != files:
            self._files = files, Search(self._reporter, Saved(), of_draft=True)
            self._file_history = None
        if self._file_history is None or self._file_history.counter is not counter:
            self._file_history = draft_history(files, counter)
        return self._files[1], self._file_history

    def _why_by_words(
        self, context: ContextInput, embedder: Embedder | None, left: int, *, draft_too: bool
    ) -> str:
        """`left` passages have no vector, and with `draft_too` the draft has none."""
        setting = chosen(context.settings.embed_model)
        if setting == NONE or context.draft.blank or (embedder and not (left or draft_too)):
            return ""
        if not embedder and repository_for(setting):
            named = context.settings.embed_model
            own = f"matched by words alone until you run `ctxchat setup --embed-model {named}`"
            return own if named else NO_EMBEDDER
        if self._failure:
            return f"matched by words alone. {self._failure}"
        which = f"{counted(left, 'passage')} " if left else ""
        return f"{which}searched by words alone, until indexing ends"

    @contextmanager
    def _going_by_words_on_failure(self) -> Iterator[None]:
        with suppress(NotPermitted):
            try:
                yield
            except (EmbedderFailed, BackendError) as error:
                self._failure = error.problem.rstrip(".")


def _searches_history(context: ContextInput) -> bool:
    return wants_matches(context) or strategies()[context.settings.strategy].needs_matches(context)


def will_search_history(context: ContextInput) -> bool:
    """Whether it does for some draft. A short chat that is sent whole needs no vectors."""
    typed = replace(context, draft=replace(context.draft, text=context.draft.text or "?"))
    return _searches_history(typed)
