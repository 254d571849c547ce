"""The app of `ctxchat watch`."""

import asyncio
import json
from dataclasses import replace

import httpx
from textual.events import AppBlur, AppFocus

from ctxchat.core.paths import Paths
from ctxchat.ui.watch.index import CallIndex, Slot
from ctxchat.watch.captures.store import list_captures
from tests.driver import SMALL, said
from tests.ui.watching import TALK, WINDOW, body_of, capture, exchange_of, forgetting, watching

HOSTILE = "[b]x[/b] [@click=app.quit]y \x1b[2J\x9b31m \u202e 你好"


async def test_calls_are_listed_in_flight_and_a_chat_leaves_the_proxy_serving(config, scripted):
    tool = {"type": "function", "function": {"name": "order", "parameters": {"type": "object"}}}
    options = {"num_ctx": 2048, "temperature": 0.25}
    async with watching(config, live=True) as ui, httpx.AsyncClient(trust_env=False) as client:
        url = ui.watching.watcher.url
        assert f"OLLAMA_HOST={url} " in ui.screen and f"OPENAI_BASE_URL={url}/v1" in ui.screen

        def post(texts):
            body = body_of(texts, options=options, tools=[tool])
            return client.post(f"{url}/api/chat", content=body, timeout=30)

        ui.app.post_message(AppBlur())  # The user is in the program's terminal.
        release = scripted.hold(TALK[1])
        call = asyncio.create_task(post(TALK[:1]))
        await ui.see("In flight")
        await ui.see("My name is Ada")
        release.set()
        await call
        await ui.see("Hello, Ada.")
        assert "In flight" not in ui.screen
        await post(TALK[:3])
        await ui.until(lambda: ui.selected == 2)
        ui.app.post_message(AppFocus())
        await ui.settle()

        await ui.press("c")
        await ui.see("back to the calls")
        settings = ui.session.settings
        assert ui.texts == [*TALK[:3], "Noted."] and (settings.num_ctx, settings.temperature) == (
            2048,
            0.25,
        )
        assert json.loads(settings.tools) == [tool]
        await post(TALK[:5])
        await ui.press("f2")
        await ui.send("Who am I?")
        assert said(scripted.replies[-1]) == "Who am I?"
        await ui.pilot.resize_terminal(5, 30)
        await ui.settle()
        await ui.press("ctrl+y")
        await ui.pilot.resize_terminal(*SMALL)
        await ui.until(lambda: ui.selected == 3)
        await ui.see("3 calls")


async def test_the_lost_message_is_named_and_can_be_asked_about(config):
    await capture(config, forgetting())
    async with watching(config) as ui:
        assert ui.selected == 5 and "The model never read" in ui.screen
        assert "never read: My name is Ada" in ui.screen
        await ui.keys("/why night shift")
        assert ui.dialog == "Why, in call 5: night shift" and "dropped" in ui.screen
        await ui.press("escape", "enter", "home", "enter")
        assert ui.dialog.startswith("user") and TALK[0] in ui.screen
        await ui.press("escape", "escape", "home")
        assert ui.selected == 1 and "never read" not in ui.screen
        await ui.press("n")
        assert ui.watching.shown.report.findings
        await ui.press("right")
        assert ui.watching.panel.json.text.count("content") == 2 * ui.selected - 1
        await ui.press("right", "right")
        assert f"limit {WINDOW}" in ui.screen and "not read" in ui.screen


async def test_both_forms_are_shown_and_captures_are_reopened_and_deleted(config):
    await capture(config, forgetting()[:2])
    await capture(config, [exchange_of(1, TALK, forwarded=["Summary: Ada.", "Ok.", TALK[-2]])])
    async with watching(config) as ui:
        assert "trimmed: My name is Ada" in ui.screen and "Summary: Ada." not in ui.screen
        await ui.press("f")
        assert "Summary: Ada." in ui.screen and "My name is Ada" not in ui.screen
        await ui.press("ctrl+r", "down", "enter")
        assert ui.selected == 2 and "capture 1" in ui.screen
        await ui.press("d", "2")
        assert ui.selected == 1 and "Which pump" not in ui.screen
        await ui.press("d", "4")
        assert "no calls left" in ui.screen
        assert [each.id for each in await list_captures(Paths.find())] == [2]


async def test_text_stays_text_at_any_size(config):
    hostile = replace(exchange_of(2, [HOSTILE, HOSTILE]), client=HOSTILE)
    garbage = replace(exchange_of(1, TALK[:2]), body=b"\xff{" + HOSTILE.encode(), status=400)
    await capture(config, [garbage, hostile])
    async with watching(config, SMALL) as ui:
        assert "[b]x[/b] [@click=app.quit]y ␛[2J" in ui.screen
        for size, key in [((3, 2), "up"), ((30, 6), "enter"), ((96, 4), "escape"), (SMALL, "end")]:
            await ui.pilot.resize_terminal(*size)
            await ui.press(key)
            assert not {"\x1b", "\x9b", "\u202e"} & {*ui.screen}
            assert not ui.watching.notice.text
        assert ui.selected == 2


def test_the_index_groups_calls_by_conversation_and_finds_the_next_finding():
    index = CallIndex()
    for call, conversation in [(3, 1), (2, 2), (1, 1), (3, 1), (4, 2)]:
        index.add(Slot(conversation, call), flagged=call > 2)
    assert list(index) == [(1, 0), (1, 1), (1, 3), (2, 0), (2, 2), (2, 4)] and index.calls == 4
    assert index.next_flagged(Slot(1, 3), 1) == index.next_flagged(Slot(1, 1), -1) == (2, 4)
    index.remove(Slot(1, 1))
    index.remove(Slot(1, 3))
    assert list(index) == [(2, 0), (2, 2), (2, 4)] and index.flagged == 1
