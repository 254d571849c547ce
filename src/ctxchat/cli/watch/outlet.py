"""Printing lines without waiting for their reader, since calls may be waiting for us."""

import asyncio
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

MAX_UNREAD_BYTES = 256_000_000


class Outlet:
    """A thread that writes lines to a stream. Past `MAX_UNREAD_BYTES`, new ones are skipped."""

    def __init__(self, stream: TextIO, on_failure: Callable[[], None] = lambda: None) -> None:
        self.failure: OSError | None = None
        """Why the stream took no more, such as a closed pipe."""
        self._on_failure = on_failure
        self._skipped = False
        # A thread that waits inside a buffer holds its lock, and Python could then not exit.
        self._file = getattr(stream.buffer, "raw", stream.buffer)
        self._lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._queued_bytes = self._written_bytes = 0
        self._loop, self._ended = asyncio.get_running_loop(), asyncio.Event()
        threading.Thread(target=self._write, daemon=True).start()

    def print(self, line: str) -> None:
        if self._queued_bytes - self._written_bytes < MAX_UNREAD_BYTES and not self.failure:
            data = f"{line}\n".encode(errors="replace")
            self._queued_bytes += len(data)
            self._lines.put(data)
        else:
            self._skipped = True

    async def close(self, wait_s: float | None) -> bool:
        """Wait for the reader to take the rest. Returns whether lines had to be given up."""
        self._lines.put(None)
        with suppress(TimeoutError, asyncio.CancelledError):
            await asyncio.wait_for(self._ended.wait(), wait_s)
        return not self.failure and (self._skipped or not self._ended.is_set())

    def _write(self) -> None:
        try:
            while data := self._lines.get():
                rest = memoryview(data)
                while rest:
                    rest = rest[self._file.write(rest) or 0 :]
                self._written_bytes += len(data)
        except OSError as error:
            self.failure = error
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._end)

    def _end(self) -> None:
        self._ended.set()
        if self.failure:
            self._on_failure()
