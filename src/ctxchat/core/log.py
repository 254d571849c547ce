"""The log file. It never holds chat text, so an error is logged by its type and place alone."""

import logging
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from ctxchat.core.errors import CtxchatError
from ctxchat.core.paths import private_folder

MAX_BYTES = 500_000
OLDER_FILES = 2

log = logging.getLogger("ctxchat")
log.propagate = False
log.setLevel(logging.INFO)
log.addHandler(logging.NullHandler())


class _PrivateFile(RotatingFileHandler):
    """Readable by this user alone. A log that cannot be written must not disturb the chat."""

    def _open(self) -> TextIOWrapper:
        private_folder(Path(self.baseFilename).parent)
        os.close(os.open(self.baseFilename, os.O_CREAT | os.O_WRONLY, 0o600))
        return super()._open()

    def handleError(self, record: logging.LogRecord) -> None:
        pass


def log_to(file: Path | None) -> None:
    """Start writing to `file`, or stop writing. The file is created with its first line."""
    for old in [handler for handler in log.handlers if isinstance(handler, _PrivateFile)]:
        log.removeHandler(old)
        with suppress(OSError):
            old.close()
    if file:
        handler = _PrivateFile(file, "a", MAX_BYTES, OLDER_FILES, "utf-8", delay=True)
        handler.setFormatter(logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s"))
        log.addHandler(handler)


def explained(error: Exception, doing: str) -> CtxchatError:
    """Log an error, and return it in a form to show. `doing` is fixed text, such as "/why"."""
    if isinstance(error, CtxchatError):
        log.warning("%s failed: %s", doing, type(error).__name__)
        return error
    frames = traceback.extract_tb(error.__traceback__)
    places = "".join(f"\n  {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames)
    log.error("%s failed unexpectedly: %s%s", doing, type(error).__name__, places)
    files = [handler.baseFilename for handler in log.handlers if isinstance(handler, _PrivateFile)]
    return CtxchatError(
        f"A bug in ctxchat stopped {doing} ({type(error).__name__}).",
        f"Please report it, with the end of {files[0]}." if files else "Please report it.",
    )


@contextmanager
def tolerated(doing: str, *kinds: type[Exception]) -> Iterator[None]:
    """Go on after these errors, as for a cache that cannot be saved, but log that they happened."""
    try:
        yield
    except kinds as error:
        log.warning("%s failed, which was tolerated: %s", doing, type(error).__name__)
