"""Making the vectors of passages, drafts and statements, and never the same one twice."""

import asyncio
import hashlib
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from ctxchat.context.recall.index import PassageIndex
from ctxchat.context.recall.library import Library
from ctxchat.context.recall.query import ends_of
from ctxchat.context.recall.terms import in_context
from ctxchat.core.records import Message, PassageId
from ctxchat.embedder.files import DEFAULT, DEFAULT_CLOSE_COSINE
from ctxchat.models.embedders import Embedder
from ctxchat.models.events import Activity
from ctxchat.models.job import Job
from ctxchat.planning.saved import Saved

if TYPE_CHECKING:
    from ctxchat.context.recall.vectors import PassageVectors

EMBEDDED_AT_EACH_END = 500
SAVED_TOGETHER = 32


class Embeddings:
    """Some messages' vectors from one model. They are `of_draft` if those may never be sent."""

    def __init__(
        self, embedder: Embedder, vectors: "PassageVectors", saved: Saved, *, of_draft: bool
    ) -> None:
        self.embedder, self.vectors = embedder, vectors
        self._saved, self._of_draft = saved, of_draft
        self._missing: dict[int, list[PassageId]] = {}
        """For each message met so far, its passages that have no vector."""
        self._adding = asyncio.Lock()

    @classmethod
    async def open(cls, embedder: Embedder, saved: Saved, *, of_draft: bool) -> "Embeddings":
        # On the event loop, importing numpy would hold up typing.
        module = await asyncio.to_thread(import_module, "ctxchat.context.recall.vectors")
        close_cosine = DEFAULT_CLOSE_COSINE if embedder.name == DEFAULT else None
        return cls(embedder, module.PassageVectors(close_cosine), saved, of_draft=of_draft)

    async def missing(self, messages: Sequence[Message], index: PassageIndex) -> list[PassageId]:
        """The passages of the indexed messages that have no vector yet, the newest first."""
        if new := [m.id for m in messages if m.id not in self._missing and m.id in index.messages]:
            vectors = self.vectors
            vectors.add(await self._saved.vectors(self.embedder.name, new))
            for id_ in new:
                self._missing[id_] = [p for p in index.passages_of(id_) if p not in vectors]
        return [id_ for message in reversed(messages) for id_ in self._missing.get(message.id, ())]

    async def add(self, library: Library, index: PassageIndex, job: Job, deadline: float) -> bool:
        """Make those that are missing, until `deadline`. Returns whether it made any."""
        async with self._adding:
            reporter, before = job.owner.reporter, len(self.vectors)
            left = await self.missing(library.messages, index)
            try:
                for start in range(0, len(left), SAVED_TOGETHER):
                    if time.monotonic() > deadline or not self._may_embed(job):
                        break
                    if len(left) > SAVED_TOGETHER:
                        reporter.show(Activity("embedding", len(left) - start))
                    await self._add(library, left[start : start + SAVED_TOGETHER], job, deadline)
            finally:
                if reporter.activity and reporter.activity.phase == "embedding":
                    reporter.show(None)
            return len(self.vectors) > before

    def _may_embed(self, job: Job) -> bool:
        return self.embedder.may_embed(job, draft=self._of_draft)

    async def _add(
        self, library: Library, ids: Sequence[PassageId], job: Job, deadline: float
    ) -> None:
        embedder = self.embedder
        texts = {p: in_context(library.source(p)[0], library.siblings(p)[p.number]) for p in ids}
        digests = map(_digest, texts.values())
        embedder.remembered.update(await self._saved.vectors_by_text(embedder.name, digests))
        made = await vectors_of(embedder, texts.values(), job, deadline, draft=self._of_draft)
        found = {id_: (_digest(text), made[text]) for id_, text in texts.items() if text in made}
        self.vectors.add({id_: vector for id_, (_, vector) in found.items()})
        for message_id in {id_.message_id for id_ in found}:
            self._missing[message_id] = [p for p in self._missing[message_id] if p not in found]
        await self._saved.save_vectors(embedder.name, found)


async def vectors_of(
    embedder: Embedder, texts: Iterable[str], job: Job, deadline: float = math.inf, *, draft: bool
) -> dict[str, bytes]:
    """By text. Those that it does not get to before `deadline` are left out."""
    known = {text: remembered(embedder, text) for text in texts}
    vectors = {text: vector for text, vector in known.items() if vector}
    for batch in _batches((text for text in known if not known[text]), embedder.batch_characters):
        if time.monotonic() > deadline:
            break
        shortened = [ends_of(text, EMBEDDED_AT_EACH_END) for text in batch]
        try:
            # Nobody waits for background work, and to break it off may stop a model from loading.
            async with asyncio.timeout(deadline - time.monotonic() if job.asked_for else None):
                made = await embedder.embed(shortened, job, draft=draft)
        except TimeoutError:
            break
        for text, vector in zip(batch, made, strict=True):
            vectors[text] = embedder.remembered[_digest(text)] = vector
    return vectors


def remembered(embedder: Embedder, text: str) -> bytes | None:
    return embedder.remembered.get(_digest(text))


def _batches(texts: Iterable[str], characters: int) -> Iterator[list[str]]:
    batch: list[str] = []
    for text in texts:
        if batch and sum(map(len, batch)) + len(text) > characters:
            yield batch
            batch = []
        batch.append(text)
    if batch:
        yield batch


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=12).digest()
