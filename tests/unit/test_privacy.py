"""Nothing leaves this machine before you send, and an unsent draft never does."""

import json
from dataclasses import replace

import pytest

from ctxchat.backends.host import Host
from ctxchat.chat.comparison import Comparison
from ctxchat.chat.why import ask_why
from ctxchat.context.strategies import strategies
from ctxchat.core.records import Draft
from harness.chats import session_with, small_talk
from tests.scripted import MODEL, Model

UNSENT = Draft("My unsent pottery secret")
SETTINGS = {"budget": 1024, "embed_model": "embedder", "system": "Private orders. " * 9}


@pytest.fixture(params=["remote host", "cloud model"])
def elsewhere(request, scripted, monkeypatch):
    """Both models run on another machine, in one way or the other."""
    cloud, parse = request.param == "cloud model", Host.parse
    scripted.models = {
        MODEL: Model(cloud=cloud),
        "embedder": Model(capabilities=("embedding",), cloud=cloud),
    }
    monkeypatch.setattr(Host, "parse", lambda *given: replace(parse(*given), local=cloud))
    return request.param


def received(scripted):
    """The body of every call that holds any text."""
    return [*scripted.replies, *scripted.summary_calls, *scripted.warm_ups, *scripted.embeddings]


async def use_without_sending(workspace, session, strategy):
    await workspace.focus(session)
    await session.change(strategy=strategy)
    session.typed(UNSENT)
    plan = await session.plan(UNSENT)
    await session.costs(plan)
    await session.forecast(plan)
    await ask_why(session, "T-1001", UNSENT)
    await workspace.wait_until_idle()


@pytest.mark.parametrize("strategy", strategies())
async def test_nothing_goes_before_a_send_and_a_draft_never(
    elsewhere, workspace, scripted, strategy
):
    session = await session_with(workspace, small_talk(20), **SETTINGS)
    await use_without_sending(workspace, session, strategy)
    assert session.leaves_machine and received(scripted) == []

    await session.settled_plan(Draft("Asked for"))
    await session.send(Draft("Sent"))
    await use_without_sending(workspace, session, strategy)
    assert scripted.replies and not any(b"unsent" in body for body in received(scripted))
    assert bool(scripted.embeddings) == (strategy in ("compact", "recall"))


async def test_work_ahead_follows_a_send_in_that_chat_alone(elsewhere, workspace, scripted):
    first = await session_with(workspace, small_talk(20), "first", **SETTINGS)
    await first.send(Draft("Sent"))
    by_the_send = received(scripted)
    await workspace.focus(first)
    await workspace.wait_until_idle()
    before = received(scripted)
    assert len(before) > len(by_the_send)
    second = await session_with(workspace, small_talk(20), "second", **SETTINGS)
    await use_without_sending(workspace, second, "compact")
    assert received(scripted) == before


async def test_a_send_to_a_local_model_opens_no_door_to_a_cloud_one(workspace, scripted):
    scripted.models |= {"big": Model(cloud=True), "embedder": Model(cloud=True)}
    session = await session_with(workspace, small_talk(20), strategy="full", **SETTINGS)
    await session.send(Draft("Sent"))
    await use_without_sending(workspace, session, "recall")
    await session.change(model="big")
    await use_without_sending(workspace, session, "compact")
    assert {json.loads(body)["model"] for body in received(scripted)} == {MODEL}


@pytest.mark.parametrize("name", ["big:cloud", "big:120b-cloud", "big:Cloud"])
async def test_a_cloud_tag_is_enough_to_tell(workspace, scripted, name):
    scripted.models[name] = Model(listed=False)
    session = await session_with(workspace, small_talk(20), model=name, budget=1024)
    await use_without_sending(workspace, session, "compact")
    assert session.leaves_machine and received(scripted) == [] and not scripted.loaded


async def test_a_local_model_may_have_cloud_in_its_name(workspace, scripted):
    scripted.models["word-cloud:1b"] = Model()
    session = await session_with(workspace, small_talk(20), model="word-cloud:1b")
    await use_without_sending(workspace, session, "full")
    assert not session.leaves_machine and scripted.warm_ups


async def test_asking_for_a_fold_or_a_comparison_counts_as_a_send(elsewhere, workspace, scripted):
    session = await session_with(workspace, small_talk(20), **SETTINGS)
    await session.summaries.fold_now()
    assert session.conversation.summary and scripted.summary_calls
    await Comparison(session, Draft("Compared"), None).run(lambda: None)
    assert len(scripted.replies) == len(strategies())


@pytest.mark.parametrize("strategy", strategies())
async def test_here_a_draft_is_embedded_and_never_recorded(workspace, scripted, strategy):
    scripted.models["embedder"] = Model(capabilities=("embedding",))
    session = await session_with(workspace, small_talk(20), strategy="recall", **SETTINGS)
    await session.settled_plan(Draft())
    await use_without_sending(workspace, session, strategy)
    # The panel prices every strategy, so the draft is matched under each.
    assert any(b"unsent" in body for body in scripted.embeddings)
    calls = workspace.store.calls
    for call in await calls.of_chat(session.chat.id):
        assert b"unsent" not in await calls.body(call.id)


@pytest.mark.parametrize("elsewhere", ["remote host"], indirect=True)
async def test_the_built_in_embedder_matches_a_draft_that_no_server_gets(
    elsewhere, workspace, scripted, embedder
):
    texts = ["The puppy chewed through my sneakers.", "Oh no.", *small_talk(12)]
    session = await session_with(workspace, texts, strategy="recall", budget=600)
    await use_without_sending(workspace, session, "recall")
    plan = await session.plan(Draft("¿Qué zapatos destrozó el perro?"))
    assert texts[0] in plan.prompt and "words alone" not in plan.sentence
    assert received(scripted) == []
