"""Running tools in the app: approvals, steps, `/tools` and `/result`."""

import json
import sys
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from ctxchat.chat.tool_results import REFUSED
from ctxchat.core.mcp_server import McpServer
from tests.driver import SMALL, WIDE, running
from tests.scripted import MODEL, Model

TOOL = {"name": "weather", "parameters": {"type": "object", "properties": {}}}
READ = ("read", {"path": "notes.txt"})
ASKING = "Run this tool?"


@pytest.fixture(autouse=True)
def model(scripted):
    scripted.models[MODEL] = Model(capabilities=("completion", "tools"))


@pytest.fixture
def log(tmp_path):
    """The names of the tools that ran."""
    (file := tmp_path / "calls").touch()
    return file


@pytest.fixture
def serving(config, log):
    @asynccontextmanager
    async def app(size=WIDE, more=0, others=(), pause=0, **how):
        args = (str(Path(__file__).with_name("mcp_server.py")), str(log), str(more))
        servers = (McpServer("files", sys.executable, args), *others)
        delays = replace(config.delays, before_approval=pause)
        async with running(replace(config, mcp=servers, delays=delays), size, **how) as ui:
            await ui.until(lambda: ui.session.tools.enabled)
            yield ui

    return app


async def asked(ui, text="What is in it?"):
    await ui.enter(text)
    await ui.see(ASKING)


def offered(scripted):
    return [tool["function"]["name"] for tool in scripted.last.get("tools", ())]


async def test_a_call_is_refused_then_allowed_and_each_step_streams(serving, scripted, log):
    scripted.say("", calls=[("read", {"path": "secret.txt"})])
    scripted.say("", calls=[READ])
    release = scripted.hold("It has twelve lines.")
    async with serving() as ui:
        await asked(ui)
        await ui.see("read on the server files")
        await ui.press("tab", "n")
        await ui.see('  "path": "notes.txt"')
        assert REFUSED in ui.texts and REFUSED.split(".")[0] in ui.screen
        assert not log.read_text() and ui.chat.composer.has_focus
        await ui.press("tab", "y")
        await ui.see("It has t")
        await ui.until(lambda: ui.chat.panel.view.body() == scripted.replies[-1])
        assert "│ line 2" in ui.screen and "│ line 3" not in ui.screen and ASKING not in ui.screen
        release.set()
        await ui.answered()
        assert log.read_text() == "read\n" and ui.draft == ""
        await ui.enter("/tab calls")
        await ui.see("step 3")


async def test_typing_never_answers(serving, scripted, log):
    scripted.say("", calls=[READ])
    async with serving(pause=600) as ui:
        await asked(ui)
        await ui.press("y", "tab", "a", "n", "enter")
        await ui.click("always in this chat")
        assert "queued: yan" in ui.screen and ui.session.tools.waiting and not log.read_text()


async def test_long_arguments_scroll_and_are_inert(serving, scripted):
    arguments = {"text": "[bold]x\x1b[31m\u200b", "lines": list(range(40)), "last": "the end"}
    scripted.say("", calls=[("read", arguments)])
    async with serving(SMALL) as ui:
        await asked(ui)
        await ui.see(r'  "text": "[bold]x\u001b[31m\u200b"')
        await ui.see("there is more")
        await ui.press("tab", "end")
        await ui.see('"last": "the end"')
        await ui.press("escape")
        await ui.see("no result for read")
        assert ASKING not in ui.screen and ui.draft == "" and ui.chat.composer.has_focus


async def test_a_stopped_tool_has_an_unknown_outcome_and_asks_again(serving, scripted, log):
    for _ in range(2):
        scripted.say("", calls=[("hang", {})])
    async with serving(SMALL) as ui:
        await asked(ui)
        await ui.press("tab", "a")
        await ui.see("▶ running")
        await ui.press("escape")
        await ui.see("outcome unknown: it was stopped")
        await ui.answered()
        assert ui.draft == ""
        await asked(ui, "/regenerate")
        await ui.see("may already have run")


async def test_another_chat_goes_on_while_one_waits(serving, scripted, log):
    release = scripted.hold("Let me look.", calls=[READ])
    async with serving() as ui:
        await ui.enter("What is in it?")
        await ui.see("Let me")
        await ui.press("ctrl+n")
        release.set()
        await ui.see("a tool waits for your approval")
        await ui.send("Hello")
        assert ui.texts == ["Hello", "Noted."] and ASKING not in ui.screen
        await ui.press("ctrl+r")
        await ui.see("! waits for approval")
        await ui.press("enter")
        await ui.see(ASKING)
        await ui.click("once")
        await ui.answered()
        assert log.read_text() == "read\n"


async def test_the_list_turns_off_pins_and_takes_back_an_always(serving, scripted, tmp_path):
    scripted.say("", calls=[READ, READ])
    async with serving(SMALL, others=[McpServer("gone", str(tmp_path / "absent"))]) as ui:
        await asked(ui)
        await ui.enter("/always")
        await ui.answered()
        await ui.enter("/tools")
        await ui.see("read  always allowed")
        costs = list(map(ui.plan.history.counter.tool, ui.plan.request.tools))
        assert f"2 tools, {sum(costs)} tokens" in ui.screen and f" {costs[0]} " in ui.screen
        await ui.see("The MCP server gone did not start")
        await ui.press("down", "down", "a", "p", "down", "space")
        for text in ("read  pinned", "hang  off", "Never answer."):
            await ui.see(text)
        assert "always allowed" not in ui.screen
        await ui.press("escape")
        await ui.send("And now?")
        assert offered(scripted) == ["read"]
        await ui.enter("/tools")
        await ui.see("read  pinned")
        await ui.press("down", "enter")
        await ui.see("0 tools, 0 tokens")


async def test_many_tools_that_are_left_out_are_one_row_that_opens(serving):
    async with serving(more=20, settings={"strategy": "compact", "budget": 1500}) as ui:
        await ui.see("tools left out ▸")
        assert "left out: spare" not in ui.screen
        await ui.click("tools left out ▸")
        await ui.see("left out: spare")


async def test_results_are_typed_in_for_the_tools_of_a_file(config, scripted, tmp_path):
    (file := tmp_path / "tools.json").write_text(json.dumps([TOOL]))
    scripted.say("", calls=[("weather", {"city": "Oslo"}), ("weather", {"city": "Bergen"})])
    async with running(config) as ui:
        await ui.enter("/tools")
        await ui.see("There are no tools yet")
        await ui.enter(f"/tools {file}")
        await ui.send("Is it cold?")
        for result in ("-4 C", "2 C"):
            await ui.see("no result for weather")
            await ui.enter(f"/result {result}")
        await ui.see("Noted.")
        assert ui.texts[2:] == ["-4 C", "2 C", "Noted."]


async def test_a_result_that_does_not_fit_is_not_taken_for_the_draft(serving, scripted):
    scripted.say("Let me look. " * 150, calls=[READ])
    async with serving(settings={"strategy": "full", "num_ctx": 1024}) as ui:
        await asked(ui)
        await ui.enter("/allow")
        await ui.see("This does not fit")
        assert "results are kept" in ui.screen and "your draft stays" not in ui.screen
