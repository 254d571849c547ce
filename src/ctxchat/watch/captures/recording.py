"""One capture, as it is written and read. What the disk refuses is kept in memory."""

import sys
from collections.abc import Callable, Collection, Iterable

from ctxchat.core.display import byte_size
from ctxchat.core.errors import StoreError
from ctxchat.core.log import explained
from ctxchat.watch.captures.store import Capture, CaptureStore
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report

MEMORY_BYTES = 100_000_000


class Recording:
    """One capture, on disk and, for calls that the disk refuses, in memory.

    It is stored with its first call, so a run that sees none leaves nothing.
    """

    def __init__(self, disk: CaptureStore, capture: Capture, warn: Callable[[str], None]) -> None:
        self.capture = capture
        """Its id is 0 until something of it is on disk."""
        self.finished = False
        """No more reports will come, so calls without one are listed too."""
        self._disk, self._warn = disk, warn
        self._memory = CaptureStore(None, MEMORY_BYTES)
        self._memory_capture = Capture.new(capture.server)
        self._disk_failing = False
        self._warned_of_limit = False

    async def close(self) -> None:
        await self._disk.close()
        await self._memory.close()

    async def add(self, exchange: Exchange) -> None:
        try:
            if not self.capture.id:
                self.capture = await self._disk.numbered(self.capture)
            deleted = await self._disk.add(self.capture, exchange)
        except StoreError as error:
            self._disk_failed(error)
            await self._memory.add(self._memory_capture, exchange)
            return
        if deleted and not self._warned_of_limit:
            self._warned_of_limit = True
            limit = byte_size(self._disk.max_bytes)
            self._warn(f"The captures have reached {limit}, so the oldest calls are being deleted.")

    async def set_report(self, exchange: Exchange, report: Report) -> None:
        if await self._memory.set_report(0, report) or not self.capture.id:
            return
        try:
            await self._disk.set_report(self.capture.id, report)
            self._disk_failing = False
        except StoreError as error:
            self._disk_failed(error)
            await self._hold(exchange, report)

    async def hold_all(self, calls: Iterable[tuple[Exchange, Report]]) -> None:
        """Keep a finished capture in memory only. However large it is, no call is deleted."""
        self._memory.max_bytes = sys.maxsize
        for exchange, report in calls:
            await self._hold(exchange, report)

    async def exchange(self, call: int) -> Exchange | None:
        if (found := await self._memory.exchange(0, call)) or not self.capture.id:
            return found
        return await self._disk.exchange(self.capture.id, call)

    async def reports(self, after: int | None, before: int | None, limit: int) -> list[Report]:
        found = await self._memory.reports(0, after, before, limit)
        if capture := self.capture.id:
            found += await self._disk.reports(capture, after, before, limit, bare=self.finished)
        found.sort(key=lambda report: report.id)
        return found[-limit:] if after is None else found[:limit]

    async def delete(self, calls: Collection[int] | None) -> None:
        await self._memory.delete(0, calls)
        if self.capture.id:
            await self._disk.delete(self.capture.id, calls)

    async def _hold(self, exchange: Exchange, report: Report) -> None:
        await self._memory.add(self._memory_capture, exchange)
        await self._memory.set_report(0, report)

    def _disk_failed(self, error: StoreError) -> None:
        if not self._disk_failing:
            self._disk_failing = True
            shown = explained(error, "storing a capture")
            self._warn(f"{shown} Calls still pass, and are kept in memory until watch ends.")
