"""The connection to the server, and what is known of each model behind it."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from ctxchat.backends.host import Host
from ctxchat.backends.ollama.client import Ollama, same_model
from ctxchat.chat.prompt_cache import Forecast, PromptCache
from ctxchat.chat.speeds import Speeds
from ctxchat.context.request import Request
from ctxchat.core.errors import CtxchatError
from ctxchat.core.paths import Paths
from ctxchat.core.records import ModelInfo
from ctxchat.provision.models import choose_model, model_name
from ctxchat.provision.server.connect import Connection, connect
from ctxchat.store.store import Store
from ctxchat.tokens.counter import ModelTokenCounter, estimating_counter

T = TypeVar("T")


class NoModel(CtxchatError):
    """No model was named, and none suggests itself."""


@dataclass
class Model:
    """A model as this process knows it. The counter and the speeds learn from each call."""

    info: ModelInfo
    counter: ModelTokenCounter
    speeds: Speeds = field(default_factory=Speeds)
    measured: bool = False
    """The counter is the best to be had, not a stand-in."""
    too_big: str | None = None
    """A warning, while the model would not fit in memory. It is then loaded only on request."""

    @classmethod
    def unknown(cls, name: str | None, why: str) -> "Model":
        info = ModelInfo(name or "")
        return cls(info, estimating_counter(info, why))


class ServerConnection:
    """Opened when it is first needed, and again after a `reset`."""

    def __init__(self, paths: Paths, host: str | None, store: Store, cache: Path | None) -> None:
        self.current: Connection | None = None
        self.prompt_cache = PromptCache()
        self._named_host = host
        self._paths = paths
        self._store = store
        self._cache_folder = cache
        self._shared: dict[Hashable, asyncio.Task[Any]] = {}

    @property
    def host(self) -> Host:
        return self.current.server.host if self.current else Host.parse(self._named_host)

    def leaves_machine(self, model: Model) -> bool:
        return model.info.remote or not self.host.local

    async def server(self) -> Ollama:
        return (await self._once("connection", self._connect)).server

    async def reset(self) -> None:
        """Forget the server and its models, so that the next call finds them afresh."""
        connection, self.current, self.prompt_cache = self.current, None, PromptCache()
        # Someone may be waiting for these, and they end by themselves once the server is gone.
        self._shared = {key: task for key, task in self._shared.items() if not task.done()}
        if connection:
            await connection.close()

    async def close(self) -> None:
        for task in self._shared.values():
            task.cancel()
        await asyncio.gather(*self._shared.values(), return_exceptions=True)
        await self.reset()

    async def chat_model(self, spec: str | None, think: bool) -> Model:
        """The model named, or else the one last used."""
        name = spec or await choose_model(await self.server(), await self._store.memo("model"))
        if not name:
            raise NoModel(
                "No model is chosen.", "Run `ctxchat setup` to get one, or name one with --model."
            )
        model = await self.model(name, think)
        if not model.info.chats:
            raise NoModel(f"{model.info.name} cannot chat.", "Name a chat model with --model.")
        return model

    async def model(self, spec: str, think: bool = False) -> Model:
        """A model's description, at first with an estimating counter. This loads nothing."""
        server, name = await self.server(), model_name(spec)

        async def describe() -> Model:
            info = await server.describe(name)
            speeds = Speeds.from_json(await self._store.memo(self._speeds_key(name)))
            return Model(info, estimating_counter(info, "the vocabulary is still loading"), speeds)

        # Thinking changes the template, so each setting has a counter of its own.
        return await self._once(("model", name, think), describe)

    async def load_counter(self, model: Model, request: Request) -> None:
        """Give the model its real counter. The first time ever, that loads it into memory."""

        async def load() -> None:
            from ctxchat.tokens.load import load_counter

            server = await self.server()
            model.counter = await load_counter(server, model.info, request, self._cache_folder)
            model.measured = True

        await self._once(("counter", id(model)), load)

    async def is_loaded(self, request: Request) -> bool:
        """Whether the server has the request's model in memory, with the request's window."""
        return any(
            same_model(entry.get("name", ""), request.model)
            and entry.get("context_length", request.window) == request.window
            for entry in await (await self.server()).loaded()
        )

    def forecast(self, model: Model, request: Request, prompt: str, tokens: int) -> Forecast:
        shared = self.prompt_cache.shared(request, model.info, prompt)
        unread = min(model.counter.text(prompt[shared:]), tokens) if shared else tokens
        loads = not self.prompt_cache.serves(request) and not model.info.remote
        seconds = model.speeds.waiting_time(unread)
        if seconds is not None and loads:
            seconds += model.speeds.load_s or 0
        return Forecast(tokens - unread, unread, seconds, loads)

    async def remember(self, model: Model) -> None:
        """Store it as the model last used, with its speeds."""
        await self._store.set_memo("model", model.info.name)
        await self._store.set_memo(self._speeds_key(model.info.name), model.speeds.to_json())

    def _speeds_key(self, name: str) -> str:
        return f"speeds:{name}" if self.host.local else f"remote speeds:{name}"

    async def _connect(self) -> Connection:
        self.current = await connect(self._paths, self._named_host)
        return self.current

    async def _once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Share one run among all who ask, let it outlive them, and run it again if it failed."""
        task = self._shared.get(key)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._shared[key] = asyncio.create_task(work())
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        result: T = await asyncio.shield(task)
        return result
