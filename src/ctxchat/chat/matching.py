"""Finds the passages that bear on a draft, by its words and by its meaning."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from ctxchat.backends.errors import BackendError
from ctxchat.chat.connection import Model, ServerConnection
from ctxchat.chat.conversation import Conversation
from ctxchat.chat.events import Activity
from ctxchat.chat.scheduler import Job, NotPermitted
from ctxchat.context.history import History
from ctxchat.context.input import ContextInput
from ctxchat.context.recall.query import query_of
from ctxchat.context.recall.ranking import rank
from ctxchat.context.recall.terms import CORRECTION
from ctxchat.core.log import tolerated
from ctxchat.core.records import Match, PassageId

if TYPE_CHECKING:
    from ctxchat.chat.vectors import Vectors

MATCHES = 300
BATCH = 16
"""Small, because a send waits for the batch that the server is working on."""
EMBEDDED_CHARACTERS = 1000
DRAFTS_KEPT = 32


class Matcher:
    def __init__(self, conversation: Conversation, connection: ServerConnection) -> None:
        self._conversation = conversation
        self._connection = connection
        self._search = conversation.store.search
        self._last: tuple[History, str, tuple[Match, ...], tuple[PassageId, ...]] | None = None
        """The last draft's matches by words, since each strategy is priced for the same draft."""
        self._vectors: Vectors | None = None
        self._drafts: dict[tuple[str, str], list[float]] = {}

    async def with_matches(
        self, context: ContextInput, embed_model: str | None, job: Job | None, *, wait: bool
    ) -> ContextInput:
        """Passages match by their words alone while the draft cannot or may not be embedded.

        Unless told to `wait` for a long backlog, this searches what is indexed so far.
        """
        draft, history = context.draft.text, context.history
        query = await asyncio.to_thread(query_of, draft, history)
        likeness: dict[int, float] = {}
        if query and job and embed_model and self._connection.current:
            with suppress(NotPermitted), tolerated("embedding the draft", BackendError):
                likeness = await self._nearest(
                    draft, await self._connection.model(embed_model), job
                )
        if not likeness and (last := self._last) and last[:2] == (history, draft):
            return replace(context, matches=last[2], corrections=last[3])
        passages, chat_id = self._conversation.store.passages, self._conversation.chat.id
        backlog = await passages.backlog(chat_id)
        if backlog.messages and (wait or backlog.brief):
            await self.index()
            backlog = await passages.backlog(chat_id)
        postings = await passages.postings(chat_id, [CORRECTION, *(term.term for term in query)])
        matches = await asyncio.to_thread(rank, draft, history, query, postings, likeness)
        corrections = tuple(sorted(id_ for id_, _ in postings.found[CORRECTION]))
        if not (likeness or backlog.messages):
            self._last = history, draft, matches, corrections
        return replace(
            context, matches=matches, corrections=corrections, unindexed=backlog.messages
        )

    async def index(self) -> None:
        """Index the messages that are new. If that takes time, show the progress and the end."""
        passages, reporter = self._conversation.store.passages, self._conversation.reporter
        chat_id, started = self._conversation.chat.id, time.monotonic()

        def show(activity: Activity | None) -> None:
            if reporter.activity is None or reporter.activity.phase == "indexing":
                reporter.show(activity)

        if (await passages.backlog(chat_id)).brief:
            await passages.catch_up(chat_id)
            return
        try:
            await passages.catch_up(
                chat_id, lambda left: show(Activity("indexing", left, started=started))
            )
        finally:
            show(None)
        reporter.changed()

    async def embed_history(self, embed_model: str, strategy: str, job: Job) -> None:
        """Give every message that lacks one a vector, if the job may call that model."""
        embedder, chat_id = await self._connection.model(embed_model), self._conversation.chat.id
        stored, name = self._search.embeddings, embedder.info.name
        while job.may_call(embedder) and (left := await stored.remaining(chat_id, name)):
            self._conversation.reporter.show(Activity("embedding", left))
            texts = await stored.lacking(chat_id, name, BATCH, EMBEDDED_CHARACTERS)
            # The server skips an empty text, as a message with only an attachment has.
            batch = [text.strip() or "-" for text in texts.values()]
            vectors = await job.call(embedder, strategy).embed(batch)
            await _load_numpy()
            from ctxchat.chat.vectors import packed

            await stored.save(name, dict(zip(texts, map(packed, vectors), strict=True)))

    async def _nearest(self, draft: str, embedder: Model, job: Job) -> dict[int, float]:
        vectors = await self._stored_vectors(embedder.info.name)
        if not vectors.ids:
            return {}
        vector = await self._draft_vector(draft, embedder, job)
        if len(vector) != vectors.width:
            # The name now stands for another model, so the chat is embedded again.
            self._vectors, self._drafts = None, {}
            await self._search.embeddings.forget(embedder.info.name)
            return {}
        return await asyncio.to_thread(vectors.nearest, vector, MATCHES)

    async def _stored_vectors(self, model: str) -> "Vectors":
        await _load_numpy()
        from ctxchat.chat.vectors import Vectors

        vectors, chat_id = self._vectors, self._conversation.chat.id
        if vectors is None or (vectors.chat_id, vectors.model) != (chat_id, model):
            vectors = Vectors(chat_id, model)
        if rows := await self._search.embeddings.since(chat_id, model, vectors.serial):
            vectors = await asyncio.to_thread(vectors.extended, rows)
        self._vectors = vectors
        return vectors

    async def _draft_vector(self, draft: str, embedder: Model, job: Job) -> list[float]:
        text = draft.strip()
        if len(text) > EMBEDDED_CHARACTERS:
            text = f"{text[: EMBEDDED_CHARACTERS // 2]} {text[-EMBEDDED_CHARACTERS // 2 :]}"
        key = embedder.info.name, text
        vector = self._drafts.pop(key, []) or await job.embed_draft(embedder, text)
        self._drafts[key] = vector
        if len(self._drafts) > DRAFTS_KEPT:
            del self._drafts[next(iter(self._drafts))]
        return vector


async def _load_numpy() -> None:
    # On the event loop this import would hold up typing.
    await asyncio.to_thread(import_module, "ctxchat.chat.vectors")
