"""What runs first, what can be stopped, and that every call is on record."""

import asyncio
import threading

from ctxchat.chat.comparison import Comparison
from ctxchat.core.records import Draft
from harness.chats import session_with, small_talk, until
from tests.scripted import Say

GIST = "Tickets for sailing, pottery and baking."


async def folding_then_left(workspace, scripted):
    """F4 in one chat, and then another chat on screen."""
    scripted.default_summary = Say(GIST, hold=(release := threading.Event()))
    session = await session_with(workspace, small_talk(6))
    await workspace.focus(session)
    fold = asyncio.create_task(session.summaries.fold_now())
    await until(lambda: scripted.summary_calls)
    await workspace.focus(workspace.create())
    return session.chat, fold, release


async def test_a_fold_goes_on_in_a_chat_that_was_left(workspace, scripted):
    chat, fold, release = await folding_then_left(workspace, scripted)
    await workspace.focus(reopened := await workspace.session(chat))
    assert reopened.activity.phase == "summarizing"
    release.set()
    await fold
    assert GIST in (await reopened.plan(Draft("Next"))).selection.summary


async def test_a_fold_can_be_stopped_in_the_reopened_chat(workspace, scripted):
    chat, fold, release = await folding_then_left(workspace, scripted)
    await workspace.focus(reopened := await workspace.session(chat))
    assert reopened.stop()
    await fold
    release.set()
    assert (reopened.conversation.summary, reopened.activity) == (None, None)


async def test_a_fold_gives_way_to_a_send_in_another_chat_and_then_resumes(workspace, scripted):
    chat, fold, release = await folding_then_left(workspace, scripted)
    assert (await workspace.current.send(Draft("Hello"))).answer.state == "complete"
    release.set()
    await fold
    assert len(scripted.summary_calls) == 2
    assert (await workspace.session(chat)).conversation.summary.gist == GIST


async def test_a_send_ends_a_fold_in_its_own_chat(workspace, scripted):
    chat, fold, release = await folding_then_left(workspace, scripted)
    session = await workspace.session(chat)
    await session.send(Draft("Hello"))
    await fold
    release.set()
    assert session.conversation.summary is None and len(scripted.summary_calls) == 1


async def test_a_fold_waits_for_a_reply_in_another_chat_and_says_so(workspace, scripted):
    release, other = scripted.hold(), workspace.create()
    reply = asyncio.create_task(other.send(Draft("Hello")))
    await until(lambda: scripted.replies)
    session = await session_with(workspace, small_talk(6))
    fold = asyncio.create_task(session.summaries.fold_now())
    await until(lambda: session.activity)
    assert session.activity.phase == "queued" and not scripted.summary_calls
    release.set()
    await asyncio.gather(reply, fold)
    assert session.conversation.summary


async def test_deleting_a_chat_ends_its_fold(workspace, scripted):
    chat, fold, release = await folding_then_left(workspace, scripted)
    await workspace.delete(chat.id)
    await fold
    release.set()
    assert not await workspace.store.chats.find(chat.id) and not await workspace.store.check()


async def test_every_call_of_a_comparison_is_listed_and_the_kept_one_is_the_replys(
    workspace, scripted
):
    session, calls = (
        await session_with(workspace, small_talk(20), budget=1024),
        workspace.store.calls,
    )
    comparison = Comparison(session, Draft("Which pottery ticket?"), None)
    await comparison.run(lambda: None)
    assert len(session.conversation.messages) == 40 and session.conversation.summary is None
    kept = next(a for a in comparison.attempts if a.strategies == ["compact"])
    await kept.turn.keep()
    listed = [await calls.body(call.id) for call in await calls.of_chat(session.chat.id)]
    assert listed == scripted.replies and len(listed) == 5
    assert await calls.body(session.conversation.messages[-1].call_id) == kept.plan.request.body
    assert session.conversation.summary


async def test_an_interrupted_warm_up_is_listed(workspace, scripted):
    session, calls = await session_with(workspace, small_talk(20)), workspace.store.calls
    scripted.slow_warm_ups = release = threading.Event()
    await workspace.focus(session)
    await until(lambda: scripted.warm_ups)
    await session.send(Draft("Hello"))
    release.set()
    assert await calls.body((await calls.of_chat(session.chat.id))[0].id) == scripted.warm_ups[0]


async def test_the_request_on_show_is_the_one_sent_unless_it_is_out_of_date(workspace):
    session = await session_with(workspace, small_talk(2))
    shown = await session.plan(Draft("Hello"))
    assert (await session.send(Draft("Hello"), shown=shown)).plan.request is shown.request
    assert len((await session.send(Draft("Hello"), shown=shown)).plan.request.messages) == 7
    shown = await session.plan(Draft("Hel"))
    sent = (await session.send(Draft("Help"), shown=shown)).plan.request
    assert sent.messages[-1].content == "Help"
