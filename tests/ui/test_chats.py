"""Chats, branches and writing."""

import json
import sys
from dataclasses import replace

from textual.geometry import Offset

from ctxchat.core.paths import Paths
from harness.chats import small_talk
from tests.driver import running, said, seed
from tests.scripted import Model


async def test_a_restart_finds_the_chat_its_strategy_and_its_draft(config):
    async with running(config) as ui:
        await ui.send("Remember me, please")
        await ui.press("f5")
        await ui.enter("/system Be brief.")
        await ui.type("half a thought")
    async with running(config, resume=True) as ui:
        assert ui.texts == ["Remember me, please", "Noted."] and ui.draft == "half a thought"
        assert ui.plan.strategy == "window" and ui.request.startswith("Be brief.")
        assert ui.session.chat.name == "Remember me, please"


async def test_each_chat_keeps_its_draft_and_a_reply_finishes_into_its_own(config, scripted):
    await seed(small_talk(1), "other")
    release = scripted.hold("A slow reply")
    async with running(config, chat="first") as ui:
        await ui.enter("Question")
        await ui.see("A slow r")
        await ui.type("draft one")
        await ui.press("ctrl+r")
        await ui.enter("other")
        await ui.until(lambda: ui.session.chat.name == "other")
        assert ui.draft == ""
        release.set()
        await ui.until(lambda: not ui.app.workspace.replying)
        assert len(ui.messages) == 2 and "slow" not in ui.screen
        await ui.press("ctrl+r", "enter")
        assert ui.texts == ["Question", "A slow reply"] and ui.draft == "draft one"


async def test_search_jumps_to_the_message(config):
    await seed(["我们明天去图书馆看书", "好的", *small_talk(100)], "long")
    async with running(config) as ui:
        await ui.press("ctrl+r")
        await ui.type("看书")
        assert "图书馆" in ui.screen
        await ui.press("enter")
        await ui.see("我们明天去图书馆看书")
        assert ui.chat.transcript.selected == ui.messages[0].id
        await ui.press("escape", "escape")
        assert "Turn 100 is" in ui.screen
        await ui.press("pageup")
        assert ui.chat.transcript.top is not None
        await ui.press("pagedown")
        assert ui.chat.transcript.top is None


async def test_rename_export_and_delete(config, home, tmp_path):
    async with running(config) as ui:
        await ui.send("The password is xylophone")
        await ui.enter("/rename Notes")
        assert "ctxchat  Notes" in ui.screen
        file = tmp_path / "out.json"
        await ui.enter(f"/export {file}")
        assert json.loads(file.read_text())["messages"][0]["content"].endswith("xylophone")
        file.write_text("mine")
        await ui.enter(f"/export {file}")
        await ui.press("enter")
        assert file.read_text() == "mine"
        await ui.enter("/delete")
        await ui.press("enter")
        assert ui.messages
        await ui.enter("/delete")
        await ui.press("y")
        assert not ui.messages and not await ui.app.workspace.store.chats.recent()
        assert not any(b"xylophone" in file.read_bytes() for file in home.glob("*.db*"))


