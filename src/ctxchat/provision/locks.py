"""Locks between processes. The system releases them however their holder ends."""

from pathlib import Path

from filelock import AsyncFileLock, BaseAsyncFileLock, BaseFileLock, FileLock, Timeout


def try_lock(path: Path, wait: float = 0) -> BaseFileLock | None:
    """Take the lock and return it, or return `None` if another holder has it."""
    lock = FileLock(path, mode=0o600, thread_local=False)
    try:
        lock.acquire(timeout=wait)
    except Timeout:
        return None
    return lock


def is_locked(path: Path) -> bool:
    if lock := try_lock(path):
        lock.release()
    return lock is None


def locked(path: Path) -> BaseAsyncFileLock:
    """A lock for `async with`. Waiting does not block the event loop, and can be cancelled."""
    return AsyncFileLock(path, mode=0o600, run_in_executor=False)
