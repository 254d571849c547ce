"""The watcher, which joins the proxy, the captures and the analyst for either front."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

from ctxchat.backends.routes import ROUTES
from ctxchat.backends.routes.answers import read_answer
from ctxchat.backends.routes.reading import NO_MODEL_ROUTES
from ctxchat.config.file import Config
from ctxchat.context.view import RequestView
from ctxchat.core.log import explained
from ctxchat.core.paths import Paths
from ctxchat.fitting.trimmer import Trimmer
from ctxchat.models.events import Severity
from ctxchat.provision.server.connect import Connection, connect
from ctxchat.watch.analysis.analyst import Analyst
from ctxchat.watch.backlog import Backlog
from ctxchat.watch.captures.recording import Recording
from ctxchat.watch.captures.store import (
    Capture,
    CaptureStore,
    bare_report,
    captures_file,
    find_capture,
)
from ctxchat.watch.events import CallBegan, CallReported, Listener, WatchEvent, WatchNotice
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.proxy.messages import STOPPED, Began, Ended, Setup, Trouble, UnreadCall
from ctxchat.watch.proxy.process import ProxyProcess
from ctxchat.watch.report import Report
from ctxchat.watch.rewrites import Rewrites
from ctxchat.watch.upstream import past_the_proxy, server_for_capture

DEFAULT_PORT = 11435
QUEUED_CALLS = HELD_NOTICES = 64
HUNG_UP = "The client hung up before the answer ended."


class Watcher:
    """The calls of one capture, as they come or as they were stored.

    It is made by `start` or `reopen`, and ended by `close`.
    """

    def __init__(
        self, paths: Paths, config: Config, connection: Connection, capture: Capture
    ) -> None:
        self.config = config
        """Its host is the server's, even where `OLLAMA_HOST` names the proxy."""
        self.server = connection.server
        self.url: str | None = None
        """Where clients are to call. `None` for a capture that was reopened."""
        self.settings: Mapping[str, Any] = {}
        """What requests are trimmed by. Empty if they pass unchanged."""
        self._backlog = Backlog()
        self.analyst = Analyst(self.server, paths.cache, self._backlog.for_analyst)
        self._recording = Recording(CaptureStore(captures_file(paths)), capture, self._notice)
        self._proxy: ProxyProcess | None = None
        self._listeners: list[Listener] = []
        self._unheard: list[WatchNotice] = []
        self._rewrites: Rewrites | None = None
        self._to_store: asyncio.Queue[tuple[Exchange, bool]] = asyncio.Queue(QUEUED_CALLS)
        self._to_analyse: asyncio.Queue[int] = asyncio.Queue()
        self._tasks: list[asyncio.Task[None]] = []
        self._stopping = False
        self._proxy_ended = asyncio.Event()
        self._resources = AsyncExitStack()
        self._resources.push_async_callback(self._recording.close)
        self._resources.push_async_callback(connection.close)

    @classmethod
    async def start(
        cls,
        paths: Paths,
        config: Config,
        settings: Mapping[str, Any] = {},
        *,
        port: int = DEFAULT_PORT,
        program: str = "",
    ) -> "Watcher":
        """Reach the server and listen. Port 0 picks a free one. `program` labels the capture."""
        config = await past_the_proxy(paths, config, port)
        connection = await connect(paths, config.host, config.backend)
        host = connection.server.host
        watcher = cls(paths, config, connection, Capture.new(host.url, program))
        watcher.settings = settings
        try:
            if settings:
                await watcher._open_trimmer(paths)
            await watcher._serve(
                Setup(host.url, host.local, port, tuple(ROUTES), NO_MODEL_ROUTES, bool(settings))
            )
        except BaseException:
            await watcher.close()
            raise
        return watcher

    @classmethod
    async def reopen(cls, paths: Paths, config: Config, capture_id: int | None = None) -> "Watcher":
        """A stored capture, by default the newest. Nothing listens, and no server is needed."""
        capture = await find_capture(paths, capture_id)
        connection = await server_for_capture(paths, config, capture.server)
        watcher = cls(paths, config, connection, capture)
        watcher._recording.finished = True
        return watcher

    def stop(self) -> None:
        """Stop listening, and hang up on the calls in flight."""
        self._stopping = True
        if self._proxy:
            self._proxy.stop()

    async def finish(self) -> None:
        """Stop listening, and wait until every call has been reported."""
        await self._stop_proxy()
        await self._to_analyse.join()

    async def close(self) -> None:
        """Stop listening. Every call is stored, but one that is not yet analysed stays so."""
        self._listeners.clear()
        try:
            await self._stop_proxy()
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            await self._resources.aclose()

    async def proxy_ended(self) -> None:
        """Returns when the proxy's process has ended, which is a fault unless we stopped it."""
        await self._proxy_ended.wait()

    def listen(self, listener: Listener) -> None:
        """Listeners are called on the event loop, and must not block."""
        self._listeners.append(listener)
        while self._unheard:
            listener(self._unheard.pop(0))

    @property
    def capture(self) -> Capture:
        return self._recording.capture

    def pending(self) -> list[Exchange]:
        """The calls that have begun and are not yet reported, oldest first."""
        return self._backlog.calls()

    async def reports(
        self, *, after: int | None = None, before: int | None = None, limit: int = 200
    ) -> list[Report]:
        """A page, oldest first: the first ones `after` an id, or else the last `before` one."""
        return await self._recording.reports(after, before, limit)

    async def report(self, call: int) -> Report | None:
        found = await self.reports(after=call - 1, before=call + 1)
        return found[0] if found else None

    async def exchange(self, call: int) -> Exchange | None:
        """`None` if it was deleted. A call in flight has its request alone."""
        return await self._recording.exchange(call) or self._backlog.get(call)

    async def calls(self) -> AsyncIterator[tuple[Exchange, Report]]:
        """Every call that has a report, oldest first."""
        after = 0
        while page := await self.reports(after=after):
            for report in page:
                if exchange := await self.exchange(report.id):
                    yield exchange, report
            after = page[-1].id

    async def view(
        self, exchange: Exchange, report: Report, *, forwarded: bool = False
    ) -> RequestView:
        """A call for the panel, compared with the one before it in its conversation."""
        before = None if report.previous is None else await self.exchange(report.previous)
        return await self.analyst.view(exchange, report, before, forwarded=forwarded)

    async def delete(self, calls: Collection[int] | None = None) -> None:
        """Remove these calls for good, or all of this capture's."""
        await self._recording.delete(calls)

    async def _open_trimmer(self, paths: Paths) -> None:
        trimmer = await Trimmer.open(paths, self.config, self.settings)
        self._rewrites = Rewrites(trimmer, self.settings, self._notice)
        self._resources.push_async_callback(self._rewrites.close)

    async def _serve(self, setup: Setup) -> None:
        self._proxy = proxy = await ProxyProcess.start(setup)
        self._resources.push_async_callback(proxy.kill)
        self.url = f"http://127.0.0.1:{proxy.port}"
        work = self._receive(proxy), self._store(), self._analyse()
        self._tasks = [asyncio.create_task(each) for each in work]

    async def _stop_proxy(self) -> None:
        self.stop()
        if self._proxy:
            await self._proxy_ended.wait()
            await self._to_store.join()

    async def _receive(self, proxy: ProxyProcess) -> None:
        rewrites = self._rewrites
        try:
            while message := await proxy.receive():
                match message:
                    case Began(exchange):
                        expected = rewrites.begin(exchange, proxy.send) if rewrites else None
                        self._backlog.put(exchange, expected)
                        self._emit(CallBegan(exchange))
                    case Ended(exchange, hung_up):
                        exchange = rewrites.end(exchange) if rewrites else exchange
                        await self._to_store.put((exchange, hung_up))
                    case UnreadCall(in_flight):
                        self._backlog.unread_call_in_flight = in_flight
                    case Trouble(text):
                        self._notice(text)
            if not self._stopping:
                self._notice("The proxy's process has ended. Start watch again.", "error")
        finally:
            self._proxy_ended.set()

    async def _store(self) -> None:
        while True:
            exchange, hung_up = await self._to_store.get()
            try:
                # A client may hang up, or exit and so stop watch, right after the last line.
                if hung_up or exchange.fault == STOPPED:
                    is_whole = await asyncio.to_thread(_has_ending, exchange)
                    exchange = replace(
                        exchange, fault="" if is_whole else exchange.fault or HUNG_UP
                    )
                await self._recording.add(exchange)
                self._backlog.stored(exchange)
            except Exception as error:
                self._backlog.put(exchange)
                self._notice(str(explained(error, "storing a call")))
            self._to_analyse.put_nowait(exchange.id)
            self._to_store.task_done()

    async def _analyse(self) -> None:
        while True:
            call = await self._to_analyse.get()
            exchange = self._backlog.get(call)
            assert exchange
            report = bare_report(exchange, "its analysis failed")
            try:
                if self._backlog.is_emptied(call):
                    exchange = await self.exchange(call) or exchange
                report = await self.analyst.report(exchange)
                if self._rewrites:
                    self._rewrites.explain_untrimmed(exchange, report)
            except Exception as error:
                self._notice(str(explained(error, "the analysis of a call")))
            try:
                await self._recording.set_report(exchange, report)
            except Exception as error:
                self._notice(str(explained(error, "storing a report")))
            self._backlog.remove(call)
            self._emit(CallReported(exchange, report))
            self._to_analyse.task_done()

    def _notice(self, text: str, severity: Severity = "warning") -> None:
        if not self._listeners and len(self._unheard) < HELD_NOTICES:
            self._unheard.append(WatchNotice(text, severity))
        self._emit(WatchNotice(text, severity))

    def _emit(self, event: WatchEvent) -> None:
        for listener in self._listeners:
            try:
                listener(event)
            except Exception as error:
                explained(error, "showing a call")


def _has_ending(exchange: Exchange) -> bool:
    return read_answer(exchange.route, exchange.answer, exchange.status).ending is not None
