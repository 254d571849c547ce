"""The event loop on which `fit` and `afit` work, in a thread of its own.

With one loop for the process, callers on any thread or loop share the connection, the token
counters and the conversations, and a caller whose own loop is running can still block.
"""

import asyncio
import atexit
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from ctxchat.config.file import Config
from ctxchat.core.log import tolerated
from ctxchat.core.paths import Paths
from ctxchat.fitting.fitter import Fitter

T = TypeVar("T")
CLOSING_S = 3.0


class FitterLoop:
    def __init__(self) -> None:
        self._reset()
        atexit.register(self.close)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        """A forked process has none of its parent's threads."""
        self._loop: asyncio.AbstractEventLoop | None = None
        self._starting = threading.Lock()
        self._opening = asyncio.Lock()
        self._fitters: dict[object, Fitter] = {}

    def submit(
        self, paths: Paths, config: Config, work: Callable[[Fitter], Coroutine[Any, Any, T]]
    ) -> Future[T]:
        """Cancelling the future stops the work."""

        async def run() -> T:
            key = paths, config.host, config.backend
            async with self._opening:
                if key not in self._fitters:
                    self._fitters[key] = await Fitter.open(paths, config)
            return await work(self._fitters[key])

        with self._starting:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=self._loop.run_forever, name="ctxchat", daemon=True).start()
            return asyncio.run_coroutine_threadsafe(run(), self._loop)

    def close(self) -> None:
        """Forget every conversation and let go of the servers. The next call starts afresh."""

        async def close_all() -> None:
            while self._fitters:
                await self._fitters.popitem()[1].close()

        if self._loop:
            with tolerated("closing the fitters", TimeoutError):
                asyncio.run_coroutine_threadsafe(close_all(), self._loop).result(CLOSING_S)


LOOP = FitterLoop()
