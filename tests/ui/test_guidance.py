"""The screen explains itself: the lesson, the footer, limits, refusals, and where the keys go."""

import pytest

from ctxchat.ui.lesson import introduces
from harness.chats import small_talk
from tests.driver import SMALL, running, said, seed
from tests.scripted import count, render


@pytest.mark.parametrize("again", ["", "what's my name"], ids=["enter", "typed"])
async def test_the_lesson_guides_each_step_and_ends_with_both_answers(config, scripted, again):
    for text in ("Hello, Ana.", "You are Bob.", "You are Ana."):
        scripted.say(text)
    async with running(config, size=SMALL) as ui:
        assert "F1 help  F2 stateless  F3 full  F4 compact" in ui.lines[-1]
        assert "^N new  ^R chats  ^Q quit" in ui.lines[-1]
        await ui.send("My name is Ana.")
        assert "Step 2 of 3" in ui.screen and "Press F2" in ui.screen
        await ui.press("f2")
        await ui.send("What is my name?")
        assert "Step 3 of 3" in ui.screen and "Press F3" in ui.screen
        await ui.press("f3")
        await ui.type(again)
        shown = ui.plan.request.body
        await ui.press("enter")
        await ui.answered()
        assert scripted.replies[-1] == shown
        assert said(shown) == f"My name is Ana.\nHello, Ana.\n{again or 'What is my name?'}"
        assert any("You are Bob." in line and "You are Ana." in line for line in ui.lines)
        await ui.enter("/previous-version")
        assert ui.texts[-1] == "You are Bob."
        await ui.press("escape")
        assert "of 3" not in ui.screen
        await ui.press("ctrl+n")
        assert "Say your name" not in ui.screen
    async with running(config, size=SMALL) as ui:
        assert "This chat is empty" in ui.screen
        await ui.send("My name is Ana.")
        assert "of 3" not in ui.screen


async def test_the_lesson_gives_way_to_another_subject_and_replaces_nothing(config, scripted):
    async with running(config) as ui:
        await ui.send("I'm Ana")
        await ui.press("f2")
        await ui.send("Who am I?")
        await ui.press("f3")
        await ui.send("Explain monads.")
        assert len(ui.messages) == 6 and not ui.chat.guide.text


def test_only_an_introduction_begins_the_lesson():
    names = ["ana", "Hi, I'm Ana López", "Me llamo Ana.", "我叫小明", "Ich heiße Jo", "call me al"]
    others = ["hi", "I'm getting an error here", "What is a name server?", "请解释一下这个错误"]
    assert [text for text in names + others if introduces(text)] == names


async def test_a_reply_names_its_limit_and_is_continued_as_shown(config, scripted):
    await seed([], max_reply=5)
    scripted.say("One, two,", end="length")
    async with running(config, chat="test") as ui:
        await ui.send("Count to four")
        assert "the reply limit of 5 tokens" in ui.screen and "/continue" in ui.screen
        await ui.type("/continue")
        shown = ui.plan.request.body
        await ui.press("enter")
        await ui.until(lambda: len(ui.messages) == 4)
        await ui.answered()
        assert ui.texts[1] == "One, two," and '"One, two,"' in ui.texts[2]
        kept = await ui.app.workspace.store.calls.body(ui.messages[-1].call_id)
        assert shown == scripted.replies[-1] == kept and "/continue" not in ui.screen
        await ui.enter("/continue")
        assert "nothing to continue" in ui.notice
    async with running(config, chat="test") as ui:
        assert "the reply limit of 5 tokens" in ui.screen


async def test_a_reply_that_filled_the_window_is_continued_in_a_larger_one(config, scripted):
    await seed([], num_ctx=512, strategy="window")
    reply = "a " * ((512 - count(render([{"role": "user", "content": "Go"}]))) // 2)
    scripted.say(reply, end="length", chunk=500)
    async with running(config, chat="test") as ui:
        await ui.send("Go")
        assert "filled the context limit of 512" in ui.screen
        await ui.enter("/continue")
        await ui.see("Continue from its last words")
        await ui.press("l")
        await ui.until(lambda: len(ui.messages) == 4)
        assert scripted.last["options"]["num_ctx"] == 1024
        assert scripted.last["messages"][1]["content"] == reply


@pytest.mark.parametrize("how", ["One more", "/regenerate"])
async def test_a_refusal_is_told_once_and_nothing_is_said_to_be_sent(config, scripted, how):
    await seed(small_talk(12), strategy="full", num_ctx=512)
    async with running(config, size=(220, 40), chat="test") as ui:
        await ui.enter(how)
        await ui.see("Nothing was sent")
        assert ui.screen.count("The request is") == 1 and "turn is sent" not in ui.screen
        await ui.press("escape")
        assert ui.screen.count("The request is") == 1 and not scripted.replies


async def test_compare_skips_what_is_slow_and_keeps_the_selection_in_view(config, scripted, folds):
    await seed(small_talk(14), budget=600, strategy="recall")
    release = folds.hold()
    scripted.say("First")
    scripted.hold("Never ends")
    scripted.say("Third")
    scripted.say("Last")
    async with running(config, size=SMALL, chat="test") as ui:
        await ui.enter("/compare My sailing ticket?")
        await ui.until(lambda: folds)
        await ui.see("s skips compact")
        await ui.press("s")
        await ui.until(lambda: len(scripted.replies) == 2)
        release.set()
        await ui.press("s")
        await ui.until(lambda: not ui.app.screen.running)
        await ui.see("Last")
        assert "› recall" in ui.screen and "1 stateless" in ui.screen
        await ui.press("right")
        assert "First" in ui.screen and ui.screen.count("skipped") == 2
        await ui.press("5", "enter")
        await ui.until(lambda: ui.texts[-1] == "Last")


async def test_a_new_chat_has_its_own_title_in_the_app_and_the_terminal(config):
    async with running(config) as ui:
        await ui.send("Plan a \x1b]0;trip\x07")
        title = ui.chat.terminal_title
        assert title.text.startswith("Plan a") and title.text.isprintable()
        await ui.enter("/new")
        assert "Plan" not in ui.lines[0] and title.text == f"{ui.session.chat.name} · ctxchat"


async def test_p_pins_the_message_that_why_has_shown(config):
    await seed(["The ticket is OPS-4471.", "Noted.", "Thanks", "Sure."], strategy="stateless")
    async with running(config, size=SMALL, chat="test") as ui:
        await ui.enter("/why OPS-4471")
        await ui.click("Show where it was said")
        await ui.press("p")
        assert ui.messages[0].pinned and not ui.draft
