"""Embedding models: the built-in one, and those on the server."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from cachetools import LRUCache

from ctxchat.embedder.files import NONE, chosen, folder_of, repository_for
from ctxchat.embedder.process import EmbedderFailed, EncoderProcess
from ctxchat.models.connection import Model, ServerConnection
from ctxchat.models.job import Job

REMEMBERED = 50_000
RESTART_AFTER = 300
"""In seconds: how long a process that failed is not started again."""


class Embedder(ABC):
    batch_characters: int
    """Small, since a draft waits for the batch that is under way."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.remembered = LRUCache[bytes, bytes](REMEMBERED)
        """Vectors by their text's digest, so that a draft's file is not read again once sent."""

    def may_embed(self, job: Job, *, draft: bool) -> bool:
        return True

    @abstractmethod
    async def embed(self, texts: Sequence[str], job: Job, *, draft: bool) -> list[bytes]:
        """`draft` says that the texts may never be sent."""


class LocalEmbedder(Embedder):
    batch_characters = 600

    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(name)
        self.process = EncoderProcess(folder)
        self._failure = ""
        self._failed_at = 0.0

    async def embed(self, texts: Sequence[str], job: Job, *, draft: bool) -> list[bytes]:
        if self._failure and time.monotonic() < self._failed_at + RESTART_AFTER:
            raise EmbedderFailed(self._failure)
        try:
            return await asyncio.to_thread(self.process.encode, texts)
        except EmbedderFailed as error:
            self._failure, self._failed_at = error.problem, time.monotonic()
            raise


class ServerEmbedder(Embedder):
    batch_characters = 4000

    def __init__(self, model: Model) -> None:
        super().__init__(model.info.name)
        self.model = model

    def may_embed(self, job: Job, *, draft: bool) -> bool:
        return job.may_show(self.model, draft=True) if draft else job.may_call(self.model)

    async def embed(self, texts: Sequence[str], job: Job, *, draft: bool) -> list[bytes]:
        from ctxchat.context.recall.vectors import packed

        if draft:
            return list(map(packed, await job.embed_draft(self.model, texts)))
        return list(map(packed, await job.call(self.model, "").embed(texts)))


class Embedders:
    """One for each value of the `embed_model` setting, shared by every chat."""

    def __init__(self, connection: ServerConnection, patience: float) -> None:
        self.patience = patience
        """In seconds, how long a send may wait for vectors."""
        self._connection = connection
        self._local: dict[str, LocalEmbedder] = {}
        self._served: dict[str, ServerEmbedder] = {}

    async def find(self, setting: str | None) -> Embedder | None:
        """`None` if it is turned off, not downloaded, or on a server that is not reached yet."""
        setting = chosen(setting)
        if repository := repository_for(setting):
            is_new = repository not in self._local
            if is_new and (folder := await asyncio.to_thread(folder_of, repository)):
                self._local.setdefault(repository, LocalEmbedder(repository, folder))
            return self._local.get(repository)
        if setting == NONE or not self._connection.current:
            return None
        model = await self._connection.model(setting)
        if setting not in self._served or self._served[setting].model is not model:
            self._served[setting] = ServerEmbedder(model)
        return self._served[setting]

    def close(self) -> None:
        for embedder in self._local.values():
            embedder.process.close()
