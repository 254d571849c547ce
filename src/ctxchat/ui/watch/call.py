"""All that the screen shows of one call, read from its capture."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ctxchat.backends.routes import UnreadableRequest, read_request
from ctxchat.context.view import RequestView
from ctxchat.core.display import one_line
from ctxchat.core.records import PromptMessage
from ctxchat.core.tools import text_with_calls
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
    messages: Mapping[int, PromptMessage]
    """By their indexes in the client's own list."""


async def read_call(watcher: Watcher, call: int) -> ShownCall | None:
    """A call from the capture, or `None` if it was deleted."""
    stored = await watcher.report(call)
    if not (exchange := await watcher.exchange(call)):
        return None
    report = stored or await asyncio.to_thread(outline, exchange)
    before = None if report.previous is None else await watcher.exchange(report.previous)
    view, forwarded = _brief(await watcher.view(exchange, report, before), report), None
    if stored and exchange.forwarded is not None:
        forwarded = await watcher.view(exchange, report, before, forwarded=True)
        forwarded = _brief(forwarded, report)
    messages = await asyncio.to_thread(_messages, exchange) if report.findings else {}
    return ShownCall(exchange, report, stored is None, view, forwarded, messages)


def outline(exchange: Exchange) -> Report:
    """What can be said of a call before its analysis."""
    try:
        request = read_request(exchange.route, exchange.body).request
    except UnreadableRequest:
        return Report(id=exchange.id, route=exchange.route)
    title = one_line(text_with_calls(request.messages[-1])) if request.messages else ""
    return Report(id=exchange.id, route=exchange.route, model=request.model, title=title)


def _brief(view: RequestView, report: Report) -> RequestView:
    """The view without what the findings already say. An uncounted one gets its blocks' sum."""
    since = f"since call {report.previous}: " if report.previous and report.changes else ""
    refusal = view.refusal and "The server refused it, so the model read nothing."
    view = replace(view, sentence=since + report.changes, refusal=refusal)
    if view.tokens:
        return view
    tokens = report.sent or sum(block.tokens for block in view.blocks if block.counts)
    return replace(view, tokens=tokens, shares={"history": tokens})


def _messages(exchange: Exchange) -> dict[int, PromptMessage]:
    try:
        read = read_request(exchange.route, exchange.body)
    except UnreadableRequest:
        return {}
    pairs = zip(read.indexes, read.request.messages, strict=True)
    return {index: message for index, message in reversed(list(pairs)) if index is not None}
