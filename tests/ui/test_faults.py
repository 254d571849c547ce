"""Each fault names its cause, loses nothing and can be retried."""

import sqlite3
import threading
from contextlib import closing
from dataclasses import replace

import pytest

from ctxchat.core.errors import StoreError
from ctxchat.core.paths import Paths
from ctxchat.core.records import Draft
from ctxchat.ui.app import CtxchatApp
from harness.chats import opened, small_talk
from tests.driver import launch, running, seed
from tests.scripted import MODEL, Model, Say


@pytest.mark.parametrize(
    ("say", "cause"),
    [
        (Say(status=500, error="[/INST] \x1b[2J broke"), "[/INST] ␛[2J broke"),
        (Say(status=503, error="server busy"), "queue is full"),
        (Say(status=500, error="model requires more system memory"), "smaller model"),
    ],
)
async def test_a_failed_send_gives_the_text_back_and_a_retry_reuses_it(
    config, scripted, say, cause
):
    scripted.script.append(say)
    async with running(config) as ui:
        await ui.send("Hello")
        assert cause in ui.notice and "Enter sends it again" in ui.notice and ui.draft == "Hello"
        await ui.press("enter")
        await ui.answered()
        assert ui.texts == ["Hello", "Noted."] and not ui.notice


@pytest.mark.parametrize(
    ("end", "cause"),
    [
        ("error", "unexpectedly stopped"),
        ("silence", "cut off"),
        ("garbage", "not JSON"),
        ("drop", "connection"),
    ],
)
async def test_a_broken_stream_keeps_what_came(config, scripted, end, cause):
    scripted.say("So far", end=end)
    async with running(config) as ui:
        await ui.send("Hello")
        assert cause in ui.notice and "/regenerate" in ui.notice and ui.draft == ""
        assert (ui.messages[-1].content, ui.messages[-1].state) == ("So far", "cut_off")
        await ui.send("/regenerate")
        assert ui.texts == ["Hello", "Noted."]


async def test_a_server_killed_mid_reply_and_restarted(config, scripted):
    scripted.hold("So far, so good")
    async with running(config) as ui:
        await ui.enter("Hello")
        await ui.see("So far, ")
        scripted.stop()
        await ui.answered()
        assert ui.messages[-1].state == "cut_off" and scripted.url in ui.notice
        scripted.start()
        await ui.send("Again")
        assert ui.texts[-1] == "Noted."


async def test_with_ollama_down_history_works_and_it_reconnects(config, scripted, tmp_path):
    await seed(small_talk(2))
    scripted.stop()
    async with running(config, ready=False, chat="test") as ui:
        await ui.see("keeps trying")
        assert "T-1002" in ui.screen and "estimated" in ui.screen
        await ui.press("ctrl+n")
        await ui.see("keeps trying")
        await ui.press("ctrl+r", "enter")
        await ui.enter(f"/export {tmp_path}/chat.md")
        assert "T-1001" in (tmp_path / "chat.md").read_text()
        await ui.enter("/search pottery")
        assert "T-1002" in ui.screen
        await ui.press("escape")
        scripted.start()
        await ui.see("tokens, exact")
        assert not ui.notice


@pytest.mark.parametrize(
    ("how", "cause"), [({"stranger": True}, "Ollama"), ({"version": "0.12.5"}, "0.12.6")]
)
async def test_a_stranger_or_an_old_server_is_named(config, scripted, how, cause):
    vars(scripted).update(how)
    async with running(config, ready=False) as ui:
        await ui.until(lambda: cause in ui.notice)
        await ui.send("Hello")
        assert cause in ui.notice and ui.draft == "Hello" and not scripted.replies


async def test_esc_ends_a_wait_for_a_silent_server(config, scripted):
    scripted.frozen = threading.Event()
    async with running(config, ready=False) as ui:
        await ui.enter("Hello")
        await ui.see("connecting to the server · ")
        await ui.until(lambda: ui.session.chat.draft == "Hello")
        await ui.type("more")
        await ui.press("escape")
        await ui.answered()
        assert ui.draft == "Hello\n\nmore"
        scripted.frozen.set()


