"""Work done between sends: it prepares the right request, gives way, and ends."""

import asyncio
import json
import threading
from dataclasses import replace
from itertools import pairwise
from string import ascii_lowercase

import pytest

from ctxchat.context.strategies import strategies
from ctxchat.core.records import Draft, Usage
from ctxchat.core.settings import Settings
from ctxchat.models.residency import Residency
from ctxchat.models.speeds import Speeds
from harness.chats import notices, opened, session_with, small_talk, until
from tests.scripted import MODEL, Say

NEXT = Draft("And now?")


def warmed(scripted):
    return [json.loads(body)["prompt"] for body in scripted.warm_ups]


async def at_rest(workspace, turns=20, **settings):
    session = await session_with(workspace, small_talk(turns), **settings)
    await workspace.focus(session)
    await workspace.wait_until_idle()
    return session


async def test_the_model_loads_before_the_first_message(workspace, config, scripted):
    await session_with(workspace, [])
    scripted.loaded.clear()
    async with opened(config) as other:
        await other.focus(other.create())
        await other.wait_until_idle()
        assert scripted.loaded == {MODEL: 8192} and warmed(scripted) == [""]
        assert len(await other.store.chats.recent()) == 1


async def test_a_new_chat_with_a_long_system_prompt_is_warmed(config, scripted):
    config = replace(config, settings=Settings(model=MODEL, system="Be kind and brief. " * 9))
    async with opened(config) as workspace:
        said = notices(workspace)
        await workspace.focus(workspace.create())
        await workspace.wait_until_idle()
        assert warmed(scripted)[-1].count("Be kind") == 9 and not said


async def test_opening_warms_the_prefix_in_growing_slices(workspace, scripted):
    session = await at_rest(workspace, strategy="full")
    plan, prompts = await session.plan(NEXT), warmed(scripted)
    assert len(prompts) > 3
    assert all(b.startswith(a) and b != a for a, b in pairwise([*prompts, plan.prompt]))
    forecast = await session.forecast(plan)
    assert forecast.unread < 30 and forecast.cached + forecast.unread == plan.tokens
    assert forecast.seconds and not forecast.loads_model
    for sent in map(json.loads, scripted.warm_ups):
        assert sent["options"] == {"num_ctx": 8192, "num_predict": 1}
        assert (sent["truncate"], sent["shift"], sent["think"]) == (False, False, False)
    (call,) = await workspace.store.calls.of_chat(session.chat.id)
    assert await workspace.store.calls.body(call.id) == scripted.warm_ups[-1]


async def test_nothing_is_repeated_while_requests_only_grow(workspace, scripted):
    session = await at_rest(workspace, 5)
    before = len(scripted.warm_ups)
    for text in ("One", "Two", "Three"):
        session.typed(Draft(text))
        await workspace.wait_until_idle()
        await session.send(Draft(text))
        await session.change(strategy="window")
        await workspace.wait_until_idle()
    assert len(scripted.warm_ups) == before and session.conversation.summary is None
    assert workspace.idle and session.activity is None


async def test_a_second_process_does_not_warm_what_the_first_left(workspace, config, scripted):
    session = await session_with(workspace, small_talk(5))
    await session.send(NEXT)
    async with opened(config) as other:
        await other.focus(await other.session(session.chat))
        await other.wait_until_idle()
    assert not scripted.warm_ups


@pytest.mark.parametrize("strategy", ["window", "compact"])
async def test_after_each_trim_only_the_draft_is_left_to_read(workspace, strategy):
    session = await at_rest(workspace, 7, strategy=strategy, budget=1024)
    cuts = set()
    for letter in ascii_lowercase[:25]:
        # It shares no word with the chat, so no passage is recalled.
        session.typed(draft := Draft(f"And what about the {letter * 9}?"))
        await workspace.wait_until_idle()
        plan = await session.plan(draft)
        assert (await session.forecast(plan)).unread < 70
        cuts.add(plan.cut)
        await session.send(draft)
    assert 3 <= len(cuts) <= 8


async def test_recall_warms_nothing_that_the_draft_would_move(workspace, scripted):
    session = await at_rest(workspace, strategy="recall", budget=1024, system="Be kind. " * 20)
    for text in ("Which sailing ticket?", "And pottery?"):
        session.typed(Draft(text))
        await workspace.wait_until_idle()
        await session.send(Draft(text))
    assert warmed(scripted)[-1].count("Be kind") == 20
    assert not any("ticket" in prompt for prompt in warmed(scripted))


async def test_passages_shift_what_is_warmed_only_for_a_finished_draft(workspace, scripted):
    texts = ["The boathouse key hangs behind the barometer. " * 6, "Noted.", *small_talk(30)]
    session = await session_with(workspace, texts, budget=1024)
    await workspace.focus(session)
    for number in range(3):
        await session.send(Draft(f"Chess, round {number}"))
        await workspace.wait_until_idle()
    usual = await session.plan(Draft())
    for text, finished in (("Where was my boathouse key", False), ("My boathouse key?", True)):
        session.typed(Draft(text))
        await workspace.wait_until_idle()
        shifted = await session.plan(Draft(text))
        assert shifted.selection.displaces
        read = (shifted if finished else usual).prompt
        assert len(warmed(scripted)[-1]) > 200 and read.startswith(warmed(scripted)[-1])


