"""When the server is asked about a chat's tools, and what becomes of a count that it corrects."""

import json
from dataclasses import replace

import pytest

from ctxchat.backends.host import Host
from ctxchat.core.records import Draft, PromptMessage, ToolCall
from ctxchat.tokens.counter import TOOLS
from harness.chats import opened, session_with, small_talk
from harness.tool_chats import SCHEMAS, session_for
from tests.scripted import MODEL, Model

OFFERED = json.dumps(SCHEMAS)


@pytest.fixture(autouse=True)
def takes_tools(scripted):
    scripted.models[MODEL] = Model(capabilities=("completion", "tools"))


async def settle(workspace, session):
    await workspace.focus(session)
    await workspace.wait_until_idle()


async def test_a_chat_without_tools_asks_nothing_about_them(workspace, scripted):
    session = await session_with(workspace, small_talk(2))
    scripted.renderings.clear()
    await settle(workspace, session)
    await session.send(Draft("Hi"))
    assert scripted.replies and not scripted.renderings


async def test_a_key_gives_an_estimate_and_the_server_makes_it_exact(workspace, scripted):
    session = await session_with(workspace, small_talk(2), tools=OFFERED)
    scripted.renderings.clear()
    rough = await session.plan(Draft("Hi"))
    assert rough.why_estimated == TOOLS and not scripted.renderings
    shown = await session.measured(rough)
    assert shown.exact and len(scripted.renderings) == 1
    turn = await session.send(Draft("Hi"), shown=shown)
    assert shown.tokens == turn.answer.usage.prompt_tokens
    assert turn.plan.request is shown.request and len(scripted.renderings) == 1


async def test_the_estimate_is_calibrated_in_the_background(workspace, scripted):
    session = await session_with(workspace, small_talk(2), tools=OFFERED)
    await settle(workspace, session)
    scripted.renderings.clear()
    shown = await session.plan(Draft("Hi"))
    assert shown.why_estimated == TOOLS and not scripted.renderings
    turn = await session.send(Draft("Hi"), shown=shown)
    assert shown.tokens == turn.answer.usage.prompt_tokens


async def test_an_estimate_on_show_is_sent_as_it_is_with_an_exact_count(workspace):
    session = await session_with(workspace, small_talk(2), tools=OFFERED)
    shown = await session.plan(Draft("Hi"))
    turn = await session.send(Draft("Hi"), shown=shown)
    assert not shown.exact and turn.plan.request is shown.request
    assert turn.plan.exact and turn.plan.tokens == turn.answer.usage.prompt_tokens


async def test_a_tool_set_is_learned_once_and_each_send_is_rendered(workspace, scripted):
    session = await session_with(workspace, [], tools=OFFERED)
    assert (await session.settled_plan(Draft("Hi"))).exact
    scripted.renderings.clear()
    for text in ("One", "Two"):
        assert (await session.send(Draft(text))).plan.exact
    assert len(scripted.renderings) == 2


async def test_with_background_work_off_the_model_is_not_loaded_for_its_tools(config, scripted):
    async with opened(replace(config, background=False)) as workspace:
        session = await session_with(workspace, [], tools=OFFERED)
        scripted.loaded.clear()
        await settle(workspace, session)
        assert not scripted.loaded


@pytest.mark.parametrize("cloud", [False, True])
async def test_tools_stay_on_this_machine_until_a_send(workspace, scripted, monkeypatch, cloud):
    scripted.models[MODEL].cloud, parse = cloud, Host.parse
    monkeypatch.setattr(Host, "parse", lambda *given: replace(parse(*given), local=cloud))
    call = PromptMessage("assistant", "", tool_calls=(ToolCall("get_weather", "{}"),))
    chat = (PromptMessage("user", "Hi"), call, PromptMessage("tool", "Cold"))
    session, draft, instead_of = await session_for(workspace, chat)
    await settle(workspace, session)
    assert not (await session.plan(draft, instead_of)).exact
    assert not any(b"get_weather" in body for body in scripted.renderings)
    turn = await session.send(draft, instead_of)
    assert turn.plan.exact != cloud
    assert bool(scripted.renderings) != cloud
