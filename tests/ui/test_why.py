"""`/why` about a reply, and the experiment that finds its cause."""

import threading

from harness.chats import small_talk
from tests.driver import SMALL, running, said, seed
from tests.scripted import MODEL, Model, Say
from tests.ui.watching import capture, exchange_of, watching

FACT = "The workshop is in Bergen, behind the fish market."
QUESTION = "Where do I send the parcel?"
ANSWER, NO_IDEA = "Send it to Bergen, where your workshop is.", "You have not told me where."


class Echo:
    """A script whose model names Bergen only if the request does."""

    def __init__(self, scripted):
        self.scripted, scripted.script = scripted, self

    def pop(self, _):
        return Say(ANSWER if "Bergen" in said(self.scripted.replies[-1]) else NO_IDEA, chunk=99)


async def find_cause(ui, words="Bergen"):
    await ui.enter(f"/why {words}")
    await ui.press("c")
    assert ui.dialog == "Find the cause" and "This takes" in ui.screen
    await ui.press("enter")


async def test_one_key_applies_the_cheapest_remedy_and_answers_again(config, scripted):
    Echo(scripted)
    await seed([FACT, "Noted.", *small_talk(8)], strategy="window", last=2)
    async with running(config, SMALL, chat="test") as ui:
        await ui.send(QUESTION)
        await ui.send("Thanks")
        await ui.press("tab", "up", "up", "/")
        await ui.enter("why")
        assert ui.dialog == "Why this reply, in turn 10"
        rows = [ui.where(name)[1] for name in ("Sent ", "System prompt", "Left out", "The model ")]
        assert rows == sorted(rows)
        await ui.press("f")
        await ui.enter("Bergen")
        assert "1  Pin that message" in ui.screen and "tokens · wait" in ui.screen
        await ui.press("1")
        await ui.until(lambda: ui.texts[-2:] == [QUESTION, ANSWER])


async def test_the_cause_is_shown_marked_and_excluded(config, scripted):
    Echo(scripted)
    await seed([FACT, "Noted.", *small_talk(1)], strategy="full")
    async with running(config, chat="test") as ui:
        await ui.send(QUESTION)
        before = ui.messages
        await find_cause(ui)
        await ui.see("comes from turn 1, you")
        assert ui.where("Without it")[1] == ui.where("The reply")[1] and NO_IDEA in ui.screen
        await ui.press("e")
        assert ui.draft.startswith("Correction: “Bergen”") and ui.messages == before
        assert "you · ◎ cause" in ui.screen and "◎ 1 you" in ui.screen
        ui.chat.composer.set_value("")
        await find_cause(ui)
        await ui.see("Exclude turn 1")
        await ui.press("x")
        await ui.until(lambda: ui.texts[-1] == NO_IDEA)
        assert ui.messages[0].excluded and "◎" not in ui.screen


async def test_a_note_that_is_the_cause_is_edited(config, scripted):
    Echo(scripted)
    async with running(config, SMALL) as ui:
        await ui.enter(f"/pin {FACT}")
        await ui.send(QUESTION)
        await find_cause(ui)
        await ui.see("Edit the note")
        await ui.press("e")
        await ui.type("Until May: ")
        await ui.press("ctrl+s")
        assert [note.text for note in ui.session.conversation.notes] == [f"Until May: {FACT}"]


async def test_a_cloud_model_is_asked_about_first_and_escape_stops(config, scripted):
    scripted.models = {MODEL: Model(cloud=True)}
    async with running(config) as ui:
        await ui.send(QUESTION)
        await find_cause(ui, "")
        await ui.see("another machine")
        await ui.press("enter")
        await ui.see("Nothing was sent")
        assert len(scripted.replies) == 1
        scripted.default = Say(hold=(release := threading.Event()), chunk=1)
        await find_cause(ui, "")
        await ui.see("another machine")
        await ui.press("y")
        await ui.see("finding the cause")
        await ui.press("escape")
        await ui.until(lambda: not ui.session.activity)
        release.set()
        assert "stopped" in ui.notice and not ui.dialog and len(scripted.replies) <= 2


async def test_a_watched_call_has_the_experiment_without_the_keys_that_change_a_chat(
    config, scripted
):
    await capture(config, [exchange_of(1, [FACT, "Noted.", QUESTION, ANSWER])])
    Echo(scripted)
    async with watching(config) as ui:
        await ui.keys("/why Bergen")
        await ui.press("c", "enter")
        await ui.see("comes from message 0")
        assert NO_IDEA in ui.screen and "Exclude" not in ui.screen
        await ui.press("s")
        assert "◎ 0 user" in ui.screen
