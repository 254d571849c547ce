"""Running work beside the keys: a failure becomes a notice, and a burst of requests runs once."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from textual.dom import DOMNode

from ctxchat.core.log import explained
from ctxchat.ui.widgets.status import ShowNotice

Work = Callable[[], Awaitable[None]]


@contextmanager
def reported(owner: DOMNode, doing: str) -> Iterator[None]:
    """Show any error on `owner`'s screen, where Textual would exit. `doing` goes in the log."""
    try:
        yield
    except Exception as error:
        owner.post_message(ShowNotice(str(explained(error, doing)), "error"))


def start(owner: DOMNode, work: Work, doing: str = "a task") -> None:
    """Run `work` for as long as `owner` lives."""

    async def guarded() -> None:
        with reported(owner, doing):
            await work()

    untyped: Any = guarded
    owner.run_worker(untyped)


class Debouncer:
    """Runs `work` shortly after `wake`, once however many calls came meanwhile."""

    def __init__(self, owner: DOMNode, work: Work, delay: float, doing: str = "an update") -> None:
        self._owner, self._work, self._delay, self._doing = owner, work, delay, doing
        self._stale = self.running = False

    def wake(self) -> None:
        self._stale = True
        if not self.running:
            self.running = True
            start(self._owner, self._run)

    async def _run(self) -> None:
        while self._stale:
            await asyncio.sleep(self._delay)
            self._stale = False
            with reported(self._owner, self._doing):
                await self._work()
        self.running = False
