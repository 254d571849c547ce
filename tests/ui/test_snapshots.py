"""How each screen looks. After a change that is meant, run pytest with --snapshot-update."""

import asyncio
import threading
import time
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest
from textual.widgets import Input, TextArea

from ctxchat.config.file import Config
from ctxchat.ui.app import CtxchatApp
from tests.driver import SMALL, WIDE, Driver, launch, seed
from tests.registries import Registries, hide_ollama
from tests.scripted import MODEL, Model
from tests.ui.watching import WINDOW, CaptureApp, WatchDriver, capture, forgetting

CHAT = [
    *("The gateway returns 502s since we deployed 2.31.", "Start with the upstream's own logs."),
    *("The ticket is OPS-4471. Node-4 is drained.", "Good. Watch the retries on the others."),
    *("我们的数据库连接池已经满了。", "请先检查有没有长时间空闲的事务。"),
    *("La cola de pagos también está lenta.", "Entonces mide primero esa llamada externa."),
    *("The pool has 50 connections.", "That is small for this much traffic."),
    "How do I find idle transactions?",
    "Ask **Postgres**:\n\n```sql\nSELECT pid FROM pg_stat_activity\nWHERE state = 'idle';\n```",
]
SIZES = pytest.mark.parametrize("size", [WIDE, SMALL], ids=["wide", "small"])


@pytest.fixture
def look(snap_compare, config, monkeypatch):
    ticks = count(0, 0.25)
    clock = SimpleNamespace(monotonic=lambda: next(ticks), time=time.time)
    monkeypatch.setattr("ctxchat.models.model_call.time", clock)

    def compare(*steps, size=WIDE, texts=CHAT, config=config, ready=True, **settings):
        """A step is a key, or text after `>` to enter, `+` to type or `?` to wait for."""

        async def before(pilot):
            ui = Driver(pilot)
            await ui.until(lambda: ui.chat and (ui.session.ready or not ready))
            await ui.settle()
            for step in steps:
                verb = {">": ui.send, "+": ui.type, "?": ui.see}.get(step[0])
                await (verb(step[1:]) if verb else ui.press(step))
            await (ui.rest() if ready else ui.settle())
            for field in (
                *ui.app.screen.query(TextArea),
                *ui.chat.screen.query(TextArea),
                *ui.app.screen.query(Input),
            ):
                field.cursor_blink = False
                # A cached line would keep the cursor as the last blink left it.
                field.notify_style_update()
                field.refresh()

        if texts:
            asyncio.run(seed(texts, "Gateway outage", **settings))
        app = CtxchatApp(launch(config, resume=True))
        return snap_compare(app, terminal_size=size, run_before=before)

    return compare


@pytest.mark.parametrize("key", ["f2", "f3", "f4", "f5", "f6"])
def test_strategy(look, key):
    assert look(key, *["?in the summary"] * (key == "f4"), "+What was the ticket?", budget=480)


@SIZES
@pytest.mark.parametrize("theme", ["dark", "light"])
def test_theme(look, config, size, theme):
    assert look(
        ">And then?", size=size, config=replace(config, theme=theme), strategy="window", last=4
    )


def test_high_contrast(look, config):
    assert look("ctrl+o", size=SMALL, config=replace(config, theme="high-contrast"))


@SIZES
def test_empty(look, size):
    assert look(size=size, texts=())


@SIZES
def test_overflow(look, size):
    assert look(">One more", "?does not fit", size=size, strategy="full", num_ctx=512)


SCREENS = {
    "json": ["ctrl+o", "f7"],
    "prompt": ["ctrl+o", "f7", "f7"],
    "chart": [">one", ">two", "f2", ">three", ">/tab chart"],
    "calls": [">one", ">/tab calls"],
    "past": [">one", ">two", "tab", "enter", "?Sent for"],
    "menu": ["+/s"],
    "help": ["f1"],
    "reference": ["f1", "f1"],
    "palette": ["ctrl+p"],
    "search": ["ctrl+r", "+idle"],
    "models": ["ctrl+l", "?will not fit"],
    "settings": ["f9"],
    "summary": ["f4", "?in the summary", ">/summary"],
    "why": ["f2", ">/why OPS-4471"],
    "compare": ["+And then?", "f8", "?total", "?first token"],
    "delete": [">/delete"],
    "themes": [">/theme"],
}


@pytest.mark.parametrize("name", SCREENS)
def test_screen(look, scripted, name):
    scripted.models["gemma3:27b"] = Model(size=17 * 10**9)
    assert look(*SCREENS[name], size=SMALL)


@pytest.mark.parametrize(
    ("size", "theme"), [(WIDE, "dark"), (SMALL, "light")], ids=["wide", "small"]
)
def test_watch(snap_compare, config, scripted, size, theme):
    async def before(pilot):
        ui = WatchDriver(pilot)
        await ui.see("The model never read")
        await ui.settle()

    scripted.use(MODEL, WINDOW)
    stored = asyncio.run(capture(config, forgetting()))
    app = CaptureApp(replace(config, theme=theme), replace(stored, server="http://a-server"))
    assert snap_compare(app, terminal_size=size, run_before=before)


def test_no_ollama(look, monkeypatch, tmp_path):
    hide_ollama(monkeypatch, tmp_path / "bin")
    assert look("?Set up ctxchat", size=SMALL, texts=(), config=Config(), ready=False)


@pytest.mark.parametrize("steps", [(), ("enter", "?50%")], ids=["offer", "pull"])
def test_no_model(look, monkeypatch, steps):
    monkeypatch.setattr(
        "ctxchat.core.progress.Progress.speed", property(lambda _: 2e7, lambda *_: None)
    )
    server = Registries(halfway=threading.Event()).start()
    try:
        config = Config(host=server.url)
        assert look("?Get a model", *steps, size=SMALL, texts=(), config=config, ready=False)
    finally:
        server.stop()
