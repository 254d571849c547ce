"""Running the watched program as a shell would: with the terminal, its signals and its status."""

import asyncio
import os
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ctxchat.core.display import one_line
from ctxchat.core.errors import CtxchatError

_FROM_KEYS = "SIGINT", "SIGQUIT", "SIGBREAK"
_FROM_OTHERS = "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"
_ADDRESSES = {
    "OLLAMA_HOST": "",
    "OLLAMA_API_BASE": "",
    "OLLAMA_URL": "",
    "OLLAMA_BASE_URL": "/v1",
    "OPENAI_BASE_URL": "/v1",
    "OPENAI_API_BASE": "/v1",
    "CODEX_OSS_BASE_URL": "/v1",
    "ANTHROPIC_BASE_URL": "",
}
"""The variables in which clients look for their server, and the path that each one needs."""


class ProgramMissing(CtxchatError):
    exit_status = 127


class ProgramUnusable(CtxchatError):
    exit_status = 126


def find_program(name: str) -> str:
    if found := shutil.which(name):
        return found
    if shutil.which(name, os.F_OK):
        raise ProgramUnusable(f"{name} is not executable.", "Put its interpreter before it.")
    raise ProgramMissing(
        f"There is no command named {one_line(name)!r}.",
        "Write it as in a shell: ctxchat watch -- python agent.py",
    )


async def run_program(program: str, command: Sequence[str], proxy_url: str) -> int:
    """Returns its exit status, or 128 plus the number of the signal that ended it."""
    with _caught_signals() as signals:
        try:
            process = await asyncio.create_subprocess_exec(
                *command, executable=program, env=_environment(proxy_url), close_fds=False
            )
        except OSError as error:
            raise ProgramUnusable(f"{command[0]} cannot be run: {error.strerror}.") from None
        passing = asyncio.create_task(_pass_on(signals, process))
        status = await process.wait()
        passing.cancel()
    return status if status >= 0 else 128 - status


def _environment(proxy_url: str) -> dict[str, str]:
    environment = {**os.environ, **{name: proxy_url + path for name, path in _ADDRESSES.items()}}
    # Some clients send even a loopback call to the HTTP proxy that the environment names.
    if any(name.lower() in ("http_proxy", "all_proxy") for name in environment):
        exempt = environment.get("no_proxy") or environment.get("NO_PROXY")
        if exempt != "*":
            exempt = f"{exempt},127.0.0.1" if exempt else "127.0.0.1"
            environment |= {"no_proxy": exempt, "NO_PROXY": exempt}
    return environment


@contextmanager
def _caught_signals() -> Iterator[asyncio.Queue[int]]:
    """The program decides what a signal means, and we carry its calls until it has ended."""
    loop, caught = asyncio.get_running_loop(), asyncio.Queue[int]()

    def catch(number: int, frame: object) -> None:
        loop.call_soon_threadsafe(caught.put_nowait, number)

    # One that is ignored, as under nohup, must stay so for the program to inherit that.
    before = {
        number: signal.signal(number, catch)
        for number in signal.Signals
        if number.name in _FROM_KEYS + _FROM_OTHERS and signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


async def _pass_on(signals: asyncio.Queue[int], process: asyncio.subprocess.Process) -> None:
    while True:
        number = signal.Signals(await signals.get())
        # A terminal sends a key's signal to the program itself, which must not get it twice.
        if not (number.name in _FROM_KEYS and _in_foreground()):
            with suppress(ProcessLookupError):
                os.kill(process.pid, number)


def _in_foreground() -> bool:
    if sys.platform == "win32":
        return True
    with suppress(OSError), open(os.ctermid(), "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