async def test_a_wait_shows_its_phase(config, scripted):
    release = scripted.hold("Fine", hold_after=0)
    async with running(config) as ui:
        await ui.enter("Hello")
        await ui.until(lambda: "reading" in ui.chat.status.text and "Esc stops" in ui.screen)
        release.set()
        await ui.answered()
        assert "reading" not in ui.chat.status.text


async def test_quitting_mid_reply_keeps_the_reply_and_the_draft(config, scripted):
    scripted.hold("So far, so good")
    async with running(config) as ui:
        await ui.enter("Hello")
        await ui.see("So far, ")
        await ui.type("next")
    async with running(config, resume=True) as ui:
        assert ui.texts == ["Hello", "So far, "] and ui.draft == "next"


@pytest.mark.parametrize("say", [Say(""), Say(status=500)])
async def test_a_bad_summary_falls_back_to_marked_extracts(config, scripted, say):
    await seed(small_talk(6))
    scripted.default_summary = say
    async with running(replace(config, background=True), chat="test") as ui:
        await ui.press("f4")
        await ui.see("(quoted lines)")
        assert "/summary redo" in ui.notice and "T-1001" in ui.request


async def test_a_full_disk_keeps_the_text_on_screen(config, scripted):
    await seed(small_talk(1))
    async with running(config, chat="test") as ui:
        database, text = ui.app.workspace.store.db, "so " * 3000
        await database.rows("VACUUM")
        await database.rows("PRAGMA max_page_count = 1")
        await ui.send(text)
        assert "disk is full" in ui.notice and ui.draft == text and not scripted.replies
        await database.rows("PRAGMA max_page_count = 100000")
        await ui.press("enter")
        await ui.answered()
        assert ui.texts[-2:] == [text, "Noted."]


@pytest.mark.parametrize("fault", ["damaged", "newer"])
async def test_a_database_that_cannot_be_used_is_left_alone(config, fault):
    await seed(small_talk(1))
    file = Paths.find().database
    if fault == "damaged":
        file.write_bytes(b"not a database" * 100)
    else:
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("PRAGMA user_version = 999")
    before, app = file.read_bytes(), CtxchatApp(launch(config))
    await app.run_async(headless=True)
    assert isinstance(app.failure, StoreError) and fault in str(app.failure)
    assert file.read_bytes() == before


async def test_a_second_instance_makes_a_branch_with_a_notice(config):
    chat = await seed(small_talk(1))
    async with running(config, chat="test") as ui:
        async with opened(config) as other:
            await (await other.session(chat)).send(Draft("From elsewhere"))
        await ui.send("From here")
        assert "Another ctxchat" in ui.notice and "‹2/2›" in ui.screen


async def test_a_smaller_window_follows_a_model_switch_at_once(config, scripted):
    scripted.models["small:1b"] = Model(window=1024)
    scripted.models["huge:70b"] = Model(size=40 * 10**9)
    await seed(small_talk(20), strategy="window")
    async with running(config, chat="test") as ui:
        await ui.press("ctrl+l")
        await ui.see("will not fit")
        await ui.enter("huge")
        await ui.see("This model will not fit")
        assert f"{MODEL} is installed and will fit" in ui.app.screen.about
        await ui.press("enter")
        await ui.enter("/model small:1b")
        await ui.see("of the 768 budget")
        await ui.see("context limit 1,024")
        assert ui.plan.tokens <= 768 and "huge:70b" not in scripted.loaded


async def test_a_model_without_a_vocabulary_gets_a_marked_estimate(config, scripted):
    scripted.models[MODEL] = Model(vocabulary=False)
    async with running(config) as ui:
        await ui.type("Hello")
        assert f"~{ui.plan.tokens} tokens, estimated" in ui.screen and "~ because" in ui.screen


async def test_a_model_on_another_machine_is_marked(config, scripted):
    scripted.models["big:cloud"] = Model(cloud=True)
    async with running(config) as ui:
        assert "leaves this machine" not in ui.screen
        await ui.press("ctrl+l")
        await ui.see("leaves this machine")
        await ui.enter("cloud")
        await ui.until(lambda: "leaves this machine" in ui.lines[0])
