"""Starting the proxy's process, and talking to it."""

import asyncio
import errno
import os
import subprocess
import sys
from contextlib import suppress

from ctxchat.core.errors import CtxchatError
from ctxchat.watch.proxy.messages import (
    LENGTH,
    CannotListen,
    FromProxy,
    Listening,
    Setup,
    ToProxy,
    frame,
    read_from_proxy,
)


class ProxyProcess:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self.port = 0
        self._process, self._stdin, self._stdout = process, process.stdin, process.stdout

    @classmethod
    async def start(cls, setup: Setup) -> "ProxyProcess":
        # In a group of its own, so that a Ctrl+C meant for a watched command does not reach it.
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "ctxchat.watch.proxy"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        proxy = cls(process)
        try:
            proxy.send(setup)
            answer = await proxy.receive()
            if isinstance(answer, CannotListen):
                raise _cannot_listen(setup.port, answer.errno)
            if not isinstance(answer, Listening):
                raise CtxchatError("The proxy could not start.", "Install ctxchat again.")
        except BaseException:
            await proxy.kill()
            raise
        proxy.port = answer.port
        return proxy

    def send(self, message: ToProxy) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(frame(message))

    async def receive(self) -> FromProxy | None:
        """The next message. `None` once the process has ended."""
        try:
            (length,) = LENGTH.unpack(await self._stdout.readexactly(LENGTH.size))
            message: FromProxy = read_from_proxy(await self._stdout.readexactly(length))
        except asyncio.IncompleteReadError:
            await self._process.wait()
            return None
        return message

    def stop(self) -> None:
        """Ask the process to disconnect its clients, report their calls and end."""
        self._stdin.close()

    async def kill(self) -> None:
        """End the process at once. Nothing may be waiting in `receive`."""
        self.stop()
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._process.communicate()


def _cannot_listen(port: int, code: int) -> CtxchatError:
    advice = "Name another with --port, or have a free one picked with --port 0."
    if code == errno.EADDRINUSE:
        return CtxchatError(f"Port {port} is in use, perhaps by another `ctxchat watch`.", advice)
    return CtxchatError(f"Cannot listen on port {port}: {os.strerror(code)}.", advice)
