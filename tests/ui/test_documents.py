"""Sending a large file as passages, in the app."""

import threading

from tests.driver import running, said
from tests.unit.test_documents import FACT, QUESTION, manual


async def test_the_refusal_offers_passages_and_an_edit_keeps_them(config, scripted, tmp_path):
    (file := tmp_path / "manual.md").write_text(manual().content)
    async with running(config, attach=(str(file),)) as app:
        await app.see("+ manual.md")
        await app.enter(QUESTION)
        await app.see("Send it as passages")
        await app.press("p")
        await app.see("% of manual.md is sent")
        await app.press("enter")
        await app.answered()
        assert FACT in said(scripted.replies[-1]) and not app.chat.composer.as_passages
        await app.enter("/edit")
        await app.see("as passages: + manual.md")


async def test_a_summary_shows_its_parts_and_esc_gives_the_draft_back(config, scripted, tmp_path):
    (file := tmp_path / "manual.md").write_text(manual(50).content)
    scripted.say("First note.")
    scripted.say(hold=(hold := threading.Event()), hold_after=0)
    async with running(config, attach=(str(file),)) as app:
        await app.see("+ manual.md")
        await app.enter("Summarize this")
        await app.see("reading part 2 of")
        await app.see("the model will first read")
        await app.press("escape")
        await app.until(lambda: app.chat.composer.value == "Summarize this")
        hold.set()
        await app.press("enter")
        await app.answered()
        assert "First note." in said(scripted.replies[-1])
        assert sum("Depot manual" in said(body) for body in scripted.replies) == 1


async def test_the_flag_and_the_command_choose(config, tmp_path):
    (file := tmp_path / "manual.md").write_text(manual(20).content)
    async with running(config, attach=(str(file),), passages=True, settings={"budget": 900}) as app:
        await app.until(lambda: app.plan.coverage)
        await app.enter("/passages")
        await app.until(lambda: app.plan.over_budget)
        assert not app.plan.coverage
