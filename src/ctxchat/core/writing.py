"""Writing a file whole or not at all, so that a full disk leaves the old one as it was."""

import os
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ctxchat.core.errors import CtxchatError
from ctxchat.core.paths import private_folder

PRIVATE = 0o600
_PARTIALS = f".ctxchat-{'[0-9a-f]' * 12}.partial*"
"""The files that `replacing` writes, and the side files that SQLite puts beside them."""
_ABANDONED_S = 3600


def write_file(path: Path, data: bytes) -> None:
    """Write a file that the user named. A link is followed, and an old file's mode is kept."""
    try:
        real = Path(os.path.realpath(path))
        remove_partials(real.parent, min_age_s=_ABANDONED_S)
        if not path.exists():
            with replacing(real, 0o666) as partial:
                partial.write_bytes(data)
        elif real.is_file():
            _replace_existing(real, data)
        else:
            path.write_bytes(data)  # A pipe or a device, which holds nothing to lose.
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CtxchatError(f"Cannot write {path}: {cause}.") from error


def write_private(path: Path, data: bytes) -> None:
    """Write one of our own files, readable by this user alone. Raises `OSError`."""
    private_folder(path.parent)
    with replacing(path, PRIVATE) as partial:
        partial.write_bytes(data)


@contextmanager
def replacing(path: Path, mode: int) -> Iterator[Path]:
    """An empty file beside `path`, which takes its place if the block ends without an error."""
    partial = path.with_name(f".ctxchat-{secrets.token_hex(6)}.partial")
    descriptor = os.open(partial, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode)
    try:
        try:
            yield partial
            # Some file systems report a lack of space only now.
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path, min_age_s: float = 0) -> list[Path]:
    """Delete what a killed process left of `replacing`. Returns the files that would not go."""
    remaining = []
    for partial in folder.glob(_PARTIALS):
        try:
            if not min_age_s or time.time() - partial.stat().st_mtime > min_age_s:
                partial.unlink()
        except FileNotFoundError:
            continue
        except OSError:
            remaining.append(partial)
    return remaining


def _replace_existing(path: Path, data: bytes) -> None:
    # Opened first, because a rename would replace even a read-only file.
    with path.open("ab", buffering=0) as old:
        status = os.fstat(old.fileno())
    if status.st_nlink > 1 or not os.access(path.parent, os.W_OK):
        _overwrite(path, data, status.st_size)
        return
    with replacing(path, PRIVATE) as partial:
        partial.write_bytes(data)
        with suppress(PermissionError):  # FAT has no modes.
            partial.chmod(stat.S_IMODE(status.st_mode))


def _overwrite(path: Path, data: bytes, old_size: int) -> None:
    """Write in place, where a rename cannot be used. The part that needs new space goes first."""
    try:
        with path.open("ab") as file:
            file.write(data[old_size:])
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        os.truncate(path, old_size)
        raise
    with path.open("r+b") as file:
        file.write(data[:old_size])
        file.truncate(len(data))
