"""When a summary is written, what it holds for, and how the user takes it back."""

import asyncio
import json
import threading
from contextlib import asynccontextmanager
from itertools import pairwise

import pytest

import ctxchat
from ctxchat.context.strategies import strategies
from ctxchat.context.summary.folding import MAX_READ_TOKENS
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Draft
from ctxchat.fitting.loop import LOOP
from harness.chats import notices, opened, session_with, small_talk, until
from tests.scripted import MODEL, Say, count, render

NEXT = Draft("And now?")
EDIT = "Only remember that the door code is 4417."


async def statuses(session):
    plan = await session.plan(NEXT)
    return [plan.blocks.status(index) for index in range(len(plan.history.messages))]


async def body(session, draft=NEXT, **how):
    return (await session.plan(draft, **how)).request.body.decode()


async def talk(session, turns):
    for number in range(turns):
        await session.send(Draft(f"Tell me more about subject {number}. " * 3))
        await session.background.wait()


async def folded(workspace, turns=6, **settings):
    session = await session_with(workspace, small_talk(turns), **settings)
    await session.summaries.fold_now()
    return session


@pytest.fixture(params=["due", "asked for"])
def during_a_fold(request, workspace, scripted, folds):
    """A context in which a fold is under way, in a chat that a send has left past its budget."""

    @asynccontextmanager
    async def during(session):
        if request.param == "due":
            release, begun, start = folds.hold(), folds, workspace.focus(session)
        else:
            scripted.summaries.append(Say("A slow summary", hold=(release := threading.Event())))
            begun, start = scripted.summary_calls, session.summaries.fold_now()
        before, task = len(begun), asyncio.create_task(start)
        try:
            await until(lambda: len(begun) > before)
            yield
        finally:
            release.set()
        await task
        await workspace.wait_until_idle()

    return during


async def test_the_model_writes_a_summary_only_on_request(workspace, scripted):
    ahead = await session_with(workspace, small_talk(20), "ahead", budget=1024)
    await workspace.focus(ahead)
    await talk(ahead, 1)
    settled = await session_with(workspace, small_talk(20), "settled", budget=1024)
    await settled.settled_plan(NEXT)
    messages = [{"role": m.role, "content": m.content} for m in ahead.conversation.messages]
    messages.append({"role": "user", "content": NEXT.text})
    try:
        fitted = await ctxchat.afit(messages, MODEL, host=scripted.url, budget=1024)
    finally:
        LOOP.close()
    assert ahead.conversation.summary.source == settled.conversation.summary.source == "extracts"
    assert "summarized" in fitted.statuses and "(quoted lines)" in fitted.trimming
    assert not scripted.summary_calls and len(scripted.replies) == 1
    await talk(ahead, 1)
    await ahead.summaries.fold_now()
    assert len(scripted.summary_calls) == 1 and ahead.conversation.summary.source == "model"


async def test_compact_now_folds_all_but_the_latest_turn_and_unfold_takes_it_back(workspace):
    session = await session_with(workspace, small_talk(6), strategy="full")
    whole, stored = await session.plan(NEXT), session.conversation.messages
    await session.summaries.fold_now()
    plan = await session.plan(NEXT)
    assert plan.strategy == "compact" and plan.tokens < whole.tokens
    assert await statuses(session) == ["summarized"] * 10 + ["sent"] * 2
    assert "turns 1-5 are in the summary" in plan.sentence
    assert (await session.alternatives(plan))["full"].request == whole.request
    await session.summaries.unfold()
    assert (await session.plan(NEXT)).request == whole.request
    assert session.conversation.messages == stored
    with pytest.raises(CtxchatError, match="no summary"):
        await session.summaries.unfold()


async def test_passages_do_not_undo_what_folding_a_short_chat_saved(workspace):
    session = await folded(workspace)
    plan = await session.plan(Draft("What did you say about sailing and my sailing ticket?"))
    assert plan.selection.recalled
    assert plan.tokens < (await session.alternatives(plan))["full"].tokens


async def test_background_work_leaves_the_fold_to_compact_now_on_a_slow_disk(
    workspace, monkeypatch
):
    session = await session_with(workspace, small_talk(12), strategy="full", budget=512)
    await workspace.focus(session)
    change_settings, found = workspace.store.chats.change_settings, []

    async def slowly(*args):
        await workspace.wait_until_idle()
        found.append(session.conversation.summary)
        await change_settings(*args)

    monkeypatch.setattr(workspace.store.chats, "change_settings", slowly)
    await session.summaries.fold_now()
    assert found == [None] and session.conversation.summary


