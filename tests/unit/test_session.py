"""A turn's life: what is sent, what is kept, and what a fault leaves behind."""

import asyncio
from dataclasses import replace

import pytest

from ctxchat.backends.errors import BackendError, CutOff, ModelMissing, Unreachable
from ctxchat.context.strategies import strategies
from ctxchat.core.errors import CtxchatError, DoesNotFit, DraftTooLarge, StoreError, UsageError
from ctxchat.core.limits import MAX_DRAFT_BYTES
from ctxchat.core.records import Draft
from ctxchat.models.events import Busy, Delta
from harness.chats import notices, opened, session_with, small_talk, until
from tests.scripted import MODEL, Model


async def on_disk(session):
    store = session.conversation.store
    branch = await store.messages.branch((await store.chats.get(session.chat.id)).head_id)
    return [(message.content, message.state) for message in branch]


def texts(session):
    return [message.content for message in session.conversation.messages]


async def under_way(session, text="Hello"):
    turn = asyncio.create_task(session.send(Draft(text)))
    await until(lambda: session.turn and session.turn.message and session.turn.message.content)
    return turn


@pytest.mark.parametrize("strategy", list(strategies()))
async def test_the_bytes_shown_are_sent_and_kept(workspace, scripted, strategy):
    session = await session_with(workspace, small_talk(20), strategy=strategy, budget=900)
    await session.conversation.add_note('Answer in "French"\u2028,\n  {\n ]')
    for text in ("Which pottery ticket? 你好 🙂 <|im_end|>\r\n\x1b[2J", "And sailing?"):
        plan = await session.settled_plan(Draft(text))
        reply = await session.send(Draft(text))
        kept = await workspace.store.calls.body(reply.message.call_id)
        assert scripted.replies[-1] == plan.request.body == kept
        assert plan.exact and plan.tokens == reply.answer.usage.prompt_tokens
        assert (texts(session)[-2], reply.message.strategy) == (text, strategy)
    assert bool(plan.selection.summary) == (strategy == "compact")
    assert (scripted.last["truncate"], scripted.last["shift"]) == (False, False)


async def test_overflow_in_full_is_refused_before_anything_is_sent_or_stored(workspace, scripted):
    session = await session_with(workspace, small_talk(20), strategy="full", num_ctx=1024)
    with pytest.raises(DoesNotFit, match=r"tokens and the context limit is 1,024: [\d,]+ too many"):
        await session.send(Draft("More?"))
    assert not scripted.replies and len(await on_disk(session)) == 40
    await session.change(strategy="window")
    assert (await session.send(Draft("More?"))).answer.state == "complete"


