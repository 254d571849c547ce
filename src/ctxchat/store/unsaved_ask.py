"""When `ask` last ran outside a stored chat, so that `--continue` takes no older chat for it.

The time has a file of its own, since such an `ask` never writes to the database.
"""

import time

from ctxchat.core.log import tolerated
from ctxchat.core.paths import Paths
from ctxchat.core.writing import write_private

_FILE = "unsaved-ask"


def note_unsaved_ask(paths: Paths) -> None:
    with tolerated("noting an unsaved ask", OSError):
        write_private(paths.data / _FILE, str(time.time()).encode())


def last_unsaved_ask(paths: Paths) -> float:
    """Its time in seconds since 1970, or 0 if there was none."""
    try:
        return float((paths.data / _FILE).read_bytes())
    except (OSError, ValueError):
        return 0
