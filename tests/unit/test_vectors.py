"""When passages' vectors are made, kept and erased, and what happens while there are none."""

import asyncio
import json
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from ctxchat.core.records import Draft
from ctxchat.embedder.process import EncoderProcess
from ctxchat.models.embedders import ServerEmbedder
from ctxchat.models.events import Busy
from ctxchat.planning.matching import Matcher
from harness.chats import opened, session_with, small_talk, until
from tests.scripted import MODEL, Model

SAID = "The safe opens with marmalade."
TEXTS = [SAID, "Noted.", *small_talk(40)]
ASKED = Draft("marmalade?")


@pytest.fixture
def served(scripted):
    """A chat's settings for a model on the server, which embeds a text as counts of letters."""
    scripted.models["embedder"] = Model(capabilities=("embedding",))
    return {"strategy": "recall", "budget": 600, "embed_model": "embedder"}


def embedded(scripted):
    return [text for body in scripted.embeddings for text in json.loads(body)["input"]]


async def stored(workspace):
    return (await workspace.store.db.rows("SELECT count(*) FROM passage_vectors"))[0][0]


async def test_a_model_on_the_server_finds_what_shares_no_word(workspace, served):
    texts = [*(f"{letter * 4} " * 3 for letter in "saeiot"), *small_talk(14)]
    session = await session_with(workspace, texts, strategy="recall", budget=600)
    draft = Draft("sssssssss")
    assert (await session.settled_plan(draft)).blocks.status(0) == "dropped"
    await session.change(embed_model="embedder")
    plan = await session.settled_plan(draft)
    assert plan.blocks.status(0) == "recalled" and "words alone" not in plan.sentence
    assert await stored(workspace) == len(texts)


async def test_they_are_made_in_the_background_newest_first(workspace, scripted, served):
    await workspace.focus(await session_with(workspace, TEXTS, **served))
    await workspace.wait_until_idle()
    assert embedded(scripted) == TEXTS[::-1]


async def test_a_text_is_embedded_once_whatever_its_chat(workspace, config, scripted, served):
    await (await session_with(workspace, TEXTS, "first", **served)).settled_plan(Draft())
    scripted.embeddings.clear()
    async with opened(config) as other:
        second = await session_with(other, ["Hello.", "Hi.", *TEXTS], "second", **served)
        await second.settled_plan(Draft())
    assert embedded(scripted) == ["Hi.", "Hello."]


def test_ask_stores_those_of_its_file(cli, scripted, served, tmp_path):
    (file := tmp_path / "notes.txt").write_text("\n\n".join(TEXTS))
    flags = "--model", MODEL, "--embed-model", "embedder", "--budget", 600, "--chat", "notes"
    assert cli("ask", "marmalade?", "--attach", file, "--passages", *flags).status == 0
    scripted.embeddings.clear()
    assert SAID in cli("preview", "The safe?", *flags).out
    assert embedded(scripted) == ["The safe?"]


async def test_they_are_erased_with_their_chat(workspace, served):
    session = await session_with(workspace, TEXTS, **served)
    await session.settled_plan(Draft())
    assert await stored(workspace) == len(TEXTS)
    await workspace.delete(session.chat.id)
    assert await stored(workspace) == 0


async def test_a_chat_that_is_sent_whole_needs_none(workspace, scripted, served):
    await (await session_with(workspace, TEXTS[:4], **served)).send(ASKED)
    assert not scripted.embeddings


async def test_the_busy_indicator_counts_down_and_is_cleared(workspace, served):
    session, shown = await session_with(workspace, TEXTS, **served), []
    workspace.listen(lambda event: isinstance(event, Busy) and shown.append(event.activity))
    await session.send(ASKED)
    places = [at for at, each in enumerate(shown) if each and each.phase == "embedding"]
    assert [shown[at].amount for at in places] == [82, 50, 18]
    assert shown[places[-1] + 1] is None and session.activity is None