@pytest.mark.parametrize("texts", [[], ["Hi", "Hello"], ["a", "b", "c", "d"]])
async def test_compact_now_leaves_a_request_that_it_cannot_shrink(workspace, texts):
    said, session = notices(workspace), await session_with(workspace, texts)
    await session.summaries.fold_now()
    assert session.conversation.summary is None
    assert "nothing to summarize" in said[-1] or "none was written" in said[-1]


async def test_a_fold_comes_before_any_turn_is_dropped(workspace, folds):
    session = await session_with(workspace, [], budget=1024)
    await workspace.focus(session)
    for number in range(25):
        reply = await session.send(Draft(f"Tell me more about subject {number}. " * 2))
        selection = reply.plan.selection
        assert reply.plan.tokens <= 1024 and selection.start <= selection.covered
        assert reply.plan.tokens >= 1024 * 0.6 or not selection.covered
        await workspace.wait_until_idle()
    assert 2 <= len(folds) <= 8 and folds[0].start == 0
    assert all(earlier.stop == later.start for earlier, later in pairwise(folds))


async def test_the_model_reads_the_summary_so_far_in_place_of_its_turns(workspace, scripted):
    session = await session_with(workspace, [])
    await talk(session, 6)
    await session.summaries.fold_now()
    await session.send(NEXT)
    await session.summaries.fold_now()
    first, last = (json.loads(call)["messages"] for call in scripted.summary_calls)
    assert "subject 0" in first[0]["content"] and "Summary of earlier" in last[0]["content"]
    assert not any("subject 0" in message["content"] for message in last[1:])


async def test_a_send_never_waits_for_a_summary(workspace, scripted, during_a_fold):
    session = await session_with(workspace, small_talk(20), budget=1024)
    await session.send(Draft("First"))
    async with during_a_fold(session):
        shown = await session.plan(NEXT)
        assert "summary pending" in shown.sentence and shown.blocks.status(0) == "dropped"
        await session.send(NEXT)
        assert scripted.replies[-1] == shown.request.body and shown.tokens <= 1024


async def test_opening_a_chat_and_typing_start_no_fold(workspace, folds):
    session = await session_with(workspace, small_talk(20), budget=1024)
    await workspace.focus(session)
    session.typed(NEXT)
    await workspace.wait_until_idle()
    assert (await session.plan(NEXT)).selection.pending and not folds


async def test_an_unfold_is_not_undone_until_the_next_send(workspace):
    session = await folded(workspace, 20, budget=1024)
    await workspace.focus(session)
    await session.summaries.unfold()
    await workspace.wait_until_idle()
    assert session.conversation.summary is None
    await talk(session, 1)
    assert session.conversation.summary


async def test_an_edit_survives_folds_and_restarts(workspace, config):
    session = await folded(workspace, budget=1024)
    await session.summaries.edit(EDIT)
    assert await session.summaries.text() == EDIT and "T-1001" not in await body(session)
    edited = session.conversation.summary
    await workspace.focus(session)
    await talk(session, 15)
    assert session.conversation.summary.last_id > edited.last_id
    await session.summaries.fold_now(read_all=True)
    async with opened(config) as other:
        again = await other.session(session.chat)
        assert EDIT in (await again.settled_plan(NEXT)).selection.summary


async def test_redo_and_revert(workspace, scripted):
    session = await folded(workspace)
    first = await session.summaries.text()
    scripted.summaries.append(Say("Tickets for sailing, pottery and baking."))
    await session.summaries.redo()
    assert session.conversation.summary.gist == "Tickets for sailing, pottery and baking."
    await session.summaries.edit(EDIT)
    with pytest.raises(CtxchatError, match="cannot be empty"):
        await session.summaries.edit(" ")
    await session.summaries.revert()
    await session.summaries.revert()
    assert await session.summaries.text() == first


async def test_an_edit_made_during_a_fold_is_not_lost_to_it(workspace, during_a_fold):
    session = await folded(workspace, budget=1024)
    for number in range(10):
        await session.send(Draft(f"Tell me more about subject {number}. " * 3))
    async with during_a_fold(session):
        await session.summaries.edit(EDIT)
    assert EDIT in await body(session)


async def test_facts_folded_while_the_editor_was_open_stay_beside_the_edit(workspace):
    session = await folded(workspace)
    assert "T-1006" not in await session.summaries.text()
    await talk(session, 2)
    await session.summaries.fold_now()
    await session.summaries.edit(EDIT)
    text = await session.summaries.text()
    assert EDIT in text and "T-1006" in text and "T-1001" not in text


async def test_no_summary_leaks_into_another_branch(workspace, scripted):
    session = await folded(workspace)
    third = session.conversation.messages[4]
    assert "T-1004" in await body(session)
    await session.send(Draft("Let us talk of something else"), instead_of=third.id)
    assert b"T-1004" not in scripted.replies[-1] and session.conversation.summary is None
    await session.summaries.fold_now()
    assert "T-1004" not in await body(session) and b"T-1004" not in scripted.summary_calls[-1]
    await session.reveal(third.id)
    assert await statuses(session) == ["summarized"] * 10 + ["sent"] * 2


