"""The database, for a command that needs nothing else."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ctxchat.core.paths import Paths
from ctxchat.store.store import Store

T = TypeVar("T")


def with_store(work: Callable[[Store], Awaitable[T]]) -> T:
    async def run() -> T:
        async with await Store.open(Paths.find().database) as store:
            return await work(store)

    return asyncio.run(run())
