"""Work that is broken off halfway, and what it must not leave behind."""

import asyncio
import threading

import pytest

from ctxchat.chat.comparison import Comparison
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Draft
from harness.chats import session_with, small_talk
from tests.scripted import MODEL, Say


async def test_going_back_from_a_missing_model_restores_the_one_before(workspace):
    session = await session_with(workspace, small_talk(2), model=MODEL)
    await session.prepare()
    await session.change(model="missing:1b")
    with pytest.raises(CtxchatError):
        await session.prepare()

    await session.change(model=MODEL)
    await session.prepare()

    assert session.problem is None
    assert (await session.plan(Draft("Hello"))).request.model == MODEL


async def test_a_comparison_that_gave_way_to_another_chat_starts_afresh(workspace, scripted):
    session = await session_with(workspace, small_talk(2))
    other = workspace.create()
    hold, begun = threading.Event(), asyncio.Event()
    scripted.script.append(Say("A reply that is broken off.", hold=hold))
    comparison = Comparison(session, Draft("And now?"), None)

    def changed():
        if any(attempt.answer.text for attempt in comparison.attempts):
            begun.set()

    running = asyncio.create_task(comparison.run(changed))
    await begun.wait()
    await other.send(Draft("Hello"))
    hold.set()
    await running

    names = [name for attempt in comparison.attempts for name in attempt.strategies]
    assert len(names) == len(set(names))
    assert {attempt.answer.text for attempt in comparison.attempts} == {"Noted."}


async def test_a_stop_while_a_chat_is_first_stored_leaves_one_chat(workspace):
    for steps in range(1, 40):
        conversation = workspace.create().conversation
        own_id, storing = conversation.chat.id, asyncio.create_task(conversation.ensure_saved())
        for _ in range(steps):
            await asyncio.sleep(0.0001)
        storing.cancel()
        await asyncio.wait([storing])
        await conversation.ensure_saved()
        assert conversation.chat.id == own_id