async def test_blank_and_huge_drafts_go_nowhere(workspace, scripted):
    session = workspace.create()
    assert await session.send(Draft(" \n\t")) is None
    with pytest.raises(DraftTooLarge, match=r"limit is 5\.0 MB"):
        await session.send(Draft("é" * (MAX_DRAFT_BYTES // 2 + 1)))
    assert not scripted.replies and not await workspace.store.chats.recent()


async def test_a_reply_is_saved_as_it_streams_and_a_stop_keeps_it(workspace, scripted):
    release, session = scripted.hold("A partial reply"), workspace.create()
    turn = await under_way(session)
    async with asyncio.timeout(20):
        while await on_disk(session) != [("Hello", "complete"), ("A partia", "streaming")]:
            await asyncio.sleep(0.02)
    with pytest.raises(CtxchatError, match="still being written"):
        await session.send(Draft("Another"))
    assert session.stop()
    usage = (await turn).answer.usage
    release.set()
    assert await on_disk(session) == [("Hello", "complete"), ("A partia", "stopped")]
    assert usage.prompt_tokens is None and not session.stop()


async def test_a_stop_at_any_moment_leaves_memory_and_file_in_agreement(workspace, scripted):
    session = await session_with(workspace, small_talk(1))
    for steps in range(0, 120, 3):
        turn = asyncio.create_task(session.send(Draft(f"Message {steps}")))
        await asyncio.sleep(steps / 10_000)
        session.stop()
        await turn
        stored = await on_disk(session)
        assert stored == [(m.content, m.state) for m in session.conversation.messages]
        assert stored[-1][1] != "streaming" and not session.replying
    assert not await workspace.store.check()


async def test_phases_and_deltas_tell_the_whole_turn(workspace, scripted):
    events, session = [], await session_with(workspace, [])
    workspace.listen(events.append)
    scripted.say("```py\nx = '你'\u2028\n```", thinking="Hmm.", chunk=1)
    reply = await session.send(Draft("Code?"))
    phases = [e.activity and e.activity.phase for e in events if isinstance(e, Busy)]
    assert phases == ["reading", "thinking", "writing", None]
    assert "".join(e.text for e in events if isinstance(e, Delta)) == reply.message.content
    assert (await on_disk(session))[-1] == ("```py\nx = '你'\u2028\n```", "complete")


async def test_a_switch_during_a_reply_applies_to_the_next_request(workspace, scripted):
    release, session = scripted.hold(), workspace.create(settings={"strategy": "full"})
    turn = await under_way(session, "I am Ada")
    await session.change(strategy="stateless")
    release.set()
    assert (await turn).message.strategy == "full"
    await session.send(Draft("Who am I?"))
    assert b"Ada" not in scripted.replies[-1]


async def test_a_pin_set_during_a_reply_stays(workspace, scripted):
    release, session = scripted.hold(), workspace.create()
    turn = await under_way(session)
    await session.conversation.pin(session.turn.message.id, True)
    release.set()
    await turn
    assert (await session.plan(Draft("More"))).blocks.status(1) == "pinned"


async def test_a_reply_finishes_into_its_own_chat(workspace, scripted):
    release, first = scripted.hold("For the first chat"), workspace.create()
    turn = await under_way(first)
    await workspace.focus(second := workspace.create())
    release.set()
    await turn
    assert (await on_disk(first))[-1] == ("For the first chat", "complete") and not texts(second)


@pytest.mark.parametrize(
    ("end", "error"),
    [
        ("error", BackendError),
        ("silence", CutOff),
        ("garbage", BackendError),
        ("drop", Unreachable),
    ],
)
async def test_a_broken_stream_keeps_what_came(workspace, scripted, end, error):
    session = workspace.create()
    scripted.say("Half a reply", end=end)
    with pytest.raises(error, match=r"(?i)try again"):
        await session.send(Draft("Hello"))
    assert await on_disk(session) == [("Hello", "complete"), ("Half a reply", "cut_off")]
    await session.regenerate()
    assert texts(session) == ["Hello", "Noted."] and b"Half" not in scripted.replies[-1]


async def test_retrying_an_unanswered_message_reuses_it(workspace, scripted):
    session = workspace.create()
    scripted.say(status=503)
    with pytest.raises(BackendError, match="queue is full"):
        await session.send(Draft("Hello"))
    assert await on_disk(session) == [("Hello", "stopped")]
    await session.send(Draft("Hello"))
    assert scripted.replies[0] == scripted.replies[1]
    assert await workspace.store.chats.sizes() == {session.chat.id: 2}


async def test_a_server_killed_mid_reply_is_found_again(workspace, scripted):
    release, session = scripted.hold("A partial reply"), workspace.create()
    turn = await under_way(session)
    scripted.stop()
    with pytest.raises(Unreachable, match="lost"):
        await turn
    release.set()
    with pytest.raises(Unreachable, match="Cannot reach"):
        await session.send(Draft("Again"))
    scripted.start()
    await session.send(Draft("Again"))
    assert texts(session) == ["Hello", "A partia", "Again", "Noted."]


async def test_a_model_removed_meanwhile_is_named(workspace, scripted):
    session = await session_with(workspace, [])
    scripted.models.clear()
    with pytest.raises(ModelMissing, match=f"setup --model {MODEL}"):
        await session.send(Draft("Hello"))


async def test_a_count_that_disagrees_ends_exactness_and_a_missing_one_does_not(
    workspace, scripted
):
    said, session = notices(workspace), workspace.create()
    scripted.say(miscount=None)
    assert (await session.send(Draft("One"))).answer.usage.prompt_tokens is None
    assert (await session.plan(Draft("Two"))).exact
    scripted.say(miscount=3)
    await session.send(Draft("Two"))
    assert "differed" in (await session.plan(Draft("Three"))).why_estimated
    assert "estimates from now on" in said[0]


async def test_counts_and_budget_follow_a_model_with_a_smaller_window(workspace, scripted):
    scripted.models["small"] = Model(window=1024, system="You are small.")
    session = await session_with(workspace, small_talk(20), strategy="window")
    assert (await session.plan(Draft("Hi"))).cut == 0
    await session.change(model="small")
    await session.prepare()
    plan = await session.plan(Draft("Hi"))
    assert (plan.limits.window, plan.limits.budget) == (1024, 768) and plan.tokens <= 768
    assert (await session.send(Draft("Hi"))).answer.usage.prompt_tokens == plan.tokens
    assert scripted.last["messages"][0] == {"role": "system", "content": "You are small."}


async def test_a_wrong_setting_changes_nothing(workspace):
    session = await session_with(workspace, [], budget=500)
    with pytest.raises(UsageError, match="budget must be a whole number"):
        await session.change(strategy="full", budget=-1)
    assert (session.settings.strategy, session.settings.budget) == ("compact", 500)


async def test_edit_and_regenerate_make_branches(workspace, scripted):
    session = await session_with(workspace, ["One", "First", "Two", "Second"])
    _, first, two, _ = session.conversation.messages
    await session.send(Draft("Two, reworded"), instead_of=two.id)
    assert [m["content"] for m in scripted.last["messages"]] == ["One", "First", "Two, reworded"]
    await session.switch_version(session.conversation.messages[2], -1)
    assert texts(session) == ["One", "First", "Two", "Second"]
    await session.regenerate(first.id, strategy="stateless")
    assert texts(session) == ["One", "Noted."] and session.settings.strategy == "compact"
    assert await workspace.store.chats.sizes() == {session.chat.id: 7}


async def test_a_restart_finds_the_chat_as_it_was(config):
    async with opened(config) as workspace:
        session = workspace.create()
        await session.send(Draft("The gateway is down. Why?"))
        await session.change(strategy="window", system="Be brief.")
        await session.conversation.pin(session.conversation.messages[0].id, True)
        await session.conversation.set_draft("half typed")
        plan = await session.plan(Draft("x"))
    async with opened(config) as workspace:
        again = await workspace.session(await workspace.store.chats.get("The gateway is down"))
        assert (await again.settled_plan(Draft("x"))).request.body == plan.request.body
        assert again.conversation.messages == session.conversation.messages
        assert again.chat.draft == "half typed"


async def test_history_opens_without_a_server(workspace, config, closed_port):
    chat = (await session_with(workspace, small_talk(2))).chat
    async with opened(replace(config, host=closed_port)) as other:
        session = await other.session(chat)
        with pytest.raises(Unreachable):
            await session.prepare()
        plan = await session.plan(Draft("Hi"))
        assert len(plan.request.messages) == 5 and not plan.exact


async def test_a_second_instance_makes_a_branch_and_says_so(workspace, config):
    mine = await session_with(workspace, ["One", "First"])
    said = notices(workspace)
    async with opened(config) as other:
        theirs = await other.session(mine.chat)
        await theirs.send(Draft("Theirs"))
    await mine.send(Draft("Mine"))
    assert texts(mine) == ["One", "First", "Mine", "Noted."]
    assert len(said) == 1 and "branch" in said[0]
    await mine.switch_version(mine.conversation.messages[2], 1)
    assert texts(mine) == ["One", "First", "Theirs", "Noted."]


async def test_opening_a_chat_does_not_spoil_a_reply_under_way_elsewhere(
    workspace, config, scripted
):
    release, mine = scripted.hold("A whole reply"), workspace.create()
    turn = await under_way(mine)
    async with opened(config) as other:
        await (await other.session(mine.chat)).conversation.load()
    release.set()
    await turn
    assert (await on_disk(mine))[-1] == ("A whole reply", "complete")


async def test_a_chat_deleted_by_another_instance_is_reported(workspace, config, scripted):
    mine = await session_with(workspace, small_talk(1))
    async with opened(config) as other:
        await other.delete(mine.chat.id)
    with pytest.raises(StoreError, match="deleted by another"):
        await mine.send(Draft("Hello"))
    assert not scripted.replies


async def fill_disk(workspace):
    """The database cannot grow, and has no free page that a migration left."""
    await workspace.store.db.rows("VACUUM")
    await workspace.store.db.rows("PRAGMA max_page_count = 1")


async def test_a_full_disk_stops_a_send_until_there_is_room(workspace, scripted):
    session, draft = await session_with(workspace, small_talk(1)), Draft("so " * 3000)
    await fill_disk(workspace)
    with pytest.raises(StoreError, match="disk is full"):
        await session.send(draft)
    assert not scripted.replies and len(texts(session)) == 2
    await workspace.store.db.rows("PRAGMA max_page_count = 100000")
    await session.send(draft)
    assert len(await on_disk(session)) == 4 and not await workspace.store.check()


async def test_a_reply_that_cannot_be_saved_stays_on_screen(workspace, scripted):
    release, session = scripted.hold("so " * 9000, chunk=3000), workspace.create()
    turn = await under_way(session)
    await fill_disk(workspace)
    release.set()
    with pytest.raises(StoreError, match="disk is full"):
        await turn
    assert texts(session)[-1] == "so " * 9000
    await workspace.store.db.rows("PRAGMA max_page_count = 100000")
    await session.send(Draft("Again"))
    assert (await on_disk(session))[1] == ("so " * 9000, "complete")


async def test_a_first_token_that_cannot_be_shown_is_still_kept(workspace, scripted):
    def closed_terminal(event):
        if isinstance(event, Delta):
            raise BrokenPipeError

    scripted.say("Half a reply")
    session = workspace.create()
    workspace.listen(closed_terminal)
    with pytest.raises(BrokenPipeError):
        await session.send(Draft("Hello"))
    assert await on_disk(session) == [("Hello", "complete"), ("Half a r", "cut_off")]
