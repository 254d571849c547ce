"""Finds the stored messages that resemble a draft, by its words and by its meaning."""

import asyncio
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from ctxchat.backends.ollama.client import Ollama
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Match
from ctxchat.store.store import Store

if TYPE_CHECKING:
    from ctxchat.chat.recall_vectors import Vectors

MATCHES = 300
BATCH = 16
"""Small, because a send waits for the batch that the server is working on."""
EMBEDDED_CHARACTERS = 1000
DRAFTS_KEPT = 32
MEANING = 1.5
"""What one standard deviation of likeness adds to a BM25 score."""


class Recaller:
    def __init__(self, store: Store) -> None:
        self._search = store.search
        self._vectors: Vectors | None = None
        self._drafts: dict[tuple[str, str], list[float]] = {}

    async def matches(
        self, chat_id: str, draft: str, server: Ollama | None, embed_model: str | None
    ) -> list[Match]:
        """Best first. By words alone while embeddings cannot be had."""
        by_words = await self._search.matches(chat_id, draft, MATCHES)
        if not (server and embed_model and draft.strip()):
            return by_words
        try:
            return blend(by_words, await self._nearest(chat_id, draft, server, embed_model))
        except CtxchatError:
            return by_words

    async def embed_some(self, chat_id: str, server: Ollama, embed_model: str) -> int:
        """Embed and store one batch. Returns how many messages still lack a vector."""
        stored = self._search.embeddings
        texts = await stored.lacking(chat_id, embed_model, BATCH, EMBEDDED_CHARACTERS)
        if not texts:
            return 0
        # The server skips an empty text, as a message with only an attachment has.
        vectors = await server.embed(embed_model, [t.strip() or "-" for t in texts.values()])
        await _load_numpy()
        from ctxchat.chat.recall_vectors import packed

        await stored.save(embed_model, dict(zip(texts, map(packed, vectors), strict=True)))
        return await stored.remaining(chat_id, embed_model)

    async def _nearest(
        self, chat_id: str, draft: str, server: Ollama, model: str
    ) -> dict[int, float]:
        vectors = await self._current(chat_id, model)
        if not vectors.ids:
            return {}
        vector = await self._embedded(draft, server, model)
        if len(vector) != vectors.width:
            # The name now stands for another model, so the chat is embedded again.
            self._vectors, self._drafts = None, {}
            await self._search.embeddings.forget(model)
            return {}
        return await asyncio.to_thread(vectors.nearest, vector, MATCHES)

    async def _current(self, chat_id: str, model: str) -> "Vectors":
        await _load_numpy()
        from ctxchat.chat.recall_vectors import Vectors

        vectors = self._vectors
        if vectors is None or (vectors.chat_id, vectors.model) != (chat_id, model):
            vectors = Vectors(chat_id, model)
        if rows := await self._search.embeddings.since(chat_id, model, vectors.serial):
            vectors = await asyncio.to_thread(vectors.extended, rows)
        self._vectors = vectors
        return vectors

    async def _embedded(self, draft: str, server: Ollama, model: str) -> list[float]:
        text = draft.strip()
        if len(text) > EMBEDDED_CHARACTERS:
            text = f"{text[: EMBEDDED_CHARACTERS // 2]} {text[-EMBEDDED_CHARACTERS // 2 :]}"
        vector = self._drafts.pop((model, text), None) or (await server.embed(model, [text]))[0]
        self._drafts[model, text] = vector
        if len(self._drafts) > DRAFTS_KEPT:
            del self._drafts[next(iter(self._drafts))]
        return vector


def blend(by_words: Sequence[Match], by_meaning: Mapping[int, float]) -> list[Match]:
    found = {match.message_id: match for match in by_words}
    for message_id, likeness in by_meaning.items():
        known = found.get(message_id, Match(message_id, 0.0))
        found[message_id] = Match(message_id, known.score + MEANING * likeness, known.words)
    return sorted(found.values(), key=lambda match: -match.score)


async def _load_numpy() -> None:
    # On the event loop this import would hold up typing.
    await asyncio.to_thread(import_module, "ctxchat.chat.recall_vectors")
