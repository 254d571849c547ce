"""Our counts against a real llama-server's, with no tolerance."""

import pytest

from ctxchat.config.file import Config
from ctxchat.core.records import Draft
from ctxchat.core.settings import Settings
from harness.chats import opened, session_with, small_talk
from tests.live.test_counts import CHATS


@pytest.fixture(params=["llama_smol", "llama_gemma"])
async def workspace(request):
    host = request.getfixturevalue(request.param)
    async with opened(Config(Settings(max_reply=1), host=host, background=False)) as workspace:
        yield workspace


async def assert_exact(workspace, session, draft):
    shown = await session.plan(draft)
    usage = (await session.send(draft, shown=shown)).answer.usage
    assert shown.exact and shown.tokens == usage.prompt_tokens, shown.prompt
    assert shown.prompt == await (await workspace.server()).render(shown.request)


async def test_varied_chats_are_counted_before_they_are_sent(workspace):
    for name, (system, *history, draft) in CHATS.items():
        settings = {} if system is None else {"system": system}
        session = await session_with(workspace, history, name, strategy="full", **settings)
        await assert_exact(workspace, session, Draft(draft))
        assert session.model.counter.adds_up


@pytest.mark.parametrize("strategy", ["compact", "recall"])
async def test_a_trimmed_chat_is_counted_and_keeps_its_budget(workspace, strategy):
    session = await session_with(workspace, small_talk(14), strategy=strategy, budget=260)
    draft = Draft("Which was my sailing ticket?")
    plan = await session.settled_plan(draft)
    assert plan.selection.summary or plan.selection.recalled
    await assert_exact(workspace, session, draft)
    assert session.last_turn.plan.tokens <= 260