async def test_warming_gives_way_to_a_send(workspace, scripted):
    session = await session_with(workspace, small_talk(20))
    scripted.slow_warm_ups = release = threading.Event()
    await workspace.focus(session)
    await until(lambda: scripted.warm_ups)
    assert session.activity.phase == "warming"
    assert (await session.send(NEXT)).answer.state == "complete"
    release.set()
    await workspace.wait_until_idle()
    assert len(scripted.warm_ups) == 1


async def test_an_interrupted_warm_up_goes_on_from_where_it_was(workspace, scripted):
    session = await session_with(workspace, small_talk(20))
    scripted.slow_warm_ups = release = threading.Event()
    await workspace.focus(session)
    await until(lambda: scripted.warm_ups)
    await session.change(temperature=0.5)
    release.set()
    await workspace.wait_until_idle()
    assert all(b.startswith(a) and b != a for a, b in pairwise(warmed(scripted)))


async def test_a_stop_ends_a_fold_and_typing_does_not_restart_it(workspace, scripted):
    scripted.default_summary = Say("A slow summary", hold=(release := threading.Event()))
    session = await at_rest(workspace, budget=1024)
    fold = asyncio.create_task(session.summaries.fold_now())
    await until(lambda: scripted.summary_calls)
    assert session.activity.phase == "summarizing" and session.stop()
    await fold
    session.typed(NEXT)
    await workspace.wait_until_idle()
    release.set()
    assert len(scripted.summary_calls) == 1
    assert (session.conversation.summary, session.activity) == (None, None)


async def test_turned_off_the_model_runs_for_replies_alone(config, scripted):
    async with opened(replace(config, background=False)) as workspace:
        session = await at_rest(workspace, budget=1024)
        await session.send(NEXT)
        await workspace.wait_until_idle()
        assert not (scripted.warm_ups or scripted.summary_calls)
        assert session.conversation.summary.source == "extracts"
        workspace.set_background(True)
        await workspace.wait_until_idle()
        assert scripted.warm_ups


async def test_cycling_past_compact_starts_no_summary(config, scripted, folds):
    patient = replace(config, delays=replace(config.delays, after_change=60))
    async with opened(patient) as workspace:
        session = await at_rest(workspace, budget=1024, strategy="window")
        before = len(scripted.warm_ups)
        for strategy in strategies():
            await session.change(strategy=strategy)
            session.typed(NEXT)
            await session.costs(await session.plan(NEXT))
        assert len(scripted.warm_ups) == before and not folds


async def test_a_switch_to_compact_starts_a_fold_that_is_due(workspace, folds):
    session = await at_rest(workspace, budget=1024, strategy="window")
    await session.change(strategy="compact")
    await workspace.wait_until_idle()
    assert len(folds) == 1 and session.conversation.summary


async def test_a_warm_up_stopped_before_its_first_slice_is_not_recorded(
    workspace, scripted, monkeypatch
):
    session = await session_with(workspace, small_talk(20))

    async def another_client_comes(*_):
        return session.activity is not None and session.activity.phase != "loading"

    monkeypatch.setattr(Residency, "would_disturb", another_client_comes)
    await workspace.focus(session)
    await workspace.wait_until_idle()
    assert not any(warmed(scripted))
    assert await workspace.store.calls.of_chat(session.chat.id) == []


async def test_a_bug_in_background_work_is_a_notice(workspace, monkeypatch):
    monkeypatch.setattr("ctxchat.chat.background.warm", lambda *_, **__: 1 / 0)
    said, session = notices(workspace), await at_rest(workspace)
    assert len(said) == 1 and "A bug in ctxchat" in said[0] and "ZeroDivisionError" in said[0]
    assert (await session.send(NEXT)).answer.state == "complete"


async def test_a_server_that_comes_later_is_found_without_a_key(workspace, scripted):
    scripted.stop()
    await workspace.focus(session := workspace.create())
    await until(lambda: session.problem)
    assert "Cannot reach the server" in str(session.problem)
    scripted.start()
    await workspace.wait_until_idle()
    assert session.problem is None and (await session.plan(NEXT)).exact


async def test_a_failing_warm_up_is_reported_once_and_not_retried(workspace, scripted):
    scripted.warm_up_error = "model requires more system memory"
    said, session = notices(workspace), await at_rest(workspace)
    session.typed(NEXT)
    await workspace.wait_until_idle()
    assert len(scripted.warm_ups) == len(said) == 1 and "smaller model" in said[0]


def test_speeds_are_learned_and_resist_a_wrong_belief_about_the_cache():
    speeds = Speeds().after(Usage(read_s=2.0, reply_tokens=50, write_s=5.0, load_s=3.0), 200)
    assert speeds == Speeds(100, 10, 3) == Speeds(**json.loads(speeds.to_json()))
    assert speeds.after(Usage(read_s=0.01), 1000).read < 150
    assert speeds.after(Usage(read_s=1.0, load_s=0.1), 5) == speeds


def test_an_estimate_includes_the_wait_that_the_server_does_not_account_for():
    speeds = Speeds().after(Usage(first_token_s=6.5, load_s=3.0, read_s=2.0), 200)
    assert (speeds.reading_time(50), speeds.waiting_time(50)) == (0.5, 2.0)
    assert speeds.after(Usage(first_token_s=0.2, read_s=0.1), 10).waiting_time(50) == 0.5
