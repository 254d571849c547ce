"""Whole turns against a real server and model."""

import asyncio
from dataclasses import replace

import pytest

from ctxchat.backends.errors import ModelMissing
from ctxchat.config.file import Config
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.records import Draft, PromptMessage
from ctxchat.core.settings import Settings
from harness.chats import session_with, small_talk, until


@pytest.fixture
def config(ollama_url, smol):
    settings = Settings(model=smol, num_ctx=512, max_reply=16, temperature=0, seed=1)
    return Config(settings, host=ollama_url)


async def turn(session, text, **once):
    reply = await session.send(Draft(text), **once)
    assert reply.plan.exact and reply.plan.tokens == reply.answer.usage.prompt_tokens
    return reply


async def test_a_name_is_known_in_full_and_not_sent_in_stateless(workspace):
    session = workspace.create(settings={"strategy": "full"})
    await turn(session, "Hi, my name is Priya.")
    assert "Priya" in (await turn(session, "What is my name?")).answer.text
    reply = await turn(session, "What is my name?", strategy="stateless")
    assert b"Priya" not in reply.plan.request.body and "Priya" not in reply.answer.text


async def test_compact_sends_a_summary_and_fewer_tokens_from_a_warm_prefix(workspace):
    session = await session_with(workspace, small_talk(6), strategy="full")
    await session.summaries.fold_now()
    await workspace.focus(session)
    await workspace.wait_until_idle()
    forecast = await session.forecast(await session.plan(Draft("Name a planet.")))
    reply = await turn(session, "Name a planet.")
    assert reply.plan.selection.summary and reply.plan.tokens < reply.answer.usage.full_tokens
    assert forecast.unread < 24 < forecast.cached
    calls = await workspace.store.calls.of_chat(session.chat.id)
    assert {call.kind for call in calls} == {"summary", "warm-up", "reply"}
    summary = next(call.usage for call in calls if call.kind == "summary")
    assert summary.predicted == summary.prompt_tokens
    assert (await turn(session, "Which sailing ticket?")).plan.selection.recalled


async def test_the_server_refuses_what_we_would_have_refused_and_never_trims(workspace):
    session = await session_with(workspace, small_talk(30), strategy="full")
    with pytest.raises(DoesNotFit, match="limit is 512"):
        await session.send(Draft("More?"))
    request, server = (await session.plan(Draft("More?"))).request, await workspace.server()
    for oversized in (request, replace(request, messages=(PromptMessage("user", "word " * 900),))):
        with pytest.raises(DoesNotFit, match="Ollama says"):
            await anext(server.stream(oversized))
    with pytest.raises(ModelMissing, match="setup --model absent"):
        await server.describe("absent")


async def test_a_stopped_reply_is_kept_and_the_next_turn_is_still_exact(workspace):
    session = workspace.create()
    sending = asyncio.create_task(session.send(Draft("Tell me a long story."), max_reply=400))
    await until(lambda: session.turn and len(session.turn.answer.text) > 10)
    session.stop()
    stopped = (await sending).message
    assert stopped.state == "stopped" and stopped.usage.prompt_tokens is None
    reply = await turn(session, "Go on.", max_reply=2)
    assert reply.plan.request.messages[1].content == stopped.content
    assert reply.answer.state == "length"
