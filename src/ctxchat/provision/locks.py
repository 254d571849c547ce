"""Locks between processes. The system releases them however their holder ends."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


def try_lock(path: Path, wait: float = 0) -> BaseFileLock | None:
    """The lock, now held, or `None` if another has it."""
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


@asynccontextmanager
async def locked(path: Path) -> AsyncIterator[None]:
    """Wait for a lock without blocking the event loop, so that the wait can be cancelled."""
    while (lock := try_lock(path)) is None:
        await asyncio.sleep(0.03)
    try:
        yield
    finally:
        lock.release()
