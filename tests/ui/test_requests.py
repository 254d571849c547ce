"""Past requests, the chart, replays and /compare."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from ctxchat.chat.past_calls import view_of_call
from ctxchat.chat.session import Session
from ctxchat.core.paths import Paths
from ctxchat.core.records import Call, Usage
from ctxchat.ui.panel.chart import Point, Series, chart
from ctxchat.ui.text.palette import palette_of
from ctxchat.ui.themes import load_themes
from harness.chats import small_talk
from tests.driver import running, said, seed

QUOTES = "It's \"so\" `id` $(id) \\n '''\nREQUEST\n你好 \x9b"


async def test_selecting_a_reply_shows_its_request_and_what_changed(config, scripted):
    async with running(config, settings={"strategy": "window", "last": 2}) as ui:
        await ui.send("alpha", "beta", "gamma")
        await ui.press("tab")
        await ui.see("Sent for turn 3")
        changes = {(row.change, row.text) for row in ui.chat.panel.view.blocks}
        assert {("left", "alpha"), ("kept", "beta"), ("entered", "gamma")} <= changes
        assert "− you    alpha" in ui.screen and "+ you    gamma" in ui.screen
        await ui.press("up", "up")
        await ui.see("Sent for turn 2")
        assert await ui.json_view() == scripted.replies[1]
        await ui.press("escape")
        assert "Sent for" not in ui.screen and b"gamma" in await ui.json_view()


async def test_a_past_call_shows_its_summary_and_passages_as_their_own_rows(config):
    await seed(["My cat is called Bartholomew.", "Nice name.", *small_talk(30)], budget=900)
    async with running(config, (140, 70), chat="test") as ui:
        await ui.press("f4")
        await ui.see("in the summary")
        await ui.rest()
        await ui.send("How are the cats?", "Thanks")
        await ui.press("tab", "up", "up")
        await ui.see("Sent for turn 32")
        rows = {row.kind: row for row in ui.chat.panel.listing}
        assert "The user said" in rows["summary"].text and rows["summary"].tokens
        assert rows["draft"].text == "How are the cats?"
        assert "+ summary of turns 1-30 The user said" in ui.screen
        assert "[1] you matches “cats”" in ui.screen and "┆ My cat is called" in ui.screen
        await ui.press("down", "down")
        await ui.see("Sent for turn 33")
        assert "− [1] you My cat is called" in ui.screen and "┆ My cat" not in ui.screen


async def test_summary_and_warm_up_calls_can_be_inspected(config, scripted):
    await seed(small_talk(6))
    async with running(replace(config, background=True), chat="test") as ui:
        await ui.rest()
        await ui.press("f4")
        await ui.see("in the summary")
        await ui.rest()
        for kind, listed, sent in (
            ("summary", "summarizing", scripted.summary_calls),
            ("warm-up", "preloading", scripted.warm_ups),
        ):
            await ui.click("Calls")
            await ui.click(f" {listed} (compact)")
            await ui.see(f"A past {kind} call")
            assert await ui.json_view() in sent
            await ui.press("escape")


@pytest.mark.parametrize("form", ["json", "curl", "python"])
async def test_a_saved_request_replays_whatever_quotes_it_holds(
    config, scripted, tmp_path, form, clipboard
):
    if form == "curl" and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    file = tmp_path / "request"
    async with running(config) as ui:
        await ui.send(QUOTES)
        await ui.enter("/inspect")
        await ui.enter(f"/request {form} {file}")
        await ui.enter(f"/request {form}")
        count = ui.messages[-1].usage.prompt_tokens
    assert clipboard[-1].encode() == file.read_bytes()
    if form == "json":
        assert file.read_bytes() == scripted.replies[0]
        return
    program = "sh" if form == "curl" else sys.executable
    out = subprocess.run([program, file], capture_output=True, text=True, check=True).stdout
    assert json.loads(scripted.replies[1]) == json.loads(scripted.replies[0])
    assert f"prompt_eval_count: {count}" in out.replace('"', "")


async def test_the_chart_marks_switches_and_the_window(config):
    async with running(config, settings={"strategy": "full"}) as ui:
        await ui.click("Chart")
        assert "Each reply adds a column" in ui.screen
        await ui.send("one", "two", "three")
        await ui.press("f2")
        await ui.send("four")
        for text in ("↑full", "↑stateless", "↑ limit 8,192", "░ write", "░░░"):
            assert text in ui.screen


def test_a_crowded_chart_fills_the_width_and_names_each_switch():
    names = ["full"] * 8 + ["stateless", "window", "compact"]
    points = [Point(n, name, Usage(prompt_tokens=90 * n)) for n, name in enumerate(names, 1)]
    palette = palette_of(load_themes(Paths.find().themes).get("dark"))
    drawn = chart(Series(points, 1024), 8192, 24, palette, 44)
    lines = ["".join(part.text for part in line).replace("\u00a0", " ") for line in drawn]
    text = "\n".join(lines)
    assert "╌ budget 1,024" in text and "╌╌╌" in next(line for line in lines if "1,024│" in line)
    assert all(f"{name} from turn {n}" in text for n, name in enumerate(names[8:], 9))
    assert 40 <= max(len(line.rstrip()) for line in lines if "██" in line) <= 44


async def test_compare_keeps_one_answer_and_lists_every_call(config, scripted):
    await seed(small_talk(14), budget=600)
    async with running(config, chat="test") as ui:
        for number in range(5):
            scripted.say(f"Answer {number}")
        await ui.type("My sailing ticket?")
        await ui.press("f8")
        await ui.until(lambda: not ui.app.screen.running)
        await ui.settle()
        assert all(f"Answer {n}" in ui.screen for n in range(5)) and "first token" in ui.screen
        await ui.press("escape")
        calls = ui.app.workspace.store.calls
        assert len(ui.messages) == 28 and ui.draft == "My sailing ticket?"
        assert len(await calls.of_chat(ui.session.chat.id)) == 5
        assert not ui.session.conversation.summary
        await ui.press("f8")
        await ui.until(lambda: not ui.app.screen.running)
        await ui.press("left", "enter")
        await ui.until(lambda: len(ui.messages) == 30 and not ui.draft)
        reply = ui.messages[-1]
        assert reply.strategy == "full" and reply.content == "Noted."
        assert await calls.body(reply.call_id) == scripted.replies[6]


async def test_compare_asks_once_for_requests_that_are_the_same(config, scripted):
    await seed(["First", "One", "Second", "Two"])
    async with running(config, chat="test") as ui:
        scripted.say("Quick")
        scripted.hold("Never ends")
        await ui.enter("/compare")
        await ui.see("Never en")
        assert "full = compact = window = recall" in ui.screen
        await ui.press("escape")
        await ui.see("stopped")
        await ui.press("1", "enter")
        await ui.until(lambda: ui.texts == ["First", "One", "Second", "Quick"])
        assert [said(body) for body in scripted.replies] == ["Second", "First\nOne\nSecond"]


async def test_the_open_calls_tab_follows_every_call(config, scripted):
    await seed(small_talk(3))
    async with running(config, chat="test") as ui:
        await ui.click("Calls")
        await ui.send("Hello")
        await ui.see("turn 4   reply")
        await ui.press("f8")
        await ui.until(lambda: not ui.app.screen.running)
        await ui.press("enter")
        stored = await ui.app.workspace.store.calls.of_chat(ui.session.chat.id)
        assert ui.chat.panel.calls.count == len(stored) > 1


async def test_enter_hands_over_the_plan_on_show(config, monkeypatch):
    handed, send = [], Session.send

    def watched(session, *args, shown=None):
        handed.append(shown)
        return send(session, *args, shown=shown)

    monkeypatch.setattr(Session, "send", watched)
    async with running(config) as ui:
        await ui.type("Hello")
        plan = ui.plan
        await ui.press("enter")
        await ui.answered()
        assert len(handed) == 1 and handed[0] is plan


def test_an_embedding_call_lists_its_texts():
    call = Call(1, "embedding", "/api/embed", "nomic", "recall", 0, 0.0, Usage())
    body = json.dumps({"model": "nomic", "input": ["one", "two"]}).encode()
    view = view_of_call(call, body, [], None, "A past embedding call")
    assert [row.text for row in view.blocks] == ["one", "two"] and view.body() == body
    assert not view.exact and view.prompt() == "one\n\ntwo"