async def test_export_warns_of_an_excluded_turn_or_leaves_it_out(config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with running(config) as ui:
        await ui.send("Hello")
        await ui.send("A secret")
        await ui.enter("/exclude")
        await ui.enter("/export whole.md")
        assert "without-excluded" in ui.screen and "secret" in (tmp_path / "whole.md").read_text()
        await ui.enter("/export part.md --without-excluded")
        part = (tmp_path / "part.md").read_text()
        assert "Hello" in part and "secret" not in part


async def test_incognito_writes_nothing(config, home):
    async with running(config, incognito=True) as ui:
        await ui.send("A secret")
        await ui.enter("/theme light")
        assert "incognito" in ui.screen and ui.texts[1] == "Noted."
    assert not [path for path in home.rglob("*") if path.is_file()]


async def test_an_edit_makes_a_version_and_nothing_is_overwritten(config, scripted):
    await seed(["First", "One", "Second", "Two"])
    async with running(config, chat="test") as ui:
        await ui.type("set aside")
        await ui.press("tab", "up", "up", "up", "e")
        assert ui.draft == "First" and ui.request == "First" and "editing turn 1" in ui.screen
        await ui.send(" again")
        assert ui.texts == ["First again", "Noted."] and "‹2/2›" in ui.screen
        assert ui.draft == "set aside"
        await ui.press("tab", "up", "left")
        assert ui.texts == ["First", "One", "Second", "Two"]
        await ui.click("‹1/2›")
        assert ui.texts[0] == "First again"
        await ui.press("e", "escape")
        assert ui.draft == "set aside" and ui.chat.composer.editing is None


async def test_regenerate_under_another_strategy_or_model_then_fork(config, scripted):
    scripted.models["other:1b"] = Model()
    await seed(["First", "One", "Second", "Two"])
    async with running(config, chat="test") as ui:
        await ui.send("/regenerate stateless other:1b")
        assert scripted.last["model"] == "other:1b" and said(scripted.replies[-1]) == "Second"
        assert ui.plan.strategy == "compact" and "other:1b · stateless" in ui.screen
        await ui.press("tab", "r")
        await ui.answered()
        assert "‹3/3›" in ui.screen and "First" in said(scripted.replies[-1])
        await ui.enter("/next-version")
        assert ui.texts[-1] == "Two"
        await ui.press("tab", "up", "up", "f")
        await ui.until(lambda: ui.session.chat.name != "test")
        assert ui.texts == ["First", "One"]


async def test_input_history_keeps_the_draft(config):
    await seed(["First", "One", "Second", "Two"])
    async with running(config, chat="test") as ui:
        await ui.enter("/full")
        await ui.type("mine")
        seen = []
        for key in ("up", "up", "up", "up", "down", "down", "down"):
            await ui.press(key)
            seen.append(ui.draft)
        assert seen == ["/full", "Second", "First", "First", "Second", "/full", "mine"]


async def test_the_editor(config, monkeypatch, tmp_path):
    script = tmp_path / "my editor.py"
    script.write_text("import sys\nopen(sys.argv[1], 'a', encoding='utf-8').write(' y más\\n')")
    async with running(config) as ui:
        await ui.type("uno")
        monkeypatch.setenv("VISUAL", f'"{sys.executable}" "{script}"')
        await ui.press("ctrl+g")
        assert ui.draft == "uno y más"
        monkeypatch.setenv("VISUAL", "no-such-editor")
        await ui.press("ctrl+g")
        assert ui.draft == "uno y más" and "no-such-editor" in ui.notice


async def test_copying_a_message_a_block_of_code_and_a_selection(config, clipboard):
    reply = "Try this:\n\n```py\nprint('a')\n```\n\nor\n\n```sh\necho\tb\n```"
    await seed(["How?", reply])
    async with running(config, chat="test") as ui:
        await ui.press("tab", "c")
        assert clipboard[-1] == reply and "Copied the message" in ui.notice
        await ui.press("b", "down", "enter")
        assert clipboard[-1] == "echo\tb\n"
        start = Offset(*ui.where("Try this:"))
        await ui.pilot.mouse_down(offset=start)
        await ui.pilot.hover(offset=start + Offset(7, 0))
        await ui.pilot.mouse_up(offset=start + Offset(7, 0))
        await ui.press("ctrl+c")
        assert clipboard[-1] in ("Try thi", "Try this")


async def test_copied_is_said_only_when_true(config, monkeypatch):
    import pyperclip

    def no_clipboard(text):
        raise pyperclip.PyperclipException

    monkeypatch.setattr("pyperclip.copy", no_clipboard)
    await seed(["Hi", "Hello"])
    async with running(config, chat="test") as ui:
        await ui.enter("/copy")
        assert "Copied" not in ui.notice and "no system clipboard" in ui.notice
        assert ui.app.clipboard == "Hello"


async def test_attaching_completes_the_path_and_shows_the_cost(config, scripted, tmp_path):
    (tmp_path / "my notes.txt").write_bytes("año nuevo\r\n".encode("utf-16"))
    (tmp_path / "program").write_bytes(bytes(range(256)) * 4)
    async with running(config) as ui:
        before = ui.plan.tokens
        await ui.type(f"/attach {tmp_path}/my")
        await ui.press("tab", "enter")
        assert ui.plan.tokens > before and "file    my notes.txt" in ui.screen
        await ui.enter(f"/attach {tmp_path}/program")
        assert "binary" in ui.notice
        await ui.send("Read it")
        assert "año nuevo\n" in said(scripted.replies[-1]) and not ui.chat.composer.attachments
    async with running(config, attach=(str(tmp_path / "my notes.txt"),)) as ui:
        await ui.until(lambda: "año" in ui.request)
        await ui.enter("/detach")
        assert ui.request == ""


async def test_thinking_is_toggled_and_shown_collapsed(config, scripted):
    scripted.models["thinker"] = Model(capabilities=("completion", "thinking"))
    scripted.say("Four.", thinking="Two and two make four")
    async with running(config) as ui:
        await ui.enter("/think")
        assert "cannot think" in ui.notice
        await ui.enter("/model thinker")
        await ui.see("thinker · context limit")
        await ui.enter("/think")
        await ui.send("2+2?")
        assert scripted.last["think"] is True and "Two and two" not in ui.screen
        await ui.click("thinking, 21 characters")
        assert "Two and two make four" in ui.screen and "Two and two" not in ui.request


async def test_the_panel_follows_the_settings_dialog_live(config, scripted):
    await seed(small_talk(8), strategy="window")
    async with running(config, chat="test") as ui:
        await ui.press("f9")
        await ui.type("Be brief.")
        await ui.press("tab", "tab")
        await ui.type("300")
        assert ui.plan.tokens <= 300 and "of the 300 budget" in ui.screen
        await ui.press("x", "enter")
        assert "budget must be a whole number" in ui.screen
        await ui.press("escape")
        assert ui.plan.tokens > 300 and "Be brief." not in ui.request
        await ui.press("f9", *["tab"] * 5)
        await ui.enter("0.5")
        await ui.enter("/set max-reply 50")
        await ui.send("Hi")
        assert scripted.last["options"] == {"num_ctx": 8192, "num_predict": 50, "temperature": 0.5}


async def test_presets_and_the_background_switch(config):
    config = replace(config, presets={"terse": {"system": "Be brief.", "strategy": "window"}})
    async with running(config) as ui:
        await ui.enter("/preset")
        await ui.press("enter")
        assert ui.plan.strategy == "window" and "Be brief." in ui.request
        await ui.enter("/background on")
        assert ui.app.workspace.background_enabled


async def test_themes_switch_live_are_remembered_and_come_from_the_user_too(config):
    folder = Paths.find().themes
    folder.mkdir(parents=True)
    (folder / "Mine.TOML").write_bytes('\r\nPRIMARY = "#FF00AA"\r\n'.encode("utf-16"))
    (folder / "bad.toml").write_text('accent = "reddish"')
    async with running(config) as ui:
        assert "bad.toml: accent must be a colour" in ui.notice
        await ui.enter("/theme")
        await ui.press("down")
        assert ui.app.theme != "dark"
        await ui.press("escape")
        assert ui.app.theme == "dark"
        await ui.enter("/theme mine")
    async with running(config) as ui:
        assert ui.app.current_theme.primary == "#FF00AA"
    async with running(replace(config, theme="light")) as ui:
        assert ui.app.theme == "light"
