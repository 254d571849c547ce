"""Enter during a reply queues the message."""

from tests.driver import running, seed


async def queue(ui, *texts, start="Go"):
    await ui.enter(start)
    await ui.see("Part one")
    for text in texts:
        await ui.enter(text)


async def test_it_is_sent_after_the_reply_and_a_newer_draft_stays(config, scripted):
    await seed(["Go", "Noted."])
    release = scripted.hold("Part one, part two")
    async with running(config, chat="test") as ui:
        await queue(ui, "One", "Two", start="/regenerate")
        await ui.type("Three")
        release.set()
        await ui.until(lambda: len(ui.messages) == 4)
        await ui.answered()
        assert ui.texts[2] == "One\n\nTwo" and "queued" not in ui.screen
        assert ui.draft == ui.session.chat.draft == "Three"


async def test_after_a_failure_it_is_a_draft_again(config, scripted):
    release = scripted.hold("Part one, part two", end="error")
    async with running(config) as ui:
        await queue(ui, "Next")
        release.set()
        await ui.answered()
        assert ui.draft == "Next" and len(scripted.replies) == 1


async def test_it_stays_with_its_chat(config, scripted):
    release = scripted.hold("Part one, part two")
    async with running(config) as ui:
        await queue(ui, "Next")
        first = ui.session
        await ui.press("ctrl+n")
        assert "queued" not in ui.screen and not ui.draft
        release.set()
        await ui.until(lambda: len(first.conversation.messages) == 4 and not first.replying)
        assert first.conversation.messages[2].content == "Next" and not first.chat.draft
        assert not ui.messages


async def test_quitting_keeps_it_as_the_draft(config, scripted):
    await seed([])
    scripted.hold("Part one, part two")
    async with running(config, chat="test") as ui:
        await queue(ui, "Next")
    async with running(config, chat="test") as ui:
        assert ui.draft == "Next" and len(scripted.replies) == 1


async def test_taking_it_back_keeps_a_newer_file_as_passages(config, scripted, tmp_path):
    (file := tmp_path / "notes.txt").write_text("The hull is larch.")
    release = scripted.hold("Part one, part two")
    async with running(config) as ui:
        await queue(ui, "Next", f"/attach {file}", "/passages on")
        await ui.press("escape")
        assert ui.draft == "Next" and ui.chat.composer.draft.passage_files
        release.set()
