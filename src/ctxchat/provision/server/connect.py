"""Getting a connection: to the server named, the Ollama that is running, or one that we start."""

import asyncio
import os
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ctxchat.backends.base import Backend
from ctxchat.backends.errors import Unavailable
from ctxchat.backends.host import Host
from ctxchat.backends.kinds import open_backend
from ctxchat.backends.ollama.backend import Ollama
from ctxchat.core.log import tolerated
from ctxchat.core.paths import Paths
from ctxchat.provision.errors import NoOllama
from ctxchat.provision.server.folder import ServerFolder
from ctxchat.provision.server.install import INSTALLER_PAGE, find_ollama, is_superseded


@dataclass(frozen=True)
class Connection:
    """An open server, with its lease if ctxchat started it."""

    server: Backend
    _release: Callable[[], None] | None = None

    @property
    def managed(self) -> bool:
        """Whether ctxchat started this server, and so keeps it running until this is closed."""
        return self._release is not None

    async def close(self) -> None:
        if self._release:
            self._release()
        await self.server.close()


async def connect(paths: Paths, host: str | None, kind: str | None = None) -> Connection:
    """Connect to `host`. Without one, use the Ollama that is running, or start one."""
    if host:
        return Connection(await open_backend(Host.parse(host, os.environ), kind))
    usual = Host.parse(os.environ.get("CTXCHAT_DEFAULT_HOST"))
    if await _listening(usual):
        # Another program may have the port, which is no reason to go without a server.
        with tolerated("reaching Ollama at its usual port", Unavailable):
            return Connection(await Ollama.open(usual))

    from ctxchat.provision.server.shared import join

    server, lease = await join(
        server_folder(paths),
        lambda: _program(paths),
        os.environ,
        superseded=lambda program: is_superseded(paths, program),
    )
    return Connection(server, lease.release)


def server_folder(paths: Paths) -> ServerFolder:
    return ServerFolder(paths.data / "server")


async def _listening(host: Host) -> bool:
    """Whether the port is open. The wait is short, as Windows takes two seconds to refuse."""
    address = urlsplit(host.url)

    def look() -> bool:
        try:
            socket.create_connection((address.hostname, address.port or 0), timeout=0.25).close()
        except OSError:
            return False
        return True

    return await asyncio.to_thread(look)


def _program(paths: Paths) -> Path:
    if program := find_ollama(paths):
        return program
    raise NoOllama(
        "Ollama, which runs the models, is neither running nor installed.",
        "Run `ctxchat setup` to get a private copy, "
        f"install it from {INSTALLER_PAGE}, or name a running server with --host.",
    )
