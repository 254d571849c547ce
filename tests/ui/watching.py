"""Captures to open in the app of `watch`, and a driver for it."""

import json
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime

from ctxchat.backends.host import Host
from ctxchat.backends.kinds import unreached_backend
from ctxchat.core.paths import Paths
from ctxchat.provision.server.connect import Connection, connect
from ctxchat.ui.watch.app import WatchApp
from ctxchat.watch.analysis.analyst import Analyst
from ctxchat.watch.captures.store import Capture, CaptureStore, captures_file
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.watcher import Watcher
from tests.driver import WIDE, Driver, launch
from tests.scripted import MODEL, count, render

WINDOW = 256
NOON = datetime(2025, 1, 6, 12).timestamp()
TALK = [
    *("My name is Ada, and I run the night shift.", "Hello, Ada."),
    *("Which pump failed on Monday?", "Pump four lost its seal."),
    *("Order two spare seals for it.", "Two seals are on order."),
    *("When does the delivery come?", "On Thursday morning."),
    *("What is my name?", "You have not told me."),
]


def messages_of(texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def body_of(texts, **more):
    sent = {"model": MODEL, "messages": messages_of(texts), "options": {"num_ctx": WINDOW}}
    return json.dumps(sent | more).encode()


def exchange_of(number, texts, forwarded=None):
    """The last text is the reply, from a server that drops old messages as Ollama does."""
    *asked, reply = texts
    read = messages_of(forwarded or asked)
    while count(render(read)) > WINDOW:
        read = read[1:]
    counts = {"prompt_eval_count": count(render(read)), "eval_count": count(reply)}
    counts |= {"prompt_eval_duration": 2 * 10**8, "eval_duration": 3 * 10**8}
    answer = {"message": {"content": reply}, "done": True, "done_reason": "stop", **counts}
    return Exchange(
        id=number,
        route="/api/chat",
        client="agent",
        started=NOON + number,
        body=body_of(asked),
        forwarded=forwarded and body_of(forwarded),
        status=200,
        answer=json.dumps(answer).encode(),
        total_s=0.5,
    )


def forgetting():
    return [exchange_of(n, TALK[: 2 * n]) for n in range(1, len(TALK) // 2 + 1)]


async def capture(config, exchanges):
    """Analyse and store the calls, as a run of `watch` would have."""
    paths = Paths.find()
    connection = await connect(paths, config.host, config.backend)
    analyst = Analyst(connection.server, paths.cache)
    async with CaptureStore(captures_file(paths)) as store:
        stored = await store.numbered(Capture.new(config.host))
        for exchange in exchanges:
            await store.add(stored, exchange)
            await store.set_report(stored.id, await analyst.report(exchange))
    await connection.close()
    return stored


class CaptureApp(WatchApp, inherit_bindings=False):
    """For a snapshot, whose app is made before there is an event loop."""

    def __init__(self, config, stored):
        connection = Connection(unreached_backend(Host.parse(config.host)))
        self._watcher = Watcher(Paths.find(), config, connection, stored)
        super().__init__(launch(config), self._watcher)

    async def on_unmount(self):
        await self._watcher.close()


class WatchDriver(Driver):
    @property
    def watching(self):
        return self.app.watching

    @property
    def selected(self):
        return self.watching.shown and self.watching.shown.report.id

    async def keys(self, text):
        await self.pilot.press(*text)
        await self.press("enter")

    def _calm(self):
        if self.app.chat:
            return super()._calm()
        ui = self.watching
        working = [w for w in self.app.workers if not w.is_finished]
        loops = ui.batcher, ui.reader, ui.calls.reader, ui.panel.filler
        in_dialog = self.app.screen is not ui.screen
        finder = getattr(self.app.screen, "finder", None)
        idle = not any(loop and loop.running for loop in (*loops, finder))
        return ui.screen.is_mounted and idle and self.app.input.idle and (in_dialog or not working)


@asynccontextmanager
async def watching(config, size=WIDE, live=False):
    """On the newest capture, or `live` on a proxy of its own."""
    paths = Paths.find()
    opening = Watcher.start(paths, config, port=0) if live else Watcher.reopen(paths, config)
    watcher = await opening
    try:
        app = WatchApp(launch(replace(config, background=False)), watcher)
        async with app.run_test(size=size) as pilot:
            driver = WatchDriver(pilot)
            await driver.settle()
            yield driver
    finally:
        await watcher.close()
