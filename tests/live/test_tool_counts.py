"""Our counts of requests with tools against real servers', with no tolerance."""

from dataclasses import replace
from functools import partial

import pytest

from ctxchat.backends.host import Host
from ctxchat.backends.ollama.backend import Ollama
from ctxchat.config.file import Config
from ctxchat.core.model import request_for
from ctxchat.core.records import PromptMessage, ToolCall
from ctxchat.core.settings import Settings
from ctxchat.planning.measuring import within_budget
from ctxchat.tokens.counter import UNCHECKED
from ctxchat.tokens.load import is_cached, load_counter_without_running
from harness.chats import opened
from harness.tool_chats import SCHEMAS, session_for, varied_chats

UNPREDICTABLE = (
    PromptMessage("user", "How far?"),
    PromptMessage(
        "assistant", "", (), (ToolCall("f", '{"m": 1.5e30, "n": 99999999999999999999}'),)
    ),
    PromptMessage("tool", "Far.", tool_name="f"),
)


@pytest.fixture(params=["ollama", "llama.cpp"])
async def workspace(request):
    fixture = request.getfixturevalue
    host, model = (
        (fixture("ollama_url"), fixture("smol_tools"))
        if request.param == "ollama"
        else (fixture("llama_smol_tools"), None)
    )
    settings = Settings(model=model, max_reply=1, strategy="full")
    async with opened(Config(settings, host=host, background=False)) as workspace:
        yield workspace


async def test_chats_with_tools_are_counted_before_they_are_sent(workspace):
    server = await workspace.server()
    for number, chat in enumerate(varied_chats(4)):
        tools = (SCHEMAS, SCHEMAS[1:], SCHEMAS, None)[number]
        session, draft, instead_of = await session_for(workspace, chat, str(number), tools)
        await session.settled_plan(draft, instead_of)
        typed = await session.plan(draft, instead_of)
        shown = await session.run_user_job(partial(within_budget, typed, session.model))
        assert shown.exact, shown.why_estimated
        assert shown.request == typed.request
        assert shown.prompt == await server.render(shown.request)
        assert abs(typed.tokens - shown.tokens) <= 16 + shown.tokens / 5
        if number == 1:  # Reading a prompt takes the model seconds. The benchmark reads all.
            usage = (await session.send(draft, instead_of, shown=shown)).answer.usage
            assert shown.tokens == usage.prompt_tokens, shown.prompt

    session, draft, instead_of = await session_for(workspace, UNPREDICTABLE, "odd", SCHEMAS[1:])
    shown = await session.plan(draft, instead_of)
    assert shown.exact == server.can_tokenize
    turn = await session.send(draft, instead_of, shown=shown)
    assert turn.plan.request is shown.request
    assert turn.plan.exact and turn.plan.tokens == turn.answer.usage.prompt_tokens
    assert turn.plan.prompt == await server.render(shown.request)
    assert session.model.counter.exact


async def test_a_counter_loaded_without_running_the_model_is_unchecked_until_confirmed(
    ollama_url, smol_tools, tmp_path, monkeypatch
):
    async with await Ollama.open(Host.parse(ollama_url)) as server:
        model = await server.describe(smol_tools)
        request = replace(request_for(Settings(max_reply=1), model), messages=UNPREDICTABLE)
        actual = (await server.usage_of(request)).prompt_tokens
        monkeypatch.setattr(server, "stream", None)
        counter = await load_counter_without_running(server, model, request, tmp_path)
        assert counter.why == UNCHECKED and not is_cached(server, model, request, tmp_path, False)
        prompt = await server.render(request)
        assert not counter.confirmed(prompt, actual + 1).exact
        assert counter.confirmed(prompt, actual).exact
