"""The app asks once whether to download the embedding model."""

import pytest

from ctxchat.config.file import Config
from ctxchat.embedder.files import DEFAULT, folder_of
from harness.chats import small_talk
from tests.driver import running, seed
from tests.registries import EMBEDDER, Registries, use_empty_hub_cache, use_hub

QUESTION = "Recall by meaning"


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    server = Registries(repos={DEFAULT: EMBEDDER}).start()
    use_hub(monkeypatch, server)
    use_empty_hub_cache(monkeypatch, tmp_path / "hub")
    yield server
    server.stop()


async def asked(ui):
    await ui.until(lambda: ui.dialog == QUESTION)
    await ui.settle()


async def test_the_first_run_gets_it_in_one_plan_with_the_chat_model(hub):
    async with running(Config(host=hub.url), ready=False) as ui:
        await ui.see("Set up ctxchat")
        assert all(size in ui.screen for size in ("800.0 MB", "219.0 MB", "about 1.0 GB"))
        assert not hub.hub_calls and not hub.pulls
        await ui.press("enter")
        await ui.see("The embedding model is ready")
        assert folder_of(DEFAULT)


async def test_it_is_offered_once_it_would_help_and_a_refusal_is_remembered(config, hub):
    await seed(small_talk(20))
    async with running(config, chat="test") as ui:
        await ui.send("Hello")
        assert ui.dialog is None
        await ui.enter("/set budget 400")
        await asked(ui)
        await ui.press("escape")
    async with running(config, chat="test") as ui:
        await ui.send("Which ticket?")
        assert ui.chat.embedder_considered and ui.dialog is None and not hub.hub_calls
        await ui.enter("/setup")
        await asked(ui)
        await ui.press("enter")
        await ui.until(lambda: folder_of(DEFAULT))


async def test_it_does_not_interrupt_a_draft(config):
    await seed(small_talk(20))
    async with running(config, chat="test") as ui:
        await ui.type("Which ticket?")
        await ui.session.change(budget=400)
        await ui.see("by words alone")
        assert ui.dialog is None
        await ui.press("enter")
        await asked(ui)


async def test_after_a_failed_download_the_chat_goes_on_by_words(config, hub):
    hub.halfway = "drop"
    await seed(small_talk(20), budget=400)
    async with running(config, chat="test") as ui:
        await asked(ui)
        await ui.press("enter")
        await ui.see("/setup tries again")
        await ui.send("Which ticket?")
        assert ui.texts[-1] == "Noted." and ui.dialog is None
