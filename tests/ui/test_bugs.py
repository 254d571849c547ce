"""A bug in one part of the app is a notice and a line in the log, and the chat goes on."""

import asyncio

import pytest

from ctxchat.chat.session import Session
from ctxchat.core.log import log_to
from ctxchat.core.paths import Paths
from ctxchat.ui.app import CtxchatApp, run_app
from tests.driver import Driver, launch, running
from tests.scripted import MODEL


def broken(*args, **kwargs):
    raise KeyError("private words")


def headless(monkeypatch, user):
    """Has `run_app` run without a terminal, with `user` at the keys."""
    run = CtxchatApp.run_async
    monkeypatch.setattr(
        CtxchatApp, "run_async", lambda app: run(app, headless=True, auto_pilot=user)
    )
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("sys.setswitchinterval", lambda seconds: None)


@pytest.fixture
def log_file():
    log_to(file := Paths.find().log_file)
    yield file
    log_to(None)


async def test_self_is_not_a_setting(config):
    async with running(config) as ui:
        await ui.enter("/set self 1")
        assert "self is not a setting" in ui.notice and ui.app.is_running


@pytest.mark.parametrize(
    ("part", "keys", "doing"),
    [
        ("ui.commands.view.Help", ["f1"], "/help"),
        ("ui.widgets.transcript.Transcript.action_page", ["pageup"], "/page-up"),
        ("chat.session.Session.plan", ["a"], "the preview"),
        ("ui.widgets.text_view.TextView.show", ["f7"], "the panel"),
    ],
)
async def test_a_bug_is_a_notice(config, monkeypatch, log_file, part, keys, doing):
    async with running(config) as ui:
        with monkeypatch.context() as patch:
            patch.setattr(f"ctxchat.{part}", broken)
            await ui.press(*keys)
            assert f"A bug in ctxchat stopped {doing} (KeyError)" in ui.notice
        await ui.send("Hello")
        assert ui.texts[-1] == "Noted." and "Hello" in ui.request
    logged = log_file.read_text()
    assert f"{doing} failed unexpectedly: KeyError" in logged and "private words" not in logged


@pytest.mark.parametrize(("end", "status"), [(CtxchatApp.exit, 0), (CtxchatApp.panic, 1)])
def test_a_crash_exits_with_1(config, monkeypatch, end, status):
    async def until_the_end(pilot):
        end(pilot.app)

    headless(monkeypatch, until_the_end)
    with pytest.raises(SystemExit) as ended:
        run_app(launch(config))
    assert ended.value.code == status


async def test_a_bug_while_sending_gives_the_draft_back(config, monkeypatch):
    async with running(config) as ui:
        monkeypatch.setattr("ctxchat.chat.session.Session.send", broken)
        await ui.send("Hello")
        assert "A bug in ctxchat stopped /send" in ui.notice and ui.draft == "Hello"


@pytest.mark.parametrize("flags", [(), ("--incognito",)])
def test_an_incognito_run_writes_no_log(cli, monkeypatch, home, flags):
    async def meet_a_bug(pilot):
        ui = Driver(pilot)
        await ui.until(lambda: ui.chat and ui.session.ready)
        await ui.send("Hello")
        await ui.press("f1")
        await ui.see("A bug in ctxchat")
        pilot.app.exit()

    headless(monkeypatch, meet_a_bug)
    monkeypatch.setattr("ctxchat.ui.commands.view.Help", broken)
    monkeypatch.setattr("ctxchat.cli.main.on_terminal", lambda *streams: True)
    assert cli("--model", MODEL, *flags).status == 0
    written = [file for file in home.rglob("*") if file.is_file()]
    assert not written if flags else Paths.find().log_file in written


async def test_a_refusal_that_comes_after_a_change_of_chat_names_its_own(config, monkeypatch):
    costs, asked, changed = Session.costs, asyncio.Event(), asyncio.Event()

    async def slow_costs(session, plan, *, wait=True):
        if wait:
            asked.set()
            await changed.wait()
        return await costs(session, plan, wait=wait)

    monkeypatch.setattr(Session, "costs", slow_costs)
    async with running(config) as ui:
        await ui.enter("/set num-ctx 512")
        first = ui.session
        ui.chat.composer.set_value("word " * 600)
        await ui.pilot.press("enter")
        await asked.wait()
        await ui.pilot.press("ctrl+n")
        await ui.until(lambda: ui.session is not first)
        changed.set()
        await ui.until(lambda: "too many" in ui.notice)
        assert ui.notice.startswith(f"× In {first.chat.name}") and "does not fit" not in ui.screen
