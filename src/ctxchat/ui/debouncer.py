"""Work that only its newest request matters for."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from textual.dom import DOMNode


def start(owner: DOMNode, work: Callable[[], Awaitable[None]]) -> None:
    """Run `work` for as long as `owner` lives."""
    untyped: Any = work
    owner.run_worker(untyped)


class Debouncer:
    """Runs `work` shortly after `wake`, once however many calls came meanwhile."""

    def __init__(self, owner: DOMNode, work: Callable[[], Awaitable[None]], delay: float) -> None:
        self._owner, self._work, self._delay = owner, work, delay
        self._stale = False
        self.running = False

    def wake(self) -> None:
        self._stale = True
        if not self.running:
            self.running = True
            start(self._owner, self._run)

    async def _run(self) -> None:
        try:
            while self._stale:
                await asyncio.sleep(self._delay)
                self._stale = False
                await self._work()
        finally:
            self.running = False
