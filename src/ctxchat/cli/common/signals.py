"""Ending in good order when told to."""

import asyncio
import os
import signal
from contextlib import suppress


def stop_on_signals() -> None:
    """End as Ctrl+C does, keeping what was done so far, when the terminal closes or on `kill`."""
    task = asyncio.current_task()
    if task and os.name == "posix":
        for number in (signal.SIGTERM, signal.SIGHUP):
            # nohup asks us to carry on, and a thread cannot have handlers.
            with suppress(RuntimeError, ValueError):
                if signal.getsignal(number) != signal.SIG_IGN:
                    asyncio.get_running_loop().add_signal_handler(number, task.cancel)