@pytest.mark.parametrize(("answered", "left"), [(0, 82), (2, 50)])
async def test_a_send_waits_only_so_long_and_says_what_went_by_words(
    config, served, monkeypatch, answered, left
):
    embed, calls, end = ServerEmbedder.embed, [], asyncio.Event()

    async def stalling(self, texts, job, *, draft):
        calls.append(texts)
        if len(calls) > answered:
            await end.wait()
        return await embed(self, texts, job, draft=draft)

    monkeypatch.setattr(ServerEmbedder, "embed", stalling)
    async with opened(replace(config, delays=replace(config.delays, for_vectors=1))) as workspace:
        session = await session_with(workspace, TEXTS, **served)
        await session.plan(Draft())
        began = time.monotonic()
        plan = (await session.send(ASKED)).plan
        assert 1 <= time.monotonic() - began < 2
        assert f"{left} passages searched by words alone" in plan.sentence and SAID in plan.prompt


async def test_a_keystroke_does_not_wait_for_its_vector(workspace, scripted, served, monkeypatch):
    session = await session_with(workspace, TEXTS, **served)
    await session.settled_plan(Draft())
    embed, end = ServerEmbedder.embed, asyncio.Event()

    async def slow(self, texts, job, *, draft):
        await end.wait()
        return await embed(self, texts, job, draft=draft)

    monkeypatch.setattr(ServerEmbedder, "embed", slow)
    shown, events = await session.plan(ASKED, wait=False), []
    assert shown.context.candidates.is_provisional and SAID in shown.prompt
    workspace.listen(events.append)
    end.set()
    await until(lambda: events)
    assert not (await session.plan(ASKED, wait=False)).context.candidates.is_provisional


@pytest.mark.parametrize("was_there", [False, True])
async def test_words_still_match_without_the_model_on_the_server(
    workspace, scripted, served, was_there
):
    session = await session_with(workspace, TEXTS, **served)
    if was_there:
        await session.settled_plan(Draft())
    del scripted.models["embedder"]
    for plan in (await session.plan(ASKED), (await session.send(ASKED)).plan):
        assert SAID in plan.prompt
        assert "matched by words alone. " in plan.sentence and "embedder" in plan.sentence


async def test_it_is_said_when_the_built_in_model_is_not_downloaded(workspace, monkeypatch):
    monkeypatch.delenv("CTXCHAT_EMBED_MODEL")
    monkeypatch.setattr("ctxchat.models.embedders.folder_of", lambda repository: None)
    session = await session_with(workspace, TEXTS, strategy="recall", budget=600)
    plan = await session.settled_plan(ASKED)
    assert SAID in plan.prompt and "by words alone until `ctxchat setup`" in plan.sentence
    await session.change(embed_model="none")
    assert "words alone" not in (await session.settled_plan(ASKED)).sentence


async def test_a_process_that_dies_is_not_started_over_and_over(workspace, monkeypatch, tmp_path):
    started = []

    def start(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started.append(subprocess.Popen([sys.executable, "-S", "-c", ""], text=True, **pipes))
        return started[-1]

    monkeypatch.delenv("CTXCHAT_EMBED_MODEL")
    monkeypatch.setattr("ctxchat.models.embedders.folder_of", lambda repository: tmp_path)
    monkeypatch.setattr(EncoderProcess, "_start", start)
    session = await session_with(workspace, TEXTS, strategy="recall", budget=600)
    await workspace.focus(session)
    await workspace.wait_until_idle()
    for end in range(1, len(ASKED.text)):
        await session.plan(Draft(ASKED.text[:end]), wait=False)
    plan = (await session.send(ASKED)).plan
    await workspace.wait_until_idle()
    assert SAID in plan.prompt and len(started) == 1
    assert plan.sentence.endswith("by words alone. The embedding model failed: its process ended")

    monkeypatch.setattr("ctxchat.models.embedders.RESTART_AFTER", 0)
    await session.plan(Draft("And the safe?"))
    assert len(started) == 2


async def test_a_due_summary_does_not_double_the_wait_for_vectors(workspace, monkeypatch):
    waits, embed = [], Matcher.embed
    monkeypatch.setattr(Matcher, "embed", lambda *given: waits.append(given) or embed(*given))
    session = await session_with(workspace, small_talk(20), strategy="compact", budget=1024)
    plan = await session.settled_plan(ASKED)
    assert plan.selection.covered and len(waits) == 1
    assert (await session.send(ASKED, shown=plan)).plan.request is plan.request and len(waits) == 1
