"""Choosing the server behind the proxy, which must not be the proxy itself."""

import asyncio
import os
import socket
from dataclasses import replace
from urllib.parse import urlsplit

from ctxchat.backends.host import Host
from ctxchat.backends.kinds import unreached_backend
from ctxchat.config.file import Config, read_config_file
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.log import tolerated
from ctxchat.core.paths import Paths
from ctxchat.provision.server.connect import Connection, connect


async def past_the_proxy(paths: Paths, config: Config, port: int) -> Config:
    """The config without an `OLLAMA_HOST` that is meant for clients, since it names the proxy."""
    if not await _is_proxy(config.host, port):
        return config
    if config.host == os.environ.get("OLLAMA_HOST", "").strip():
        config = replace(config, host=read_config_file(paths).host)
    if await _is_proxy(config.host, port):
        raise UsageError(
            f"The server's address is the proxy's own, port {port}, so it would watch itself.",
            "Name the real server with --host, or give the proxy another --port.",
        )
    return config


async def _is_proxy(address: str | None, port: int) -> bool:
    if not address or (parts := urlsplit(Host.parse(address).url)).port != port:
        return False
    try:
        found = await asyncio.get_running_loop().getaddrinfo(
            parts.hostname, port, family=socket.AF_INET
        )
    except OSError:
        return False
    return any(entry[4][0] == "127.0.0.1" for entry in found)


async def server_for_capture(paths: Paths, config: Config, captured_at: str) -> Connection:
    """For counting a stored capture. Its text goes to no remote host but the one that had it."""
    host = Host.parse(config.host)
    named = config.host if host.local or host.url == captured_at else None
    with tolerated("reaching the server for a capture", CtxchatError):
        return await connect(paths, named, config.backend)
    usual = os.environ.get("CTXCHAT_DEFAULT_HOST")
    return Connection(unreached_backend(Host.parse(named or usual)))
