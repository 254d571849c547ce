"""The proxy's process. It runs until its stdin closes, so it never outlives its parent.

Threads serve the pipes, since asyncio cannot watch a process's own pipes on Windows.
"""

import asyncio
import errno
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import msgspec

from ctxchat.watch.proxy.messages import (
    LENGTH,
    Began,
    CannotListen,
    Ended,
    FromProxy,
    Listening,
    Rewritten,
    Setup,
    ToProxy,
    frame,
    read_to_proxy,
)
from ctxchat.watch.proxy.server import ProxyServer

MAX_BACKLOG_BYTES = 256_000_000


class Outbox:
    """Messages for the parent. If it stops reading, copies are given up, and traffic goes on."""

    def __init__(self) -> None:
        self._frames: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._queued_bytes = self._written_bytes = 0
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def tell(self, message: FromProxy) -> None:
        backlog = self._queued_bytes - self._written_bytes
        if isinstance(message, Began | Ended) and backlog > MAX_BACKLOG_BYTES:
            fault = "The call passed, but it was not kept: calls came faster than they were stored."
            empty = replace(message.exchange.without_bodies(), fault=fault)
            message = msgspec.structs.replace(message, exchange=empty)
        data = frame(message)
        self._queued_bytes += len(data)
        self._frames.put(data)

    def close(self) -> None:
        self._frames.put(None)
        self._thread.join()

    def _write(self) -> None:
        with suppress(OSError):
            while data := self._frames.get():
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
                self._written_bytes += len(data)


def read_messages(deliver: Callable[[ToProxy | None], object]) -> None:
    """Deliver each message from the parent, and then `None`."""
    try:
        while len(header := sys.stdin.buffer.read(LENGTH.size)) == LENGTH.size:
            deliver(read_to_proxy(sys.stdin.buffer.read(*LENGTH.unpack(header))))
    finally:
        deliver(None)


async def serve(outbox: Outbox) -> None:
    loop = asyncio.get_running_loop()
    inbox: asyncio.Queue[ToProxy | None] = asyncio.Queue()

    def deliver(message: ToProxy | None) -> None:
        loop.call_soon_threadsafe(inbox.put_nowait, message)

    threading.Thread(target=read_messages, args=[deliver], daemon=True).start()
    if not isinstance(setup := await inbox.get(), Setup):
        return
    server = ProxyServer(setup, outbox.tell)
    try:
        outbox.tell(Listening(await server.listen()))
    except OSError as error:
        outbox.tell(CannotListen(error.errno or errno.EIO))
    while isinstance(message := await inbox.get(), Rewritten):
        server.rewritten(message)
    await server.close()


def main() -> None:
    outbox = Outbox()
    asyncio.run(serve(outbox))
    outbox.close()


if __name__ == "__main__":
    main()
