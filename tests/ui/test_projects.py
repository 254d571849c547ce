"""Projects, as the user meets them in the app."""

from tests.driver import running, seed
from tests.scripted import MODEL, Model

FACT, QUESTION = "The hull is larch on oak frames.", "What is the hull made of?"


async def test_a_new_chat_recalls_from_the_last_and_a_row_goes_there(config):
    await seed([FACT, "Noted."], "hull")
    async with running(config, chat="hull") as ui:
        await ui.enter("/project boat")
        await ui.enter("/remember")
        await ui.see("A note for every chat of boat")
        await ui.enter("Use metric.")
        await ui.enter("/new paint")
        await ui.type(QUESTION)
        await ui.see("hull · you")
        assert "boat ▸ paint" in ui.screen and FACT in ui.request and "metric" in ui.request
        await ui.click("hull · you")
        await ui.see("boat ▸ hull")
        assert ui.chat.transcript.selected == ui.messages[0].id
        await ui.press("escape")
        await ui.enter("/forget")
        await ui.see("for every chat of boat")
        await ui.press("enter", "y")
        assert "metric" not in ui.request
        await ui.press("ctrl+r")
        await ui.see("boat · 2 messages")
        await ui.press("escape")
        await ui.enter("/project")
        assert ui.dialog == "This chat is in the project boat"
        await ui.press("down", "enter")
        assert ui.session.chat.project == "" and "boat ▸" not in ui.screen


async def test_why_offers_a_line_of_another_chat(config):
    await seed([FACT, "Noted."], "hull")
    async with running(config) as ui:
        await ui.enter("/why larch")
        await ui.see("the chat “hull”, you")
        await ui.press("enter")
        assert FACT in ui.request


async def test_a_cloud_model_gets_the_project_only_after_a_yes(config, scripted):
    scripted.models = {MODEL: Model(cloud=True)}
    await seed([FACT, "Noted."], "hull")
    async with running(config, chat="hull", project="boat") as ui:
        await ui.enter("/new")
        await ui.see("this chat only")
        await ui.enter(QUESTION)
        await ui.see("1 other chat")
        await ui.press("escape")
        await ui.answered()
        assert ui.draft == QUESTION and not scripted.replies
        await ui.press("enter")
        await ui.see("1 other chat")
        await ui.press("y")
        await ui.answered()
        assert b"larch" in scripted.replies[0] and "this chat only" not in ui.screen


async def test_comparing_asks_too(config, scripted):
    scripted.models = {MODEL: Model(cloud=True)}
    await seed([FACT, "Noted."], "hull")
    async with running(config, chat="hull", project="boat") as ui:
        await ui.enter("/new")
        await ui.enter(f"/compare {QUESTION}")
        await ui.see("1 other chat")
        await ui.press("y")
        await ui.until(lambda: any(b"larch" in body for body in scripted.replies))


async def test_incognito_refuses_both(config):
    async with running(config, incognito=True) as ui:
        for command in ("/project boat", "/remember This."):
            await ui.enter(command)
            assert "shares nothing" in ui.notice
