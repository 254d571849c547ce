"""Sending a large file as passages, in the app."""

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


async def test_the_flag_and_the_command_choose(config, tmp_path):
    (file := tmp_path / "manual.md").write_text(manual(20).content)
    async with running(config, attach=(str(file),), passages=True, settings={"budget": 900}) as app:
        await app.until(lambda: app.plan.coverage)
        await app.enter("/passages")
        await app.until(lambda: app.plan.over_budget)
        assert not app.plan.coverage
