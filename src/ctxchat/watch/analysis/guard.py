"""Asking the server about a call without disturbing it: the window, and rendered prompts.

Ollama renders a prompt without running the model or taking its slot. But it loads the model to do
so, and loads it again if the flags differ, so it is asked only for a model as it is in memory.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ctxchat.backends.base import Backend, ListedModel, entry_for, plain_name
from ctxchat.backends.default_window import DefaultWindows
from ctxchat.backends.errors import BackendError
from ctxchat.backends.routes import ROUTES, ClientRequest, UnreadableRequest, read_request
from ctxchat.backends.routes.mirror import loading_flags
from ctxchat.backends.trimming import USUAL_WINDOW
from ctxchat.core.model import ModelInfo
from ctxchat.core.request import Request
from ctxchat.models.residency import has_room
from ctxchat.tokens.measure import NotAsked, Rendering, render_on
from ctxchat.watch.analysis.outcome import Window
from ctxchat.watch.exchange import Exchange

LEAVING_S = 2.0
"""A model this close to being unloaded may be gone before a request arrives."""


@dataclass(frozen=True)
class LoadFlags:
    """How a request has its model loaded."""

    model: str
    window: int
    flags: dict[str, Any]
    unloads: bool

    @classmethod
    def of(cls, client: ClientRequest, server: Backend) -> "LoadFlags":
        request = client.request
        name = plain_name(request.model)
        return cls(name, request.window, loading_flags(client, server), request.unloads)


class Traffic:
    """The calls that have begun and are not yet reported."""

    def __init__(self, server: Backend, pending: Callable[[], Sequence[Exchange]]) -> None:
        self._server, self._pending = server, pending
        self._known: dict[int, LoadFlags | None] = {}

    async def besides(self, call: int) -> list[LoadFlags | None]:
        """The other calls' flags, up to date on return. `None` for one that cannot be read."""
        while True:
            others = [exchange for exchange in self._pending() if exchange.id != call]
            new = [exchange for exchange in others if exchange.id not in self._known]
            if not new:
                self._known = {exchange.id: self._known[exchange.id] for exchange in others}
                return list(self._known.values())
            self._known |= await asyncio.to_thread(self._read, new)

    def _read(self, exchanges: Sequence[Exchange]) -> dict[int, LoadFlags | None]:
        return {exchange.id: self._load_flags(exchange) for exchange in exchanges}

    def _load_flags(self, exchange: Exchange) -> LoadFlags | None:
        if exchange.route not in ROUTES:
            return None
        try:
            client = read_request(exchange.route, exchange.forwarded or exchange.body)
        except UnreadableRequest:
            return None
        return LoadFlags.of(client, self._server)


@dataclass(frozen=True, kw_only=True)
class ProbeGuard:
    """Asks Ollama about one call, but only where that cannot load or reload a model."""

    server: Backend
    model: ModelInfo
    load_flags: LoadFlags
    call: int
    traffic: Traffic
    saved: bool
    """The request was read from a file, so the server has not loaded the model for it."""

    async def window(self, request: Request, defaults: DefaultWindows) -> Window:
        if asked := self._asked:
            return Window(self._clamped(asked), asked)
        entry, note = await self._entry(), ""
        if self.saved and entry:
            note = (
                "The context limit is that of the model as it is loaded now. If another program "
                "set it, this request would get the server's default instead."
            )
        elif self.saved:
            try:
                await self.render(replace(request, messages=request.messages[-1:], tools=()))
                entry = await self._entry()
            except NotAsked:
                pass
        others = await self.traffic.besides(self.call)
        if any(not o or (o.model == self.load_flags.model and o.window) for o in others):
            entry = None
        size, why = defaults.shown_by(self.model.name, entry), ""
        if not size:
            size = self._clamped(USUAL_WINDOW)
            why = f"the context limit could not be read from the server, and is taken as {size:,}"
        asked = max(size, USUAL_WINDOW) if size == self.model.max_window else size
        return Window(size, asked, why, note)

    async def render(self, request: Request) -> Rendering:
        try:
            window = await self.safe_window()
        except BackendError as error:
            raise NotAsked(f"the server could not be asked ({error.problem.rstrip('.')})") from None
        return await render_on(self.server, replace(request, window=window))

    async def safe_window(self) -> int:
        """The `num_ctx` that leaves the model as it is, or 0 for none. Raises `NotAsked`."""
        if self.model.remote:
            raise NotAsked("a cloud model does not show its prompt")
        loaded = await self.server.loaded()
        if any(other != self.load_flags for other in await self.traffic.besides(self.call)):
            raise NotAsked("asking the server for the prompt could have disturbed a later call")
        entry = entry_for(self.model.name, loaded)
        if self.saved and not entry:
            size = self._clamped(self._asked or USUAL_WINDOW)
            if not loaded or has_room(self.server, loaded, self.model, size):
                return self.load_flags.window
            raise NotAsked("loading the model to render the prompt could have unloaded another")
        if not entry or (self.load_flags.unloads and not self.saved) or _is_leaving(entry):
            raise NotAsked("asking the server for the prompt would have loaded the model again")
        return self._as_loaded(entry)

    def _as_loaded(self, entry: ListedModel) -> int:
        # At the model's largest, /api/ps does not tell what was asked for.
        told = entry.window != self.model.max_window and entry.window != self.model.min_window
        if not entry.window or (self._asked and self._clamped(self._asked) == entry.window):
            return self.load_flags.window
        if not (self.saved or self._asked):
            return entry.window if told else 0
        # Another program may have loaded it, and only an older server needs no flag of theirs.
        if self.saved and told and self.server.trimming and not self.server.trimming.shift_reloads:
            return entry.window
        raise NotAsked("asking the server for the prompt could have reloaded the model")

    @property
    def _asked(self) -> int:
        return self.load_flags.window or self.model.own_window

    def _clamped(self, window: int) -> int:
        return min(max(window, self.model.min_window, 4), self.model.max_window or 2**31)

    async def _entry(self) -> ListedModel | None:
        try:
            return entry_for(self.model.name, await self.server.loaded())
        except BackendError:
            return None


def _is_leaving(entry: ListedModel) -> bool:
    # A time in the past is that of a model in use.
    return 0 < entry.expires - time.time() < LEAVING_S
