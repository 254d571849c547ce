"""Tool calls and results in the transcript and the panel."""

import asyncio
import json

from ctxchat.chat.session import Session
from ctxchat.core.records import ToolCall
from tests.driver import running, seed
from tests.scripted import MODEL, Model
from tests.unit.test_tools import TOOL, add_round

RESULT = "[bold]-4 C[/] **windy** \x1b[31m\n" + "".join(f"hour {n}: snow\n" for n in range(90))


async def test_calls_and_results_are_drawn_as_text_and_priced(config, scripted):
    scripted.models[MODEL] = Model(capabilities=("completion", "tools"))
    await seed(["Is it cold?"], tools=json.dumps([TOOL]), budget=900)
    async with running(config, chat="test") as app:
        await add_round(app.session, RESULT)
        await add_round(app.session, None, ToolCall("clock", '{"zone": "[red]CET"}'))
        await app.see("shortened: weather →")
        for text in (
            '→ weather({"city": "Tromsø"})',
            "│ [bold]-4 C[/] **windy**",
            '→ clock({"zone": "[red]CET"})',
            "no result for clock: /result TEXT types one in",
            "offers  weather",
        ):
            await app.see(text)
        assert "│ hour 2" not in app.screen and "\x1b" not in app.screen
        await app.click("characters in all")
        await app.until(lambda: "characters in all" not in app.screen and "│ hour" in app.screen)


async def test_a_key_shows_an_estimate_and_the_pause_brings_the_exact_count(
    config, scripted, monkeypatch
):
    paused, measured = asyncio.Event(), Session.measured

    async def after_the_pause(session, plan):
        await paused.wait()
        return await measured(session, plan)

    scripted.models[MODEL] = Model(capabilities=("completion", "tools"))
    await seed(["Is it cold?", "Yes."], tools=json.dumps([TOOL]))
    async with running(config, chat="test") as app:
        monkeypatch.setattr(Session, "measured", after_the_pause)
        panel = app.chat.panel
        await app.pilot.press("k")
        await app.until(lambda: app.plan.context.draft.text == "k")
        assert not panel.view.exact
        await app.until(lambda: f"~{app.plan.tokens:,} tokens" in panel.gauge.text)
        paused.set()
        await app.settle()
        count = panel.view.tokens
        assert panel.view.exact and f" {count:,} tokens, exact" in panel.gauge.text
        await app.press("enter")
        await app.answered()
        assert app.messages[-1].usage.prompt_tokens == count
