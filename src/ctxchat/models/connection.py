"""The connection to the server, and what is known of each model behind it."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Hashable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from ctxchat.backends.base import Backend, entry_for
from ctxchat.backends.host import Host
from ctxchat.backends.kinds import wire_format
from ctxchat.config.file import Config
from ctxchat.core.errors import CtxchatError
from ctxchat.core.model import ModelInfo
from ctxchat.core.paths import Paths
from ctxchat.core.request import Request
from ctxchat.core.settings import Settings
from ctxchat.models.prompt_cache import Forecast, PromptCache, unread
from ctxchat.models.residency import Residency
from ctxchat.models.speeds import Speeds
from ctxchat.provision.models.choice import choose_model, how_to_choose, name_on
from ctxchat.provision.models.tokenizer import tokenizer_finder
from ctxchat.provision.server.connect import Connection, connect
from ctxchat.store.store import Store
from ctxchat.tokens.counter import ModelTokenCounter, estimating_counter

T = TypeVar("T")


class NoModel(CtxchatError):
    """No model was named, and none suggests itself."""


@dataclass(eq=False)
class Model:
    """A model as this process knows it. The counter and the speeds learn from each call."""

    info: ModelInfo
    counter: ModelTokenCounter
    speeds: Speeds = field(default_factory=Speeds)
    tokenizer: str | None = None
    """The setting that the counter is loaded with."""
    measured: bool = False
    """The counter is the best to be had, not a stand-in."""
    too_big: str | None = None
    """A warning, while the model would not fit in memory. It is then loaded only on request."""


class ServerConnection:
    """Opened when it is first needed, and again after a `reset`."""

    def __init__(self, paths: Paths, config: Config, store: Store, cache: Path | None) -> None:
        self.current: Connection | None = None
        self.prompt_cache = PromptCache()
        self.residency = Residency(store, self._set_expiry)
        self._config = config
        self._paths = paths
        self._store = store
        self._cache_folder = cache
        self._shared: dict[Hashable, asyncio.Task[Any]] = {}

    @property
    def host(self) -> Host:
        if self.current:
            return self.current.server.host
        return Host.parse(self._config.host, os.environ if self._config.host else {})

    def stand_in(self, name: str | None, why: str) -> Model:
        """For planning while the model is not known."""
        wire = self.current.server.wire if self.current else wire_format(self._config.backend)
        info = ModelInfo(name or "", wire)
        return Model(info, estimating_counter(info, why))

    def leaves_machine(self, model: Model) -> bool:
        return model.info.remote or not self.host.local

    async def server(self) -> Backend:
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
        await self.residency.close()
        await self.reset()

    async def chat_model(self, settings: Settings) -> Model:
        """The model named, or else the one last used."""
        server = await self.server()
        name = settings.model or await choose_model(server, await self._store.memo("model"))
        if not name:
            raise NoModel("No model is chosen.", await how_to_choose(server))
        model = await self.model(name, settings.thinking, settings.tokenizer)
        if not model.info.chats:
            raise NoModel(f"{model.info.name} cannot chat.", "Name a chat model with --model.")
        return model

    async def model(
        self, spec: str, think: bool | str = False, tokenizer: str | None = None
    ) -> Model:
        """A model's description, at first with an estimating counter. This loads nothing."""
        server = await self.server()
        name = name_on(server, spec)

        async def describe() -> Model:
            info = await server.describe(name)
            speeds = await self._store.json_memo(self._speeds_key(name), Speeds(), Speeds)
            return Model(
                info,
                estimating_counter(info, "the token counter is still starting"),
                speeds,
                tokenizer=tokenizer,
            )

        # Thinking changes the template, so each setting has a counter of its own.
        return await self._once(("model", name, think, tokenizer), describe)

    async def load_counter(self, model: Model, request: Request) -> None:
        """Give the model its real counter. The first time ever, that loads it into memory."""

        async def load() -> None:
            from ctxchat.tokens.load import load_counter

            server = await self.server()
            find = tokenizer_finder(model.tokenizer, self._paths)
            calling = self.residency.calling(server, model.info, request.window)
            with calling if await self.must_probe(model, request) else nullcontext():
                model.counter = await load_counter(
                    server, model.info, request, self._cache_folder, find
                )
            model.measured = True

        await self._once(("counter", model), load)

    async def must_probe(self, model: Model, request: Request) -> bool:
        """Whether `load_counter` has to run the model, since nothing is cached about it."""
        from ctxchat.tokens.load import is_cached

        server, folder = await self.server(), self._cache_folder
        return not await asyncio.to_thread(
            is_cached, server, model.info, request, folder, bool(model.tokenizer)
        )

    async def is_loaded(self, request: Request) -> bool:
        """Whether the server has the request's model in memory, with the request's window."""
        entry = entry_for(request.model, await (await self.server()).loaded())
        return entry is not None and entry.window in (0, request.window)

    def forecast(self, model: Model, request: Request, prompt: str, tokens: int) -> Forecast:
        shared = self.prompt_cache.shared(request, model.info, prompt)
        to_read = unread(prompt, shared, tokens, model.counter)
        loads = not self.prompt_cache.serves(request) and not model.info.remote
        seconds = model.speeds.waiting_time(to_read)
        if seconds is not None and loads:
            seconds += model.speeds.load_s or 0
        return Forecast(tokens - to_read, to_read, seconds, loads)

    async def remember(self, model: Model) -> None:
        """Store it as the model last used, with its speeds."""
        await self._store.set_memo("model", model.info.name)
        await self._store.set_memo(self._speeds_key(model.info.name), model.speeds.to_json())

    def _set_expiry(self, name: str, expires: float) -> None:
        if self.prompt_cache.model == name:
            self.prompt_cache = replace(self.prompt_cache, expires=expires)

    def _speeds_key(self, name: str) -> str:
        return f"speeds:{name}" if self.host.local else f"remote speeds:{name}"

    async def _connect(self) -> Connection:
        self.current = await connect(self._paths, self._config.host, self._config.backend)
        return self.current

    async def _once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Share one run among all who ask, let it outlive them, and run it again if it failed."""
        task = self._shared.get(key)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._shared[key] = asyncio.create_task(work())
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        result: T = await asyncio.shield(task)
        return result
