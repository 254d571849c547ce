"""The main job, through the app, on a real Ollama."""

import subprocess
import sys

from ctxchat.config.file import Config
from ctxchat.core.settings import Settings
from tests.driver import running


async def test_a_name_is_known_exactly_when_it_is_in_the_request(ollama_url, smol, tmp_path):
    config = Config(Settings(model=smol, temperature=0, max_reply=40), host=ollama_url)
    question = "What is my name?"

    async def ask(ui):
        """The JSON on show, and the reply to it."""
        await ui.type(question)
        shown = await ui.json_view()
        await ui.press("enter")
        await ui.answered()
        reply = ui.messages[-1]
        assert await ui.app.workspace.store.calls.body(reply.call_id) == shown
        assert reply.usage.exact and reply.usage.predicted == reply.usage.prompt_tokens
        return shown, reply.content

    async with running(config, patience=180, chat="names") as ui:
        await ui.press("f3")
        await ui.send("Hi, my name is Priya.")
        shown, reply = await ask(ui)
        assert b"Priya" in shown and "Priya" in reply

        await ui.press("f2")
        shown, reply = await ask(ui)
        assert b"Priya" not in shown and "Priya" not in reply

        await ui.press("f3")
        await ui.send("Tell me about rivers.", "Tell me about mountains.")
        assert "Priya" in ui.request
        full = ui.plan.tokens

        await ui.press("f4")
        await ui.see("in the summary")
        assert ui.plan.tokens < full
        shown, _ = await ask(ui)
        assert b"Summary of earlier turns" in shown and b"Priya" in shown

        await ui.enter("/inspect")
        await ui.enter(f"/request python {tmp_path}/replay.py")
        before = ui.messages
    out = subprocess.check_output([sys.executable, tmp_path / "replay.py"], text=True)
    assert out.endswith(f"prompt_eval_count: {before[-1].usage.prompt_tokens}\n")

    async with running(config, patience=180, resume=True) as ui:
        assert ui.texts == [message.content for message in before]
        assert ui.plan.strategy == "compact" and ui.plan.selection.summary
