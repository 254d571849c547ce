"""SQLite's errors, in words that a person can act on."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ctxchat.core.errors import ChatDeleted, StoreError

_DISK_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_ACCESS_CODES = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM)


def primary_code(error: sqlite3.Error) -> int:
    """SQLite's primary result code, or 0 for an error that Python raised itself."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_storage_fault(error: sqlite3.Error | OSError) -> bool:
    """Whether the disk or the permissions caused this error, and not the data."""
    return isinstance(error, OSError) or primary_code(error) in (*_DISK_CODES, *_ACCESS_CODES)


@contextmanager
def as_store_errors(path: Path | None) -> Iterator[None]:
    """Raise the errors of SQLite and of the file system as `StoreError`."""
    try:
        yield
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError) as error:
        if getattr(error, "sqlite_errorcode", 0) != sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY:
            raise
        raise ChatDeleted from None
    except sqlite3.Error as error:
        raise StoreError(_explanation(error, path)) from None
    except OSError as error:
        raise StoreError(
            f"Cannot use {error.filename or path}: {error.strerror or error}. "
            "Fix that, or set CTXCHAT_HOME to a folder that you can write to, then try again."
        ) from None


def damage_message(path: Path | None, cause: object) -> str:
    return (
        f"The database {path or '(`ctxchat doctor` shows where)'} is damaged ({cause}) and was "
        "left as it is. Restore a backup, salvage it with sqlite3's .recover command, or move it "
        "away to start afresh."
    )


def read_only_message(path: Path | None) -> str:
    return (
        f"{path} or its folder is read-only or cannot be opened. "
        "Make both writable, or set CTXCHAT_HOME to another folder, then start again."
    )


def _explanation(error: sqlite3.Error, path: Path | None) -> str:
    code = primary_code(error)
    if code == sqlite3.SQLITE_FULL:
        return f"The disk is full, so {path} cannot be written. Free some space, then try again."
    if code == sqlite3.SQLITE_IOERR:
        return (
            f"{path} cannot be read or written ({error}). The disk may be full or failing. "
            "Free some space, then try again."
        )
    if code in _ACCESS_CODES:
        return read_only_message(path)
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return f"Another program has {path} locked. Let it finish or close it, then try again."
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return damage_message(path, error)
    # The one such error without a code comes from Python's decoding of a column, not from SQLite.
    if isinstance(error, sqlite3.OperationalError) and not code:
        return damage_message(path, "it holds text that is not UTF-8")
    return f"The database {path} failed: {error}. Run `ctxchat doctor`."
