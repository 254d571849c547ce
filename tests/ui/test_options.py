"""Options, formats, keep-alive and think levels in the app."""

import json
from dataclasses import replace

from tests.driver import SMALL, running
from tests.scripted import MODEL, Model


async def test_set_adds_and_removes_options_and_the_request_follows(config):
    config = replace(config, settings=replace(config.settings, options={"top_p": 0.5}))
    async with running(config) as ui:
        await ui.enter("/set option top_k=20")
        await ui.enter('/set stop ["a b", "c"]')
        await ui.enter("/set option num_ctx 1024")
        await ui.enter("/set option top_p")
        await ui.type("Hi")
        sent = json.loads(await ui.json_view())["options"]
        assert sent == {"num_ctx": 1024, "stop": ["a b", "c"], "top_k": 20}


async def test_a_misspelt_option_and_a_useless_level_are_explained(config):
    async with running(config) as ui:
        await ui.enter("/set option topk=20")
        await ui.see("Did you mean top_k?")
        await ui.enter("/set think-level low")
        await ui.see("cannot think")
        assert ui.session.settings.think_level is None


async def test_set_completes_names_and_values(config):
    async with running(config) as ui:
        await ui.type("/set option repeat_p")
        await ui.press("tab")
        assert ui.draft == "/set option repeat_penalty"


async def test_the_dialog_shows_them_all_on_a_small_screen(config, scripted, tmp_path):
    scripted.models[MODEL] = Model(capabilities=("completion", "thinking"))
    (file := tmp_path / "s.json").write_text(json.dumps({"type": "array"}))
    async with running(config, size=SMALL) as ui:
        for setting in (f"format {file}", "keep-alive 10m", "think-level High", "stop [/b]"):
            await ui.enter(f"/set {setting}")
        await ui.press("f9")
        for text in ("a JSON schema", "10m", "high", 'stop=["[/b]"]', "Ctrl+S saves"):
            assert text in ui.screen
        await ui.press("escape")
        await ui.send("Hi")
    expected = {"format": {"type": "array"}, "keep_alive": "10m", "think": "high"}
    assert {name: scripted.last[name] for name in expected} == expected
