"""Opening an address in the user's browser."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress

PATIENCE_S = 3
"""A browser that is still running by then has started."""

_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.argv[1]))"


async def open_in_browser(address: str) -> bool:
    """Whether a browser took it. It runs apart from our terminal, which it must not write to."""
    # Without TERM, Python does not fall back on a text browser.
    environment = {name: value for name, value in os.environ.items() if name != "TERM"}
    try:
        process = subprocess.Popen(
            [sys.executable, "-I", "-c", _OPEN, address],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment,
            start_new_session=True,
        )
    except OSError:
        return False
    with suppress(subprocess.TimeoutExpired):
        return await asyncio.to_thread(process.wait, PATIENCE_S) == 0
    return True
