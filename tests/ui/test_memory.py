"""Folding, overflow, pins, exclusions, recall and /why, as the user meets them."""

import threading
from dataclasses import replace

import pytest

from harness.chats import small_talk
from tests.driver import running, said, seed


def listed(ui):
    return list(ui.chat.panel.listing)


async def test_f4_folds_and_unfold_takes_it_back(config):
    await seed(small_talk(6), strategy="full")
    async with running(config, chat="test") as ui:
        before = ui.plan.tokens
        await ui.press("f4")
        await ui.see("turns 1-5 summarized")
        assert ui.plan.tokens < before and "less than full" in ui.screen
        await ui.enter("/unfold")
        assert ui.plan.tokens == before and "summarized" not in ui.screen


async def test_the_summary_is_read_edited_redone_and_reverted(config, scripted):
    await seed(small_talk(6))
    async with running(config, chat="test") as ui:
        await ui.press("f4")
        await ui.see("summary of turns 1-5")
        await ui.click("summary of turns 1-5")
        assert ui.dialog == "Summary of turns 1-5" and "T-1001" in ui.screen
        await ui.type("Ada likes owls. ")
        await ui.press("ctrl+s")
        assert "Ada likes owls." in ui.request
        await ui.enter("/summary revert")
        assert "owls" not in ui.request and "T-1001" in ui.request
        await ui.enter("/summary")
        await ui.press("ctrl+r")
        await ui.until(lambda: len(scripted.summary_calls) == 2)


async def test_a_send_never_waits_for_the_summary(config, scripted):
    await seed(small_talk(14), budget=600)
    scripted.slow_warm_ups = threading.Event()
    async with running(replace(config, background=True), chat="test") as ui:
        await ui.see("summary pending")
        await ui.see("preloading")
        await ui.send("Quick question")
        assert ui.messages[-1].usage.prompt_tokens <= 600
        assert "Summary of earlier" not in said(scripted.replies[-1])
        scripted.slow_warm_ups.set()
        await ui.see("in the summary")


@pytest.mark.parametrize(("key", "changed"), [("c", "compact"), ("w", "window"), ("l", "full")])
async def test_overflow_is_refused_with_a_way_out_and_the_draft_stays(
    config, scripted, key, changed
):
    await seed(small_talk(20), strategy="full", num_ctx=1024)
    async with running(config, chat="test") as ui:
        await ui.enter("One more")
        await ui.until(lambda: ui.dialog)
        assert "too many" in ui.app.screen.about
        assert not scripted.replies and len(ui.messages) == 40
        await ui.press(key)
        assert ui.draft == "One more" and ui.plan.strategy == changed and not ui.plan.excess
        await ui.press("enter")
        await ui.answered()
        assert ui.texts[-2:] == ["One more", "Noted."]


async def test_pins_notes_and_exclusions(config):
    await seed(small_talk(3), strategy="window", last=2)
    async with running(config, chat="test") as ui:
        assert "T-1001" not in ui.request and "turns 1-2 dropped" in ui.screen
        await ui.press("tab", *["up"] * 5, "p")
        assert "T-1001" in ui.request and "■ pinned" in ui.screen
        await ui.press("x")
        assert "T-1001" not in ui.request and "× excluded" in ui.screen
        await ui.press("x", "escape")
        await ui.enter("/pin I can't eat sesame")
        assert "sesame" in ui.request and "T-1001" in ui.request
        await ui.press("f2")
        assert ui.request == ""
        await ui.press("f5")
        await ui.enter("/unpin")
        await ui.enter("sesame")
        assert "sesame" not in ui.request and "T-1001" in ui.request


async def test_an_exclusion_asks_before_it_costs_an_edited_summary(config):
    await seed(small_talk(6))
    async with running(config, chat="test") as ui:
        await ui.press("f4")
        await ui.see("summary of turns")
        await ui.session.summaries.edit("My own words")
        await ui.press("tab", "up", "up", "x")
        assert ui.dialog == "Your summary covers this turn"
        await ui.press("enter")
        assert "My own words" in ui.request
        await ui.press("x", "y")
        assert "My own words" not in ui.request and "T-1005" not in ui.request


