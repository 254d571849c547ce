"""Matching messages by meaning, with an embedding model on the server."""

import asyncio
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from cachetools import LRUCache

from ctxchat.core.records import Message
from ctxchat.models.connection import Model
from ctxchat.models.events import Activity
from ctxchat.models.job import Job
from ctxchat.planning.saved import Saved

if TYPE_CHECKING:
    from ctxchat.planning.vectors import Vectors

NEAREST = 300
BATCH = 16
"""Small, because a send waits for the batch that the server is working on."""
EMBEDDED_CHARACTERS = 1000


class Embeddings:
    """Some messages' vectors from one model."""

    def __init__(self, embedder: Model, saved: Saved) -> None:
        self.embedder = embedder
        self._saved = saved
        self._vectors: Vectors | None = None
        self._drafts = LRUCache[str, list[float]](32)

    async def add(self, messages: Sequence[Message], strategy: str, job: Job) -> None:
        """Give each message that lacks one a vector, newest first, while the job may."""
        vectors = await self._loaded()
        left = [m for m in messages if m.id not in vectors.packed and m.state != "streaming"]
        while left and job.may_call(self.embedder):
            job.owner.reporter.show(Activity("embedding", len(left)))
            left, batch = left[:-BATCH], left[: -BATCH - 1 : -1]
            # The server skips an empty text, as a message with only an attachment has.
            texts = [message.content[:EMBEDDED_CHARACTERS].strip() or "-" for message in batch]
            found = await job.call(self.embedder, strategy).embed(texts)
            added = vectors.add(dict(zip((m.id for m in batch), found, strict=True)))
            await self._saved.save_vectors(self.embedder.info.name, added)

    async def nearest(self, draft: str, job: Job) -> dict[int, float]:
        """How far each of the messages closest in meaning stands out, by id."""
        vectors, text = await self._loaded(), draft.strip()
        if not vectors.packed:
            return {}
        if len(text) > EMBEDDED_CHARACTERS:
            text = f"{text[: EMBEDDED_CHARACTERS // 2]} {text[-EMBEDDED_CHARACTERS // 2 :]}"
        if text not in self._drafts:
            self._drafts[text] = await job.embed_draft(self.embedder, text)
        return await asyncio.to_thread(vectors.nearest, self._drafts[text], NEAREST)

    async def _loaded(self) -> "Vectors":
        if self._vectors is None:
            # On the event loop, importing numpy would hold up typing.
            module = await asyncio.to_thread(import_module, "ctxchat.planning.vectors")
            saved = await self._saved.vectors(self.embedder.info.name)
            self._vectors = self._vectors or module.Vectors(saved)
        return self._vectors
