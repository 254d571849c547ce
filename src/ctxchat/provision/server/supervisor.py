"""A small process that runs `ollama serve` until nobody has used it for a while.

Usage: python -m ctxchat.provision.server.supervisor FOLDER PROGRAM PORT IDLE_SECONDS
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ctxchat.provision.locks import is_locked, try_lock
from ctxchat.provision.server.folder import ServerFolder, ServerRecord


def supervise(folder: ServerFolder, program: str, port: int, idle: float) -> None:
    """Run the server until it has been idle for `idle` seconds, unless a supervisor is running."""
    # A client that checks for a live supervisor holds this lock for an instant, hence the wait.
    if (alive := try_lock(folder.supervisor, wait=2)) is None:
        return
    server = subprocess.Popen(
        [program, "serve"],
        env={**os.environ, "OLLAMA_HOST": f"127.0.0.1:{port}"},
        start_new_session=True,
    )
    try:
        started = psutil.Process(server.pid).create_time()
        folder.write(ServerRecord(port, server.pid, started, program))
        _watch(folder, server, idle)
    finally:
        folder.stop_server()
        server.kill()
        if sys.platform != "win32":
            # A server that crashed leaves its runner behind, with the model in memory.
            with suppress(OSError):
                os.killpg(server.pid, signal.SIGKILL)
        alive.release()


def _watch(folder: ServerFolder, server: subprocess.Popen[bytes], idle: float) -> None:
    """Return when the server has died, has been stopped for idleness, or lost its folder."""
    last_used = time.monotonic()
    while True:
        with suppress(subprocess.TimeoutExpired):
            server.wait(timeout=min(1, idle / 4))
            return
        if not folder.leases.is_dir():
            return
        if (gate := try_lock(folder.gate)) is None:
            continue
        try:
            if _was_used(folder):
                last_used = time.monotonic()
            elif time.monotonic() - last_used >= idle:
                folder.stop_server()
                return
        finally:
            gate.release()


def _was_used(folder: ServerFolder) -> bool:
    """Whether a lease is held, or came and went since the last look."""
    leases = list(folder.leases.iterdir())
    for lease in leases:
        if not is_locked(lease):
            with suppress(OSError):
                lease.unlink()
    return bool(leases)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        supervise(
            ServerFolder(Path(sys.argv[1])), sys.argv[2], int(sys.argv[3]), float(sys.argv[4])
        )
    except (OSError, psutil.Error) as error:
        sys.exit(f"Error: {error}")