async def test_a_branch_below_the_summary_keeps_it(workspace, scripted):
    session = await folded(workspace)
    await session.regenerate()
    assert b"Summary of earlier" in scripted.replies[-1]
    assert b"T-1006" not in scripted.summary_calls[0]


async def test_an_exclusion_rolls_back_to_a_summary_without_the_turn(workspace, scripted):
    session = await folded(workspace)
    conversation, earlier = session.conversation, session.conversation.summary
    await session.send(Draft("My locker code is ZEBRA-7731."))
    secret = conversation.messages[-1].id
    await talk(session, 3)
    await session.summaries.fold_now()
    assert "ZEBRA" in await body(session)
    assert not await conversation.exclusion_loses_edit(secret, True)
    await session.summaries.edit("The locker code is ZEBRA-7731.")
    assert await conversation.exclusion_loses_edit(secret, True)
    await conversation.exclude(secret, True)
    assert conversation.summary == earlier
    await session.summaries.fold_now()
    assert b"ZEBRA" not in scripted.summary_calls[-1]
    for strategy in list(strategies()):
        await session.change(strategy=strategy, budget=500)
        assert "ZEBRA" not in await body(session, Draft("What is my locker code?"))
        assert (await statuses(session))[12:14] == ["excluded"] * 2
    await conversation.exclude(secret, False)
    assert "ZEBRA" in conversation.summary.edit


async def test_pins_go_in_every_strategy_but_stateless(workspace):
    session = await folded(workspace, 20, budget=700)
    pinned = session.conversation.messages[3]
    await session.conversation.pin(pinned.id, True)
    await session.conversation.add_note("Never suggest sesame.")
    for strategy in list(strategies()):
        await session.change(strategy=strategy)
        sent, wanted = await body(session), strategy != "stateless"
        assert (pinned.content in sent, "sesame" in sent) == (wanted, wanted)


@pytest.mark.parametrize(
    ("say", "remark"),
    [
        (Say(""), "empty"),
        (Say("the ticket is the ticket " * 9), "repeated"),
        (Say("The sailing ticket and the pottery", end="length"), "cut off"),
        (Say(status=500), "failed"),
        (Say("The sailing", end="error"), "failed"),
        (Say("The sailing", end="silence"), "failed"),
    ],
)
async def test_a_bad_summary_gives_way_to_extracts_marked_as_such(workspace, scripted, say, remark):
    scripted.summaries.append(say)
    said, session = notices(workspace), await folded(workspace)
    plan = await session.plan(NEXT)
    assert "(quoted lines)" in plan.sentence and "T-1002" in plan.selection.summary
    assert remark in said[-1] and "/summary redo" in said[-1]


async def test_a_fold_reads_in_pieces_that_fit_the_window(workspace, scripted):
    session = await session_with(workspace, ["Long: " + "so " * 2000, "Yes.", *small_talk(25)])
    await session.change(num_ctx=1024)
    await session.summaries.fold_now(read_all=True)
    sizes = [count(render(json.loads(call)["messages"])) for call in scripted.summary_calls]
    assert len(sizes) > 3 and max(sizes) < 1024 - 48
    assert await statuses(session) == ["summarized"] * 50 + ["sent"] * 2


async def test_a_huge_chat_sends_at_once_and_its_fold_reads_a_bounded_part(workspace, scripted):
    session = await session_with(workspace, [])
    rows = [
        (n, session.chat.id, n - 1 or None, ("assistant", "user")[n % 2], text)
        for n, text in enumerate(small_talk(5000), 1)
    ]
    async with workspace.store.db.write() as connection:
        await connection.executemany(
            "INSERT INTO messages (id, chat_id, parent_id, side, content, created)"
            " VALUES (?, ?, ?, ?, ?, 0)",
            rows,
        )
    await session.reveal(10_000)
    reply = await session.send(NEXT)
    assert reply.plan.tokens <= 4096 and session.conversation.summary is None
    plan = await session.settled_plan(NEXT)
    assert plan.blocks.status(0) == "summarized" and plan.selection.start <= plan.selection.covered
    await session.summaries.redo()
    plan = await session.plan(NEXT)
    read = sum(count(render(json.loads(call)["messages"][1:-1])) for call in scripted.summary_calls)
    assert (
        0 < read <= MAX_READ_TOKENS + 50 and "/compact all" in session.conversation.summary.remark
    )
    assert plan.blocks.status(0) == "summarized" and plan.selection.start <= plan.selection.covered
