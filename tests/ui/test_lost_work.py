"""What is on screen is not lost to another instance, a full disk or a restart."""

import json

import pytest

from ctxchat.core.paths import Paths
from ctxchat.store.store import Store
from harness.chats import small_talk
from tests.driver import running, said, seed

LONG = "so " * 9000 + "it ends."


async def limit_pages(ui, pages):
    await ui.app.workspace.store.db.rows(f"PRAGMA max_page_count = {pages}")


async def test_a_chat_deleted_elsewhere_is_offered_for_saving(config, tmp_path):
    chat = await seed(small_talk(1))
    async with running(config, chat="test") as ui:
        await ui.enter("/pin Feed the cat")
        async with await Store.open(Paths.find().database) as other:
            await other.delete_chat(chat.id)
        for command in ("pin", "exclude", "regenerate", "why a", "rename b", "fork", "export"):
            ui.chat.perform(ui.chat.keymap.actions[command.split()[0]], command.partition(" ")[2])
            await ui.until(lambda: ui.dialog == "This chat was deleted")
            await ui.press("f" if command == "export" else "escape")
        ui.app.screen.close(str(tmp_path / "copy.json"))
        await ui.see("Saved")
        assert len(json.loads((tmp_path / "copy.json").read_text())["messages"]) == 2
        await ui.enter("And then?")
        await ui.until(lambda: ui.dialog == "This chat was deleted")
        await ui.press("s")
        await ui.see("saved again")
        await ui.press("enter")
        await ui.answered()
        assert ui.texts == [*small_talk(1), "And then?", "Noted."] and "the cat" in ui.request
        assert ui.session.chat.name == "test"


@pytest.mark.parametrize("chunks_stored", [0, 1])
async def test_a_reply_that_fills_the_disk_is_marked_and_stored_later(
    config, scripted, tmp_path, chunks_stored
):
    release = scripted.hold(LONG, chunk=20_000, hold_after=chunks_stored)
    async with running(config, chat="test") as ui:
        await ui.enter("Hello")
        await ui.until(lambda: scripted.replies and len(ui.messages) > chunks_stored)
        await limit_pages(ui, 1)
        release.set()
        await ui.answered()
        assert "The reply is not saved. The disk is full" in ui.notice and ui.draft == ""
        await ui.see("not saved: /export")
        await ui.enter(f"/export {tmp_path}/copy.md")
        assert "it ends." in (tmp_path / "copy.md").read_text()
        await ui.press("ctrl+n", "ctrl+q")
        await ui.until(lambda: ui.dialog == "Quit without saving?")
        await ui.press("enter")
        await limit_pages(ui, 100_000)
    async with running(config, chat="test") as ui:
        assert ui.texts == ["Hello", LONG] and ui.messages[-1].state == "complete"


async def test_an_export_from_memory_can_leave_out_excluded_turns(config, scripted, tmp_path):
    await seed(small_talk(1))
    release = scripted.hold(LONG, chunk=20_000, hold_after=0)
    async with running(config, chat="test") as ui:
        await ui.enter("/exclude")
        await ui.enter("Hello")
        await ui.until(lambda: scripted.replies)
        await limit_pages(ui, 1)
        release.set()
        await ui.answered()
        await ui.see("not saved: /export")
        await ui.enter(f"/export {tmp_path}/copy.json --without-excluded")
        assert "is for Markdown" in ui.notice
        await ui.enter(f"/export {tmp_path}/copy.md --without-excluded")
        text = (tmp_path / "copy.md").read_text()
        assert "it ends." in text and "T-1001" not in text
        await limit_pages(ui, 100_000)


async def test_quitting_anyway_prints_what_is_not_saved(config, scripted):
    release = scripted.hold(LONG, chunk=20_000, hold_after=0)
    async with running(config) as ui:
        await ui.enter("Hello")
        await ui.until(lambda: scripted.replies)
        await limit_pages(ui, 1)
        release.set()
        await ui.answered()
        await ui.press("ctrl+q")
        await ui.until(lambda: ui.dialog == "Quit without saving?")
        await ui.pilot.press("y")
        await ui.until(lambda: ui.app.return_code is not None)
    assert LONG in str(ui.app.failure)


async def test_a_message_stopped_before_its_reply_becomes_a_version(config, scripted, tmp_path):
    (file := tmp_path / "plan.txt").write_text("Meet at noon")
    release = scripted.hold(hold_after=0)
    async with running(config) as ui:
        await ui.enter(f"/attach {file}")
        await ui.enter("Mondya")
        await ui.until(lambda: scripted.replies)
        await ui.press("escape")
        await ui.answered()
        release.set()
        await ui.see("takes its place")
    async with running(config, resume=True) as ui:
        assert ui.draft == "Mondya" and "Meet at noon" in ui.request
        await ui.press("backspace", "backspace")
        await ui.send("ay")
        sent = said(scripted.replies[-1])
        assert "Monday" in sent and "Mondya" not in sent and sent.count("Meet at noon") == 1
        assert ui.texts == ["Monday", "Noted."] and "‹2/2›" in ui.screen
        assert ui.session.chat.name == "Monday" and not ui.chat.composer.attachments


async def test_a_chat_with_only_a_note_can_be_deleted(config, home):
    async with running(config) as ui:
        await ui.enter("/pin Feed the quokka")
        await ui.enter("/delete")
        await ui.press("y")
        await ui.see("The chat is deleted.")
    assert not any(b"quokka" in file.read_bytes() for file in home.glob("ctxchat.db*"))
