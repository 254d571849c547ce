"""From nothing to a first reply, taking each default with Enter."""

import threading

import pytest

from ctxchat.config.file import Config
from ctxchat.core.paths import Paths
from ctxchat.provision.models.catalog import FALLBACK
from ctxchat.provision.server.connect import server_folder
from tests.driver import running
from tests.registries import (
    NO_NETWORK,
    SMALL_MODEL,
    Registries,
    hide_ollama,
    use_hub,
    write_program,
)
from tests.scripted import Model


@pytest.fixture
def places(monkeypatch):
    server = Registries(repos={FALLBACK.spec[3:]: SMALL_MODEL}).start()
    use_hub(monkeypatch, server)
    yield server
    server.stop()


async def shown(ui, title):
    await ui.until(lambda: ui.dialog == title)
    await ui.settle()


async def first_reply(ui):
    await ui.see("is ready")
    await ui.send("Hello")
    return ui.texts == ["Hello", "Noted."]


async def test_no_ollama_and_no_model(monkeypatch, tmp_path):
    async def install(paths, progress):
        return write_program(tmp_path / "bin")

    hide_ollama(monkeypatch, tmp_path / "bin")
    monkeypatch.setattr("ctxchat.ui.commands.first_run.install_ollama", install)
    try:
        async with running(Config(), ready=False) as ui:
            await shown(ui, "Set up ctxchat")
            assert "gemma3:1b, the model to chat with: 800.0 MB" in ui.screen
            await ui.press("2")
            await shown(ui, "Ollama is needed")
            assert "ollama.com/download" in ui.screen
            await ui.press("escape")
            assert "/setup" in ui.notice and not (tmp_path / "bin/ollama").exists()
            await ui.enter("/setup")
            await shown(ui, "Set up ctxchat")
            await ui.press("enter")
            assert await first_reply(ui)
    finally:
        server_folder(Paths.find()).stop_server()


async def test_a_pull_shows_progress_and_can_be_cancelled_and_resumed(places):
    places.halfway = threading.Event()
    async with running(Config(host=places.url), ready=False) as ui:
        await shown(ui, "Get a model")
        assert "gemma3:1b" in ui.screen and "800.0 MB" in ui.screen and not places.pulls
        assert "gemma4" not in ui.screen
        await ui.press("enter")
        await ui.see("400.0 MB of 800.0 MB")
        await ui.press("escape")
        await ui.see("Go on with gemma3:1b")
        await ui.press("enter")
        assert await first_reply(ui) and places.pulls == ["gemma3:1b"] * 2


async def test_without_the_registry_a_small_model_comes_from_hugging_face(places):
    places.pull_error = NO_NETWORK
    async with running(Config(host=places.url), ready=False) as ui:
        await shown(ui, "Get a model")
        await ui.press("enter")
        await ui.see("registry cannot be reached")
        assert not places.hub_calls and "a local file" in ui.screen
        await ui.press("enter")
        assert await first_reply(ui) and "SmolLM2-360M" in places.last["model"]


async def test_a_missing_model_is_offered_by_name(places):
    async with running(Config(host=places.url), ready=False, settings={"model": "gemma3:4b"}) as ui:
        await ui.see("Ollama does not have gemma3:4b")
        await ui.press("enter")
        assert await first_reply(ui) and places.pulls == ["gemma3:4b"]


async def test_with_several_models_it_asks_once_and_says_what_each_can_do(scripted):
    scripted.models["gemma3:base"] = Model(size=9 * 10**8, template="{{ .Prompt }}")
    scripted.models["qwen3:1.7b"] = Model(capabilities=("completion", "tools"))
    async with running(Config(host=scripted.url)) as ui:
        await shown(ui, "Choose a model")
        rows = [line for line in ui.lines if "installed ·" in line]
        assert "gemma3:1b" in rows[0] and "uses tools" in rows[1] and "cannot chat" in rows[2]
        await ui.press("2")
        await ui.send("Hello")
        assert scripted.last["model"] == "qwen3:1.7b"
    async with running(Config(host=scripted.url)) as ui:
        assert ui.dialog is None and ui.session.model.info.name == "qwen3:1.7b"
