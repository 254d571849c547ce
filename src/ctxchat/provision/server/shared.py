"""Joining the server that every ctxchat of one home shares, and starting it if need be."""

import asyncio
import math
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from ctxchat.backends.base import Backend
from ctxchat.backends.errors import TooOld, Unreachable
from ctxchat.backends.host import KEY_VARIABLES, Host
from ctxchat.backends.ollama.backend import Ollama
from ctxchat.core.display import one_line
from ctxchat.core.errors import UsageError
from ctxchat.core.log import tolerated
from ctxchat.core.paths import private_folder
from ctxchat.provision.errors import ProvisionError
from ctxchat.provision.locks import is_locked, locked, try_lock
from ctxchat.provision.server.folder import ServerFolder

IDLE_S = 300.0


class Lease:
    """A lock that keeps the server running until it is released or this process ends."""

    def __init__(self, folder: ServerFolder) -> None:
        self._path = folder.leases / f"{os.getpid()}-{os.urandom(6).hex()}"
        self._lock = try_lock(self._path)

    def release(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None
            # The file stays, so that the supervisor notices even a lease shorter than its tick.
            with tolerated("marking the server as used", OSError):
                self._path.touch(mode=0o600)


async def join(
    folder: ServerFolder,
    program: Callable[[], Path],
    environ: Mapping[str, str],
    start_s: float = 60,
    superseded: Callable[[Path], bool] = lambda program: False,
) -> tuple[Backend, Lease]:
    """Reach the shared server and take a lease. `program` is called only to start one.

    A server whose program is `superseded` is restarted on its port, where its users find it again.
    """
    try:
        for path in (folder.path.parent, folder.path, folder.leases):
            private_folder(path)
        async with locked(folder.gate):
            if (running := folder.read()) and superseded(Path(running.program)):
                await asyncio.to_thread(folder.stop_server)
            return await _reach(folder, program, environ, start_s), Lease(folder)
    except OSError as error:
        raise ProvisionError(
            f"Cannot start Ollama from {folder.path}: {error.strerror or error}. "
            "Make that folder writable and free some space, or name a server with --host."
        ) from None


async def _reach(
    folder: ServerFolder, program: Callable[[], Path], environ: Mapping[str, str], start_s: float
) -> Backend:
    """Wait until the server answers, starting its supervisor if none is running."""
    supervisor, deadline = None, time.monotonic() + start_s
    while time.monotonic() < deadline:
        if is_locked(folder.supervisor):
            if running := folder.read():
                try:
                    return await Ollama.open(Host.parse(f"127.0.0.1:{running.port}"))
                except TooOld:
                    # Otherwise it would still be answering after the upgrade.
                    await asyncio.to_thread(folder.stop_server)
                    raise
                except Unreachable:
                    pass  # It is still starting.
        elif supervisor is None:
            supervisor = await _start(folder, program(), environ)
        elif supervisor.poll() is not None:
            raise ProvisionError(
                f"Ollama stopped as soon as it was started: {_last_line(folder.log)}\n"
                f"Its log is {folder.log}. Mend that or reinstall Ollama, then try again."
            )
        await asyncio.sleep(0.05)
    await asyncio.to_thread(folder.stop_server)
    raise ProvisionError(
        f"Ollama did not answer for {start_s:.0f} seconds and was stopped. "
        f"Its log is {folder.log}. Try again."
    )


async def _start(
    folder: ServerFolder, program: Path, environ: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    idle, before = _idle_seconds(environ), folder.read()
    if before:
        # A supervisor that was killed leaves its server running.
        await asyncio.to_thread(folder.stop_server)
        folder.record.unlink(missing_ok=True)
    # On its old port, a restarted server is found by those who were using it.
    port = free_port(before.port if before else 0)
    env = {name: value for name, value in environ.items() if name not in KEY_VARIABLES}
    if models := env.get("OLLAMA_MODELS"):
        env["OLLAMA_MODELS"] = str(Path(models.strip("\"'")).absolute())
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    command = [sys.executable, "-m", "ctxchat.provision.server.supervisor"]
    with open(folder.log, "wb", opener=lambda path, how: os.open(path, how, 0o600)) as log:
        supervisor = subprocess.Popen(
            [*command, str(folder.path), str(program), str(port), str(idle)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=folder.path,
            env=env,
            start_new_session=True,
            creationflags=flags,
        )
    # Collects its exit status, should it end before we do.
    threading.Thread(target=supervisor.wait, daemon=True).start()
    return supervisor


def free_port(preferred: int = 0) -> int:
    """A free local port: `preferred` if that is free."""
    with socket.socket() as probe:
        if sys.platform != "win32":
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except (OSError, OverflowError):
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _idle_seconds(environ: Mapping[str, str]) -> float:
    text = environ.get("CTXCHAT_IDLE_SECONDS") or str(IDLE_S)
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise UsageError(f"CTXCHAT_IDLE_SECONDS must be a number above 0, not {text!r}.")


def _last_line(log: Path) -> str:
    lines = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
    return one_line(lines[-1], 300) if lines else "it gave no reason"
