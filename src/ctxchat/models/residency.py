"""Which of the models in a server's memory we used last, and which another client did.

The server does not say who called, or with which flags. But each call moves the time at which the
model will be unloaded, so we note that time after our own calls, and any other is another client's.
"""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ctxchat.backends.base import Backend, ListedModel, entry_for, same_model
from ctxchat.backends.errors import BackendError
from ctxchat.core.errors import StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.model import ModelInfo
from ctxchat.provision.models.memory import machine_memory, memory_needed
from ctxchat.store.store import Store

SAME_EXPIRY_S = 0.25
SETTLING_S = (0.02, 0.1, 0.3)
"""The server sets the new time just after a call ends, so a first look may be too early."""
CLOSING_S = 1.0
MAX_LOADED = 3
"""By default Ollama unloads a model to load one more than this."""


class Residency:
    def __init__(self, store: Store, on_expiry: Callable[[str, float], None]) -> None:
        """`on_expiry` is told until when a model stays in memory as we left it."""
        self._store, self._on_expiry = store, on_expiry
        self._left: dict[str, ListedModel] = {}
        """Each model as our last call left it."""
        self._seen: Sequence[ListedModel] = ()
        """The models in memory at our last look, whoever had used them."""
        self._calls: Counter[str] = Counter()
        self._noting: dict[str, asyncio.Task[None]] = {}

    @contextmanager
    def calling(self, server: Backend, model: ModelInfo, window: int) -> Iterator[None]:
        """Goes around each call that runs a model. `window` is 0 if the server chooses it."""
        name = model.name
        self._calls[name] += 1
        try:
            yield
        finally:
            self._calls[name] -= 1
            if server.loads_on_demand and not model.remote:
                if earlier := self._noting.get(name):
                    earlier.cancel()
                self._noting[name] = asyncio.create_task(self._note(server, name, window))

    async def would_disturb(self, server: Backend, model: ModelInfo, window: int) -> bool:
        """Whether a call now could reload the model under another client, or push theirs out."""
        if not server.loads_on_demand or model.remote:
            return False
        await self._settle()
        loaded = await self._look(server)
        if entry := entry_for(model.name, loaded):
            ours = self._is_ours(entry) or await self._inherits(model.name, entry, window)
            self._on_expiry(model.name, _deadline(entry) if ours else 0)
            return not ours
        self._on_expiry(model.name, 0)
        if all(self._is_ours(other) for other in loaded):
            return False
        return not has_room(server, loaded, model, window)

    async def close(self) -> None:
        await self._settle(CLOSING_S)
        for task in self._noting.values():
            task.cancel()
        await asyncio.gather(*self._noting.values(), return_exceptions=True)

    async def _settle(self, patience: float | None = None) -> None:
        if self._noting:
            await asyncio.wait(self._noting.values(), timeout=patience)

    async def _look(self, server: Backend) -> Sequence[ListedModel]:
        self._seen = await server.loaded()
        return self._seen

    def _is_ours(self, entry: ListedModel) -> bool:
        for name, calls in self._calls.items():
            if same_model(name, entry.name) and (calls or self._is_being_noted(name)):
                return True
        left = entry_for(entry.name, list(self._left.values()))
        return left is not None and _unchanged(entry, left.window, left.expires)

    def _is_being_noted(self, name: str) -> bool:
        return name in self._noting and not self._noting[name].done()

    async def _inherits(self, name: str, entry: ListedModel, window: int) -> bool:
        """Take over a model that is as an earlier process of ours left it."""
        if name in self._left:
            return False
        expires = await self._store.json_memo(f"expires:{name}", 0.0, float)
        if inherited := _unchanged(entry, window, expires):
            self._left[name] = entry
        return inherited

    async def _note(self, server: Backend, name: str, window: int) -> None:
        before = entry_for(name, self._seen)
        with tolerated("noting a model's expiry", BackendError, StoreError):
            entry = entry_for(name, await self._look(server))
            for seconds in SETTLING_S:
                if not (entry and before and entry.expires and entry.expires == before.expires):
                    break
                await asyncio.sleep(seconds)
                entry = entry_for(name, await self._look(server))
            if entry is None or not _unchanged(entry, window, entry.expires):
                self._on_expiry(name, 0)
                return
            self._left[name] = entry
            self._on_expiry(name, _deadline(entry))
            await self._store.set_memo(f"expires:{name}", str(entry.expires))


def has_room(server: Backend, loaded: Sequence[ListedModel], model: ModelInfo, window: int) -> bool:
    """Whether the server is sure to load `model` without unloading any of those in memory."""
    # Neither a GPU's free memory nor another machine's is known.
    unknown = not server.host.local or any(other.size_on_gpu for other in loaded)
    return (
        not unknown
        and len(loaded) < MAX_LOADED
        and memory_needed(model, window) <= machine_memory().free
    )


def _deadline(entry: ListedModel) -> float:
    # A time in the past is that of a model in use, or of a server whose clock is not ours.
    return entry.expires if entry.expires > time.time() else math.inf


def _unchanged(entry: ListedModel, window: int, expires: float) -> bool:
    same_window = not window or entry.window in (0, window)
    return same_window and abs(entry.expires - expires) < SAME_EXPIRY_S
