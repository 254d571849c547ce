"""Passages that stay the same in a pause of typing are read before the send."""

import json
from dataclasses import replace

import pytest

from ctxchat.backends.host import Host
from ctxchat.chat.background import BackgroundWork
from ctxchat.context.wording import RECALL_END, RECALL_HEADING
from ctxchat.core.records import Draft
from ctxchat.tokens.counter import _STEP
from harness.chats import session_with, small_talk
from tests.scripted import MODEL, Model

HALF = Draft("Where is the boathouse key that I")
FACT = "The boathouse key hangs behind the barometer, in the hall of the old house by the lake."


@pytest.fixture
def paused(workspace, scripted):
    """Pause with half a draft that recalls a passage. Gives the session and the new warm-ups."""

    async def pause():
        session = await session_with(workspace, [FACT, "Noted.", *small_talk(40)], budget=2048)
        await workspace.focus(session)
        await session.send(Draft("Chess, round one"))
        await workspace.wait_until_idle()
        selection = (await session.plan(HALF)).selection
        assert selection.recalled and not selection.displaces
        before = len(scripted.warm_ups)
        session.typed(HALF)
        await workspace.wait_until_idle()
        return session, [json.loads(body)["prompt"] for body in scripted.warm_ups[before:]]

    return pause


async def test_passages_are_preloaded_behind_the_history_and_without_the_draft(paused):
    session, prompts = await paused()
    plan = await session.plan(Draft(f"{HALF.text} mentioned?"))
    assert FACT in prompts[-1].partition(RECALL_HEADING)[2]
    assert all(plan.prompt.startswith(prompt) and "Where is" not in prompt for prompt in prompts)
    # A warm-up stops a few words short, at a place that is sure to lie between two tokens.
    rest = plan.prompt[plan.prompt.index(RECALL_END) - 2 * _STEP :]
    assert (await session.forecast(plan)).unread <= session.model.counter.text(rest)


async def test_passages_that_the_next_keys_take_away_are_not_preloaded(paused, monkeypatch):
    look = BackgroundWork._plan_to_warm

    async def typing_on(self, draft):
        if draft is HALF:
            self.draft = Draft("Thanks")
        return await look(self, draft)

    monkeypatch.setattr(BackgroundWork, "_plan_to_warm", typing_on)
    assert not (await paused())[1]


async def test_a_cache_that_cannot_step_back_is_not_risked(paused, scripted):
    scripted.models[MODEL] = Model(attention=64)
    assert not (await paused())[1]


async def test_a_remote_host_does_not_learn_what_a_draft_recalls(remote, paused):
    assert not (await paused())[1]


@pytest.fixture
def remote(monkeypatch):
    parse = Host.parse
    monkeypatch.setattr(Host, "parse", lambda *given: replace(parse(*given), local=False))
