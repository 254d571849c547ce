"""Input that arrives in a burst, as over SSH, acts as if it had been typed slowly.

Textual hands each key to the focused widget at once, but moves the focus, runs a binding and opens
a dialog some messages later. So in `Tab ↑ p` all three would reach the composer, and in
`ab Backspace c` the c would be erased.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from textual import events
from textual.app import App
from textual.message_pump import MessagePump
from textual.widgets import Input, TextArea

_POLL_S = 0.002
_CLOSING_S = 0.05
"""How often to check that a widget which is being waited for still exists."""

_MOTION = events.MouseMove | events.MouseScrollUp | events.MouseScrollDown
"""These come in floods and change no focus, so they keep their place but wait for nothing."""
_preparations: dict[object, float] = {}
"""The tasks that input waits for, and when each began."""


@contextmanager
def input_held() -> Iterator[None]:
    """Have input wait for this task, which may open a dialog or fill the composer."""
    _preparations[task := asyncio.current_task()] = time.monotonic()
    try:
        yield
    finally:
        _preparations.pop(task, None)


@contextmanager
def input_released() -> Iterator[None]:
    """Within `input_held`, let input through while the task waits for the user or a model."""
    held = _preparations.pop(task := asyncio.current_task(), None)
    try:
        yield
    finally:
        if held is not None:
            _preparations[task] = time.monotonic()


class InputQueue:
    """Holds each key, paste and click until the one before has had its effect."""

    def __init__(
        self,
        app: App[Any],
        deliver: Callable[[events.Event], Awaitable[None]],
        patience_s: float,
    ) -> None:
        """Input waits for a command until that has run for `patience_s`."""
        self._app, self._deliver, self._patience_s = app, deliver, patience_s
        self._held: deque[events.Event] = deque()
        self._typing = False
        """The last input was a character for a field, which more of them can follow at once."""

    @property
    def idle(self) -> bool:
        return not self._held

    async def put(self, event: events.Event) -> None:
        if self.idle and not self._must_wait(event):
            await self._deliver(event)
            return
        self._held.append(event)
        if len(self._held) == 1:
            feed: Any = self._feed
            self._app.run_worker(feed)

    async def _feed(self) -> None:
        while self._held:
            event = self._held[0]
            if self._must_wait(event):
                await self._catch_up()
                self._typing = self._is_text(event)
            self._app.call_later(self._deliver, event)
            if len(self._held) == 1:
                await _drained(self._app)  # Or input that need not wait could overtake this.
            self._held.popleft()

    def _must_wait(self, event: events.Event) -> bool:
        return not (isinstance(event, _MOTION) or (self._typing and self._is_text(event)))

    def _is_text(self, event: events.Event) -> bool:
        printable = isinstance(event, events.Key) and event.is_printable
        return printable and isinstance(self._app.focused, TextArea | Input)

    async def _catch_up(self) -> None:
        """Follow the way that a key bubbles: once for the key, and once for what it causes."""
        app, calm = self._app, 0
        await _drained(app)
        while calm < 2:
            target = app.focused or app.screen
            for node in target.ancestors_with_self:
                await _drained(node)
            calm = calm + 1 if target is (app.focused or app.screen) else 0
            while self._preparing():
                calm = 0
                await asyncio.sleep(_POLL_S)

    def _preparing(self) -> bool:
        """Whether a command is still changing what the next key will meet."""
        since = time.monotonic() - self._patience_s
        return any(started > since for started in _preparations.values())


async def _drained(node: MessagePump) -> None:
    """Until `node` has handled the messages that it has now, or has been removed."""
    reached = asyncio.get_running_loop().create_future()
    # Textual inspects each callback, which takes far longer for a built-in than for a lambda.
    if node.call_later(lambda: reached.set_result(None)):
        while not (await asyncio.wait([reached], timeout=_CLOSING_S))[0] and node.is_running:
            pass
