"""The tests' scripted Ollama, as a process of its own."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx


@dataclass(frozen=True)
class Server:
    url: str
    model: str

    def received(self):
        """The `bytes` of all requests, and `last_reply_at`, by the monotonic clock."""
        return httpx.get(f"{self.url}/received", trust_env=False).json()


@contextmanager
def scripted(replies, *flags):
    """Each of `replies` has a `text`, and may have a `chunk` and a `delay`."""
    with subprocess.Popen(
        [sys.executable, "-m", "tests.scripted", *flags],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parents[1],
    ) as process:
        print(json.dumps(replies), file=process.stdin, flush=True)
        yield Server(**json.loads(process.stdout.readline()))
