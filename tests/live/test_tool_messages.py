"""Real servers take our requests with tool messages, and their templates lose no text."""

import json

import pytest

from ctxchat.backends.host import Host
from ctxchat.backends.kinds import open_backend
from ctxchat.config.file import Config
from ctxchat.core.records import Draft, ToolCall
from ctxchat.core.settings import Settings
from harness.chats import opened
from harness.real import TOOLS_TEMPLATE
from tests.unit.test_tools import TOOL, add_round, with_a_result


@pytest.fixture(params=["ollama", "llama.cpp", "no tool role"])
def served(request, real_server):
    """A host, a model, and whether its template has a place for results."""
    if request.param == "llama.cpp":
        return request.getfixturevalue("llama_smol_tools"), "smol-tools", True
    if request.param == "no tool role":
        template = TOOLS_TEMPLATE.replace('"tool"', '"other"')
        return real_server.url, real_server.smol_tools("smol-no-results", template), False
    return real_server.url, request.getfixturevalue("smol_tools"), True


async def test_odd_calls_and_their_results_reach_the_model(served):
    host, model, has_place = served
    settings = Settings(model=model, num_ctx=512, max_reply=1, tools=json.dumps([TOOL]))
    async with opened(Config(settings, host=host, background=False)) as workspace:
        session = await with_a_result(workspace)
        await add_round(session, "data " * 900, ToolCall("weather", '{"city": "Bo'))
        await add_round(session, None, ToolCall("weather", '{"city": "Oslo"}'))
        turn = await session.send(Draft("So?"), shown=await session.plan(Draft("So?")))
    async with await open_backend(Host.parse(host)) as server:
        prompt = await server.render(turn.plan.request)
    assert all(text in prompt for text in ("Tromsø", "-4 C", "characters left out", "Oslo"))
    assert ("plain text" not in turn.plan.sentence) == has_place
    assert turn.plan.exact and turn.plan.tokens == turn.answer.usage.prompt_tokens
