"""Each key of the design, and the slash commands and palette behind them."""

import json
from dataclasses import replace

import pytest
from textual import events

from ctxchat.context.strategies import strategies
from ctxchat.core.errors import UsageError
from ctxchat.ui.app import CtxchatApp
from harness.chats import small_talk
from tests.driver import SMALL, launch, running, said, seed


async def test_enter_sends_and_the_counts_follow(config, scripted):
    scripted.say("Hello, **Ada**.")
    async with running(config) as ui:
        assert "Say your name." in ui.screen
        empty = ui.plan.tokens
        await ui.press("h", "i")
        assert ui.plan.tokens == empty + 1 and f"{empty + 1} tokens, exact" in ui.screen
        await ui.press("enter")
        await ui.answered()
        assert ui.texts == ["hi", "Hello, **Ada**."] and ui.draft == ""
        assert "Hello, Ada." in ui.screen and f"predicted {empty + 1} ✓" in ui.screen
        assert "first token" in ui.screen and "25 tokens/s" in ui.screen


async def test_new_lines_and_blank_drafts_send_nothing(config, scripted):
    async with running(config) as ui:
        await ui.press("enter", "space", "enter", "backspace", "a", "ctrl+j", "b", "shift+enter")
        assert ui.draft == "a\nb\n" and not scripted.replies


async def test_keys_typed_right_after_enter_start_the_next_draft(config, scripted):
    async with running(config) as ui:
        for key in ("a", "enter", "b"):
            ui.app.post_message(events.Key(key, key if len(key) == 1 else "\r"))
        await ui.until(lambda: len(ui.texts) == 2)
        assert ui.texts[0] == "a" and ui.draft == "b"


@pytest.mark.parametrize("key", ["escape", "ctrl+c"])
async def test_a_stop_keeps_the_partial_reply_and_marks_it(config, scripted, key):
    scripted.hold("Part one, part two")
    async with running(config) as ui:
        await ui.enter("Go")
        await ui.see("Part one")
        await ui.enter("Too early")
        assert not ui.draft and "queued: Too early" in ui.screen
        if key == "escape":
            await ui.press(key)
            assert ui.draft == "Too early" and ui.session.replying and "queued" not in ui.screen
        await ui.press(key)
        await ui.answered()
        assert (ui.messages[-1].content, ui.messages[-1].state) == ("Part one", "stopped")
        assert "■ stopped" in ui.screen and ui.draft == "Too early"


async def test_each_way_to_switch_strategy(config):
    async with running(config) as ui:
        for key, name in zip(["f2", "f3", "f4", "f5", "f6"], list(strategies()), strict=True):
            await ui.press(key)
            assert ui.plan.strategy == name and f"[{name}]" in ui.screen
        for name in list(strategies())[:2]:
            await ui.press("ctrl+t")
            assert ui.plan.strategy == name
        await ui.click(" recall ")
        assert ui.plan.strategy == "recall"
        await ui.enter("/strategy Window")
        assert ui.plan.strategy == "window"
        await ui.enter("/strategy most")
        assert "must be one of stateless" in ui.notice and ui.plan.strategy == "window"


async def test_the_json_view_holds_the_bytes_that_arrive_under_every_strategy(config, scripted):
    await seed(small_talk(14), budget=700)
    async with running(config, chat="test") as ui:
        for key in ("f2", "f3", "f4", "f5", "f6"):
            await ui.press(key)
            await ui.rest()
            await ui.type('What was my "sailing" ticket?\n你好 <|im_end|>')
            shown = await ui.json_view()
            await ui.press("enter")
            await ui.answered()
            assert scripted.replies[-1] == shown
            assert ui.messages[-1].strategy == ui.plan.strategy
            await ui.rest()
    assert len({said(body) for body in scripted.replies}) == 5


async def test_a_switch_during_a_reply_applies_to_the_next_request(config, scripted):
    await seed(small_talk(2), strategy="full")
    release = scripted.hold("Slow reply")
    async with running(config, chat="test") as ui:
        await ui.enter("Go")
        await ui.see("this request is being answered")
        await ui.press("f2")
        assert ui.plan.strategy == "stateless"
        release.set()
        await ui.answered()
        await ui.send("Next")
        assert [m.strategy for m in ui.messages[-3::2]] == ["full", "stateless"]
        assert said(scripted.replies[-1]) == "Next"


async def test_the_panel_toggles_and_the_count_stays_on_screen(config):
    async with running(config) as ui:
        assert "Messages" in ui.screen
        await ui.press("ctrl+o")
        assert "Messages" not in ui.screen and "tokens, exact" in ui.screen
        await ui.press("f7", "f7")
        assert '"truncate": false' in ui.screen
        await ui.click("Prompt")
        assert "<|im_start|>assistant" in ui.screen
        await ui.pilot.resize_terminal(*SMALL)
        await ui.settle()
        assert "Messages" not in ui.screen and "[compact " in ui.screen
        await ui.press("ctrl+o")
        assert "Messages" in ui.screen and "tokens, exact" in ui.screen


async def test_new_chat_then_back_with_the_switcher(config):
    async with running(config) as ui:
        await ui.send("First chat's message")
        await ui.press("ctrl+n")
        assert not ui.messages and "Say your name." in ui.screen
        await ui.press("ctrl+r", "enter")
        await ui.until(lambda: ui.texts == ["First chat's message", "Noted."])


