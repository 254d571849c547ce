"""What the `mcp` package does not do for a server's process: keep its stderr, end its children."""

import os
import shutil
import signal
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from ctxchat.core.errors import CtxchatError
from ctxchat.core.mcp_server import McpServer

KEPT_BYTES = 32_000
TELLS_ITS_ID = ["/bin/sh", "-c", 'echo $$ >&2; exec "$@"', "sh"] if os.name == "posix" else []
"""The package hides the process's id. On Windows it ends the children itself, so none is needed."""


class ServerProcess:
    """The caller starts `command` with `stderr` as its own, and then closes `stderr`."""

    def __init__(self, server: McpServer) -> None:
        if server.cwd and not Path(server.cwd).is_dir():
            raise CtxchatError("its cwd is not a folder")
        # A command with spaces may have a secret among them.
        name, *rest = server.command.split() or [""]
        is_bare = Path(server.command).name == server.command
        program = server.command if is_bare else os.fspath(Path(server.cwd or "", server.command))
        if not shutil.which(program, path=server.env.get("PATH")):
            advice = '. Put its arguments in "args"' if rest else ""
            raise CtxchatError(f"the program {name} was not found{advice}")
        self.command = [*TELLS_ITS_ID, server.command, *server.args]
        reading, writing = os.pipe()
        self.stderr = os.fdopen(writing, "w")
        self._id: int | None = None
        self._process: psutil.Process | None = None
        self._descendants: list[psutil.Process] = []
        self._written = b""
        self._reader = threading.Thread(target=self._read, args=[reading], daemon=True)
        self._reader.start()

    @property
    def has_ended(self) -> bool:
        return self._id is not None and not (self._process and self._process.is_running())

    def last_output(self) -> str:
        """The end of its stderr. This waits briefly for the rest."""
        self._reader.join(0.3)
        return self._written.decode(errors="replace")

    def note_descendants(self) -> None:
        """Call this before the server is stopped, since its children then lose their parent."""
        with suppress(psutil.Error):
            self._descendants = self._process.children(recursive=True) if self._process else []

    def end_descendants(self) -> None:
        for child in self._descendants:
            with suppress(psutil.Error):
                child.kill()
        # The server leads a process group. If its id is in use again, that group is another's.
        if self._id and not (self.has_ended and psutil.pid_exists(self._id)):
            with suppress(OSError):
                os.killpg(self._id, signal.SIGKILL)

    def _read(self, descriptor: int) -> None:
        with os.fdopen(descriptor, "rb") as pipe:
            if TELLS_ITS_ID:
                with suppress(ValueError):
                    number = int(pipe.readline())
                    with suppress(psutil.Error):
                        self._process = psutil.Process(number)
                    self._id = number
            while data := pipe.read1():
                self._written = (self._written + data)[-KEPT_BYTES:]