async def test_recall_shows_what_matches_as_the_user_types(config):
    texts = ["My cat is called Bartholomew.", "Nice name.", *small_talk(30)]
    await seed(texts, strategy="recall", budget=500)
    async with running(config, chat="test") as ui:
        assert "Bartholomew" not in ui.request
        await ui.type("How are the cats?")
        assert "Bartholomew" in ui.request
        assert "[1] you matches “cats”" in ui.screen and "┆ My cat is called" in ui.screen


async def test_recall_can_be_turned_off_under_compact(config):
    await seed(["Hello.", "Lighthouses guide ships.", *small_talk(30)], budget=700)
    async with running(config, chat="test") as ui:
        await ui.enter("/set recall off")
        await ui.type("lighthouses")
        assert ui.plan.context.settings.recall is False and not ui.plan.selection.recalled


async def test_a_passage_leads_to_its_message_which_shows_as_sent_in_part(config):
    reply = "Lighthouses guide ships.\n\n" + "Fog is a cloud on the ground. " * 60
    await seed(["Hello.", reply, *small_talk(30)], strategy="recall", budget=700)
    async with running(config, chat="test") as ui:
        await ui.type("lighthouses")
        await ui.click("┆ Lighthouses guide")
        await ui.see("recalled in part for “lighthouses”")


async def test_the_preview_goes_on_while_a_chat_is_indexed(config):
    await seed(["My cat is called Bartholomew.", "Nice.", *small_talk(600)], budget=700)
    slow = replace(config, background=False, delays=replace(config.delays, after_opening=600))
    async with running(slow, chat="test", ready=False) as ui:
        await ui.session.prepare()
        await ui.type("What is my cat called?")
        assert "1,202 messages not searched yet" in ui.plan.sentence
        ui.session.background.restart(0)
        await ui.until(lambda: "not searched" not in ui.plan.sentence)
        assert ui.plan.selection.recalled and "Bartholomew" in ui.request


async def test_rows_add_up_and_every_message_has_a_place(config):
    await seed(small_talk(40), budget=700, system="Be brief.")
    async with running(config, chat="test") as ui:
        await ui.session.conversation.pin(ui.messages[20].id, True)
        await ui.session.conversation.exclude(ui.messages[40].id, True)
        await ui.type("My pottery ticket?")
        for key in ("f2", "f3", "f4", "f5", "f6"):
            await ui.press(key)
            await ui.rest()
            rows = listed(ui)
            statuses = []
            for row in rows:
                if row.kind == "turns":
                    statuses += [row.status] * len(range(*row.source.span))
                elif row.kind == "message":
                    statuses.append(row.status)
            assert statuses == [ui.plan.blocks.status(index) for index in range(80)]
            assert sum(r.tokens for r in rows if r.kind != "turns" and r.counts) == ui.plan.tokens
        await ui.press("f2")
        await ui.click("turns 22-40 dropped")
        assert "40 you   dropped" in ui.screen


async def test_why_names_the_turn_and_one_key_brings_it_back(config, scripted):
    await seed(small_talk(3), strategy="stateless")
    async with running(config, chat="test") as ui:
        await ui.enter("/why t-1002")
        assert "turn 2" in ui.app.screen.about and "stateless" in ui.app.screen.about
        await ui.press("enter")
        assert "T-1002" in ui.request and "next request has it" in ui.notice
        await ui.send("Which ticket?")
        assert "T-1002" in said(scripted.replies[-1])
        await ui.enter("/why T-1002")
        assert "overlooked" in ui.app.screen.answer.text


async def test_why_fits_a_small_screen_and_lists_every_place(config):
    await seed([f"The kiln, note {n}" for n in range(60)], strategy="window", last=2)
    async with running(config, (80, 24), chat="test") as ui:
        await ui.enter("/why kiln")
        assert "Close" in ui.screen and "Esc closes" in ui.screen
        await ui.click("List all 60 places")
        await ui.enter("note 17")
        await ui.click("Pin that message")
        assert "note 17" in ui.request
