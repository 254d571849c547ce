"""The encoder in a process of its own, so that it holds up neither the screen nor a server."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ctxchat.core.errors import CtxchatError

# Several threads would compete with the chat's model for every core.
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")


class EmbedderFailed(CtxchatError):
    """The embedding model could not be loaded, or its process ended."""


class EncoderProcess:
    """Started when it is first used. Any thread may call it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._process: subprocess.Popen[str] | None = None
        self._lock = threading.Lock()

    def encode(self, texts: Sequence[str]) -> list[bytes]:
        whole = [text.encode(errors="replace").decode() for text in texts]
        with self._lock:
            process = self._process = self._process or self._start()
            assert process.stdin and process.stdout
            answer = ""
            with suppress(OSError, ValueError):
                print(json.dumps(whole), file=process.stdin, flush=True)
                answer = process.stdout.readline()
            if not answer.endswith("\n") or answer.startswith("!"):
                self.close()
                cause = answer[1:].strip() if answer.startswith("!") else "its process ended"
                raise EmbedderFailed(f"The embedding model failed: {cause}.")
            return list(map(bytes.fromhex, answer.split()))

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()

    def _start(self) -> "subprocess.Popen[str]":
        # -P keeps the working folder, which may hold anyone's files, off the import path.
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "ctxchat.embedder", str(self._folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD,
            encoding="ascii",
            errors="replace",
            start_new_session=True,  # Ctrl+C is meant for the command.
        )
