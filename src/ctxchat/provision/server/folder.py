"""The files through which a shared server, its supervisor and its users find one another."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ctxchat.core.writing import write_private


@dataclass(frozen=True)
class ServerRecord:
    """The port and the process of a server that ctxchat started."""

    port: int
    pid: int
    started: float
    """The process's start time, since a later process may get the same `pid`."""
    program: str = ""


class ServerFolder:
    """The folder with a shared server's locks, log and record."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.gate = path / "gate.lock"
        """Held to join, to start or to decide to stop, so that nobody joins a stopping server."""
        self.supervisor = path / "supervisor.lock"
        """Held by the supervisor for as long as it lives."""
        self.leases = path / "leases"
        """Each user of the server holds a lock on one file in here."""
        self.log = path / "ollama.log"
        self.record = path / "running.json"

    def read(self) -> ServerRecord | None:
        """The server that was started last. It may have ended since."""
        try:
            return msgspec.json.decode(self.record.read_bytes(), type=ServerRecord)
        except (OSError, msgspec.DecodeError):
            return None

    def write(self, running: ServerRecord) -> None:
        write_private(self.record, msgspec.json.encode(running))

    def stop_server(self) -> None:
        """End the recorded server and its model runners. Its supervisor then leaves too."""
        import psutil

        if (running := self.read()) is None:
            return
        try:
            server = psutil.Process(running.pid)
            if abs(server.create_time() - running.started) > 1:
                return
            family = [server, *server.children(recursive=True)]
            server.terminate()
            with suppress(psutil.TimeoutExpired):
                server.wait(timeout=3)
        except psutil.Error:
            return
        for process in family:
            with suppress(psutil.Error):  # Most have ended by now.
                process.kill()
