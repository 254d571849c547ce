"""A hasty user: commands in any order, each started before the last has ended."""

import asyncio
import gc
import random
import re
from contextlib import suppress

import pytest

from ctxchat.context.strategies import strategies
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Draft
from harness.chats import opened, session_with, small_talk
from tests.scripted import Say


def commands(session, chance, number):
    conversation, summaries = session.conversation, session.summaries
    message = chance.choice(conversation.messages)
    question = chance.choice([m for m in conversation.messages if m.role == "user"][-4:])
    draft, on = Draft(f"My parcel number is T-{2000 + number}."), chance.random() < 0.6

    async def stop():
        session.stop()

    async def type_():
        session.typed(draft)
        await session.costs(plan := await session.plan(draft))
        await session.forecast(plan)

    return [
        *[lambda: session.send(draft), type_] * 4,
        lambda: session.send(draft, question.id),
        lambda: session.regenerate(),
        lambda: session.switch_version(question, 1),
        lambda: session.change(strategy=chance.choice(list(strategies()))),
        lambda: conversation.pin(message.id, on),
        lambda: conversation.exclude(message.id, on),
        lambda: summaries.edit("Keep it short."),
        *(
            stop,
            summaries.fold_now,
            summaries.fold_now,
            summaries.redo,
            summaries.revert,
            summaries.unfold,
        ),
    ]


async def attempt(command):
    with suppress(CtxchatError):
        await command()


@pytest.mark.parametrize("seed", range(3))
async def test_overlapping_commands_leave_the_chat_as_a_restart_finds_it(
    workspace, config, scripted, seed
):
    unseen = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: unseen.append(context))
    scripted.default = Say("Noted, with thanks.", delay=0.003)
    session = await session_with(workspace, small_talk(10), budget=900)
    await workspace.focus(session)
    chance, started = random.Random(seed), []
    for number in range(70):
        command = chance.choice(commands(session, chance, number))
        started.append(asyncio.create_task(attempt(command)))
        await asyncio.sleep(chance.choice([0, 0, 0.001, 0.005, 0.03]))
    await asyncio.gather(*started)
    await workspace.wait_until_idle()
    await session.change(strategy="compact")
    await workspace.wait_until_idle()

    plan = await session.plan(Draft("And now?"))
    async with opened(config) as other:
        again = await other.session(session.chat)
        await again.prepare()
        assert (await again.plan(Draft("And now?"))).request == plan.request
    assert again.conversation.messages == session.conversation.messages
    allowed = " ".join(m.content for m in plan.history.messages if not m.excluded)
    assert all(ticket in allowed for ticket in re.findall(r"T-\d+", plan.prompt))
    gc.collect()
    assert not unseen and not await workspace.store.check() and session.activity is None
