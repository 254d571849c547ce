"""The analyst, which turns each exchange into a report."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ctxchat.backends.base import Backend
from ctxchat.chat.view import RequestView
from ctxchat.context.rows import Row
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report


class Analyst:
    """It never runs a model, reloads one or changes how long it is kept."""

    def __init__(
        self,
        server: Backend,
        cache: Path | None,
        pending: Callable[[], Sequence[Exchange]] = tuple,
    ) -> None:
        """`pending` gives the calls that have begun and are not yet reported, oldest first.

        It may include the one being reported. `cache` is the folder for token counters.
        """
        self._server, self._cache, self._pending = server, cache, pending

    async def report(self, exchange: Exchange) -> Report:
        """Call it once for each exchange, one at a time. It raises nothing."""
        return Report(id=exchange.id, route=exchange.route, conversation=exchange.id)

    async def view(
        self,
        exchange: Exchange,
        report: Report,
        before: Exchange | None = None,
        *,
        forwarded: bool = False,
    ) -> RequestView:
        """The client's request for the panel, or with `forwarded` what our strategy made of it.

        `before` is the exchange of `report.previous`.
        """
        body = (forwarded and exchange.forwarded) or exchange.body
        return RequestView(
            model=report.model,
            strategy="",
            sentence=report.changes,
            tokens=report.read or 0,
            exact=report.exact,
            shares={},
            window=report.window or 0,
            rows=[Row("message", "body", body.decode(errors="replace"), 0)],
            path=exchange.route,
            body=lambda: body,
            prompt=lambda: None,
        )
