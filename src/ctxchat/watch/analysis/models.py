"""What the analyst knows of the models that clients call: descriptions and token counters."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from cachetools import LRUCache

from ctxchat.backends.base import Backend, plain_name
from ctxchat.backends.errors import BackendError, ModelMissing
from ctxchat.backends.routes.mirror import trimmed_by_server
from ctxchat.core.errors import CtxchatError, DoesNotFit
from ctxchat.core.log import tolerated
from ctxchat.core.model import ModelInfo
from ctxchat.core.request import Request
from ctxchat.tokens.counter import UNCHECKED, ModelTokenCounter, estimating_counter
from ctxchat.tokens.load import load_counter_without_running
from ctxchat.tokens.measure import NotAsked
from ctxchat.tokens.window_check import agrees_with_trimming
from ctxchat.watch.analysis.guard import ProbeGuard

FRESH_S = 10.0
"""How long a description is trusted. A model may be made anew under the same name."""
MOST_COUNTERS = 3


@dataclass(frozen=True)
class _Loaded:
    counter: ModelTokenCounter
    lacking: bool
    """The server could not be asked all that it might have told."""


class Models:
    def __init__(self, server: Backend, cache: Path | None) -> None:
        self._server, self._cache = server, cache
        self._described: LRUCache[str, tuple[ModelInfo, float]] = LRUCache(32)
        self._counters: LRUCache[tuple[object, ...], _Loaded] = LRUCache(MOST_COUNTERS)

    async def describe(self, name: str, *, fresh: bool = True) -> ModelInfo:
        """While the server is down, this gives the last description, if there was one."""
        known = self._described.get(plain_name(name))
        if known and (not fresh or time.monotonic() - known[1] < FRESH_S):
            return known[0]
        try:
            model = await describe_served(self._server, name)
        except BackendError as error:
            if known and not isinstance(error, ModelMissing):
                return known[0]
            raise
        self._described[plain_name(name)] = model, time.monotonic()
        return model

    async def counter(
        self, model: ModelInfo, request: Request, guard: ProbeGuard | None, limit: int = 0
    ) -> ModelTokenCounter:
        """Ollama renders nothing without a `guard`. `limit` is where it starts to drop messages."""
        key = _key(model, request)
        loaded = self._counters.get(key)
        if loaded is None or (loaded.lacking and await _allows(guard)):
            try:
                loaded = await self._load(
                    model, replace(request, messages=(), tools=()), guard, limit
                )
            except (BackendError, DoesNotFit) as error:
                why = f"the server could not be asked ({error.problem.rstrip('.')})"
                return loaded.counter if loaded else estimating_counter(model, why)
        self._counters[key] = loaded
        return loaded.counter

    def update(self, request: Request, counter: ModelTokenCounter) -> None:
        if loaded := self._counters.get(key := _key(counter.model, request)):
            self._counters[key] = replace(loaded, counter=counter)

    async def _load(
        self, model: ModelInfo, request: Request, guard: ProbeGuard | None, limit: int
    ) -> _Loaded:
        lacking = False

        async def render(probe: Request) -> str | None:
            nonlocal lacking
            if guard:
                with tolerated("rendering a probe", NotAsked):
                    return (await guard.render(probe)).prompt
            lacking = True
            return None

        request = replace(request, raw_prompt=None, window=request.window if guard else 1 << 20)
        counter = await load_counter_without_running(
            self._server, model, request, self._cache, render
        )
        if counter.why == UNCHECKED and counter.template_known and limit:
            probe = trimmed_by_server(request)
            if await agrees_with_trimming(
                counter, limit, lambda messages: render(replace(probe, messages=messages))
            ):
                counter = replace(counter, why="")
        return _Loaded(counter, lacking and self._server.loads_on_demand)


async def describe_served(server: Backend, name: str) -> ModelInfo:
    """The model that answers to a name. A server that was started with one answers to any."""
    try:
        return await server.describe(name)
    except ModelMissing:
        served = [] if server.loads_on_demand else await server.models()
        if len(served) != 1:
            raise
        return await server.describe(served[0].name)


def _key(model: ModelInfo, request: Request) -> tuple[object, ...]:
    # Thinking changes the template.
    return model.digest or model.name, model.max_window, request.think


async def _allows(guard: ProbeGuard | None) -> bool:
    try:
        return guard is not None and await guard.safe_window() >= 0
    except (NotAsked, CtxchatError):
        return False
