"""From a watcher's calls to an `Export`, and back."""

from typing import Self

from ctxchat.config.file import Config
from ctxchat.context.view import RequestView
from ctxchat.core.paths import Paths
from ctxchat.provision.server.connect import Connection
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.export.lines import Export, ExportedCall
from ctxchat.watch.report import Report
from ctxchat.watch.upstream import server_for_capture
from ctxchat.watch.watcher import Watcher


async def export_of(watcher: Watcher) -> Export:
    calls = [await _exported(watcher, *call) async for call in watcher.calls()]
    return Export(watcher.capture, calls)


async def _exported(watcher: Watcher, exchange: Exchange, report: Report) -> ExportedCall:
    request, view = exchange.body.decode(errors="replace"), await watcher.view(exchange, report)
    call = ExportedCall(exchange.without_bodies(), request, None, report, view.blocks, ())
    if exchange.forwarded:
        call.forwarded = exchange.forwarded.decode(errors="replace")
        call.forwarded_blocks = (await watcher.view(exchange, report, forwarded=True)).blocks
    return call


class OpenedExport(Watcher):
    """An exported capture. It is held in memory, and does not join the stored ones."""

    def __init__(
        self, paths: Paths, config: Config, connection: Connection, export: Export
    ) -> None:
        super().__init__(paths, config, connection, export.capture)
        self._exported = {call.report.id: call for call in export.calls}

    @classmethod
    async def open(cls, paths: Paths, config: Config, export: Export) -> Self:
        opened = cls(paths, config, await server_for_capture(paths, config, ""), export)
        await opened._recording.hold_all((call.exchange, call.report) for call in export.calls)
        return opened

    async def view(
        self, exchange: Exchange, report: Report, *, forwarded: bool = False
    ) -> RequestView:
        """A call keeps the blocks that it came with, since its model may not be here."""
        call = self._exported[report.id]
        blocks = call.forwarded_blocks if forwarded else call.blocks
        return await self.analyst.view(exchange, report, forwarded=forwarded, blocks=blocks)
