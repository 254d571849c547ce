"""All that the screen shows of one call, read from its capture."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ctxchat.context.view import RequestView
from ctxchat.core.blocks import Block
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report
from ctxchat.watch.watcher import Watcher


@dataclass(frozen=True, eq=False)
class ShownCall:
    exchange: Exchange
    report: Report
    in_flight: bool
    view: RequestView
    forwarded_view: RequestView | None
    """Set if ctxchat changed the request on its way."""

    @cached_property
    def messages(self) -> Mapping[int, Block]:
        """By their indexes in the client's own list. Of several parts, the first with text."""
        found: dict[int, Block] = {}
        for block in self.view.blocks:
            index = block.source.message
            if block.kind != "message" or index is None:
                continue
            if index not in found or not found[index].text:
                found[index] = block
        return found


async def read_call(watcher: Watcher, call: int) -> ShownCall | None:
    """A call from the capture, or `None` if it was deleted."""
    stored = await watcher.report(call)
    if not (exchange := await watcher.exchange(call)):
        return None
    report = stored or await watcher.analyst.outline(exchange)
    view, forwarded = await watcher.view(exchange, report), None
    if stored and exchange.forwarded is not None:
        forwarded = await watcher.view(exchange, report, forwarded=True)
    return ShownCall(exchange, report, stored is None, view, forwarded)