async def test_help_the_palette_and_quit(config):
    async with running(config) as ui:
        await ui.press("f1")
        assert ui.dialog == "Help" and "/attach" in ui.screen and "recall is" in ui.screen
        await ui.press("f1")
        assert ui.dialog == "Keys and commands" and "/stateless" in ui.screen
        await ui.press("escape", "ctrl+p")
        assert len(ui.app.screen.list.items) == len(ui.chat.keymap.actions)
        await ui.enter("stateless")
        assert ui.dialog is None and ui.plan.strategy == "stateless"
        await ui.press("f1")
        await ui.pilot.press("ctrl+q")
        await ui.until(lambda: ui.app.return_code == 0)


async def test_every_action_copes_with_an_empty_chat(config, monkeypatch):
    monkeypatch.setenv("VISUAL", "true")
    async with running(config) as ui:
        for name in [name for name in ui.chat.keymap.actions if name not in ("quit", "newline")]:
            ui.chat.perform(ui.chat.keymap.actions[name])
            await ui.settle()
            if ui.dialog:
                await ui.press("escape")
            assert ui.dialog is None and ui.app.is_running, name
        assert not ui.messages
    async with running(config) as ui:
        assert not await ui.app.workspace.store.chats.recent()


async def test_only_a_commands_name_makes_a_command(config, scripted):
    async with running(config) as ui:
        texts = ["/etc/hosts is empty", "// comment", "/usr", " /help"]
        await ui.send(*texts)
        assert ui.texts[::2] == texts
        await ui.enter("/stratgy")
        assert "Did you mean /strategy?" in ui.notice and len(scripted.replies) == 4
        await ui.press("enter")
        await ui.answered()
        assert ui.texts[-2] == "/stratgy"
        await ui.enter("/attch x")
        assert "There is no /attch. Did you mean /attach?" in ui.notice and ui.draft == "/attch x"
        ui.chat.composer.set_value("")
        await ui.enter("/budget 300")
        assert "Did you mean /set budget?" in ui.notice
        ui.chat.composer.set_value("")
        await ui.send("/tmp is full")
        assert ui.texts[-2] == "/tmp is full"
        await ui.enter("/help me write a poem")
        assert "takes nothing after it" in ui.notice and ui.draft == "/help me write a poem"


async def test_commands_and_their_arguments_complete(config):
    async with running(config) as ui:
        await ui.type("/stra")
        assert "/strategy [NAME]" in ui.screen
        await ui.press("tab", "f", "tab")
        assert ui.draft == "/strategy full"
        await ui.press("enter")
        assert ui.plan.strategy == "full"
        await ui.type("/strategy ")
        await ui.press("up", "enter")
        assert ui.plan.strategy == "recall" and ui.draft == ""


async def test_keys_can_be_rebound(config, scripted):
    keys = {"send": "ctrl+s", "newline": "enter", "stateless": "f3", "unfold": "f10"}
    keys |= {"newest": "f2", "recall2": "f11"}  # Strategies whose plugins are gone.
    async with running(replace(config, keys=keys)) as ui:
        assert "keys.newest is not an action" in ui.notice and "keys.recall2" in ui.notice
        await ui.press("a", "enter", "b", "C", "shift+backspace", "f2")
        assert ui.plan.strategy == "compact"
        await ui.press("f3", "ctrl+s")
        await ui.answered()
        assert json.loads(scripted.replies[0])["messages"][0]["content"] == "a\nb"
        assert ui.plan.strategy == "stateless"
        await ui.press("f10")
        assert "no summary yet" in ui.notice


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"statless": "f9"}, "keys.statless is not an action. Did you mean stateless"),
        ({"full": "hyperdrive"}, "keys.full has 'hyperdrive', which is no key"),
        ({"full": "x"}, "needed for typing"),
        ({"full": "f9", "window": "f9"}, "both use f9"),
    ],
)
def test_a_bad_binding_names_the_file_the_key_and_the_cause(config, keys, cause):
    with pytest.raises(UsageError, match=rf"config\.toml: .*{cause}"):
        CtxchatApp(launch(replace(config, keys=keys)))


async def test_a_sent_message_shows_once_and_a_wait_is_no_longer_asked_for(
    config, scripted, monkeypatch
):
    release = scripted.hold("Part one, part two")
    async with running(config, size=SMALL) as ui:
        append, shown = ui.session.conversation.append, []

        async def watched(message):
            stored = await append(message)
            if message.role == "user":
                ui.chat.sync()
                shown.append(ui.chat.drafts.unstored(ui.session))
            return stored

        monkeypatch.setattr(ui.session.conversation, "append", watched)
        await ui.enter("Go")
        await ui.see("Part one")
        await ui.enter("Too early")
        assert "queued: Too early" in ui.screen
        release.set()
        await ui.until(lambda: len(ui.messages) == 4)
        await ui.answered()
        assert shown == [None, None] and not ui.notice


async def test_the_menu_leaves_out_what_is_only_useful_as_a_key(config):
    async with running(config) as ui:
        await ui.type("/se")
        offered = [completion.text.strip() for completion in ui.chat.menu.completions]
        assert offered == ["/settings", "/set", "/setup"]
        await ui.type("lect")
        await ui.press("enter")
        assert ui.draft == "" and not ui.messages and not ui.notice
