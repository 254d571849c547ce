"""The connection to Ollama, and what is known of each model behind it."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from ctxchat.backends.ollama.client import Ollama
from ctxchat.chat.prompt_cache import Forecast, PromptCache
from ctxchat.chat.speeds import Speeds
from ctxchat.context.request import Request
from ctxchat.core.errors import CtxchatError
from ctxchat.core.paths import Paths
from ctxchat.core.records import ModelInfo
from ctxchat.provision.models import choose_model
from ctxchat.provision.models.names import model_name
from ctxchat.provision.server.connect import Connection, connect
from ctxchat.store.store import Store
from ctxchat.tokens.counter import ModelTokenCounter, estimating_counter

T = TypeVar("T")


class NoModel(CtxchatError):
    """No model was named, and none suggests itself."""


@dataclass
class Model:
    """A model as this process knows it. The meter and the speeds learn from each call."""

    info: ModelInfo
    counter: ModelTokenCounter
    speeds: Speeds = field(default_factory=Speeds)
    measured: bool = False
    """The meter is the best to be had, not a stand-in."""

    @classmethod
    def unknown(cls, name: str | None, why: str) -> "Model":
        info = ModelInfo(name or "")
        return cls(info, estimating_counter(info, why))


class ServerConnection:
    def __init__(self, paths: Paths, host: str | None, store: Store, cache: Path | None) -> None:
        self.host = host
        self.connection: Connection | None = None
        self.slot = PromptCache()
        self._paths = paths
        self._store = store
        self._cache = cache
        self._work: dict[Hashable, asyncio.Task[Any]] = {}

    async def server(self) -> Ollama:
        return (await self._once("connection", self._connect)).server

    async def reset(self) -> None:
        """Forget the server and its models, so that the next call finds them afresh."""
        connection, self.connection, self.slot = self.connection, None, PromptCache()
        # Someone may be waiting for these, and they end by themselves once the server is gone.
        self._work = {key: task for key, task in self._work.items() if not task.done()}
        if connection:
            await connection.close()

    async def close(self) -> None:
        for task in self._work.values():
            task.cancel()
        await asyncio.gather(*self._work.values(), return_exceptions=True)
        await self.reset()

    async def model(self, spec: str | None, think: bool) -> Model:
        """The model's description, at first with an estimating meter. This loads nothing."""
        server = await self.server()
        last_used = None if spec else await self._store.memo("model")
        name = model_name(spec) if spec else await choose_model(server, last_used)
        if not name:
            raise NoModel(
                "No model is chosen.", "Run `ctxchat setup` to get one, or name one with --model."
            )

        async def describe() -> Model:
            info = await server.describe(name)
            if info.capabilities and "completion" not in info.capabilities:
                raise NoModel(f"{name} cannot chat.", "Name a chat model with --model.")
            speeds = Speeds.from_json(await self._store.memo(self._speeds_key(name)))
            return Model(info, estimating_counter(info, "the vocabulary is still loading"), speeds)

        return await self._once(("model", name, think), describe)

    async def measure(self, model: Model, request: Request) -> None:
        """Give the model its real meter. The first time ever, that loads it into memory."""

        async def load() -> None:
            from ctxchat.tokens.load import load_counter

            model.counter = await load_counter(
                await self.server(), model.info, request, self._cache
            )
            model.measured = True

        if not model.measured:
            await self._once(("meter", id(model)), load)

    def forecast(self, model: Model, request: Request, prompt: str, tokens: int) -> Forecast:
        shared = self.slot.shared(request, model.info, prompt)
        unread = min(model.counter.text(prompt[shared:]), tokens) if shared else tokens
        loads = not self.slot.serves(request) and not model.info.remote
        seconds = model.speeds.waiting_time(unread)
        if seconds is not None and loads:
            seconds += model.speeds.load_s or 0
        return Forecast(tokens - unread, unread, seconds, loads)

    async def remember(self, model: Model) -> None:
        await self._store.set_memo("model", model.info.name)
        await self._store.set_memo(self._speeds_key(model.info.name), model.speeds.to_json())

    def _speeds_key(self, name: str) -> str:
        local = self.connection is None or self.connection.server.host.local
        return f"speeds:{name}" if local else f"remote speeds:{name}"

    async def _connect(self) -> Connection:
        self.connection = await connect(self._paths, self.host)
        return self.connection

    async def _once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Share one run among all who ask, let it outlive them, and run it again if it failed."""
        task = self._work.get(key)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._work[key] = asyncio.create_task(work())
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        result: T = await asyncio.shield(task)
        return result
