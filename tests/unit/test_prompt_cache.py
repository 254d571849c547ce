"""The belief about the server's cache."""

import asyncio
import time
from dataclasses import replace

import pytest

from ctxchat.backends.dialects.ollama import WIRE
from ctxchat.core.model import ModelInfo, request_for
from ctxchat.core.records import Attachment, Draft, Usage
from ctxchat.core.settings import Settings
from ctxchat.models.prompt_cache import CachedPrompt, PromptCache
from ctxchat.models.speeds import Speeds
from ctxchat.ui.text.words import usage_lines
from harness.chats import session_with, small_talk, until
from tests.scripted import MODEL, Model
from tests.ui.test_text import PALETTE

PLAIN, SLIDING = ModelInfo("m", WIRE), ModelInfo("m", WIRE, attention_window=512)
REQUEST = request_for(Settings(), PLAIN)
NEXT = Draft("And now?")


def after(*calls):
    """The cache after calls, each a prompt and the server's cached count."""
    cache = PromptCache().for_request(REQUEST)
    for prompt, cached in calls:
        usage = Usage(prompt_tokens=len(prompt), cached_tokens=cached)
        cache = cache.holding(CachedPrompt(prompt, len(prompt)), usage)
    return cache


@pytest.fixture
def reporting(scripted):
    scripted.cached, scripted.reports_cached = "", True
    scripted.models[MODEL] = Model(attention=64)
    return scripted


def test_without_counts_a_model_past_its_attention_window_reuses_strict_extensions_only():
    cache = after(("a" * 600, None))
    assert [cache.shared(REQUEST, m, "a" * 601) for m in (PLAIN, SLIDING)] == [600, 600]
    assert [cache.shared(REQUEST, m, "aaaX") for m in (PLAIN, SLIDING)] == [3, 0]
    assert after(("a" * 500, None)).shared(REQUEST, SLIDING, "aaaX") == 3
    assert replace(cache, expires=0).shared(REQUEST, PLAIN, "a" * 601) == 0
    assert replace(cache, window=2048).shared(REQUEST, PLAIN, "a" * 601) == 0


def test_with_counts_it_steps_back_by_a_batch():
    cache = after(("a" * 400, 0), ("a" * 3000, 400))
    shared = [cache.shared(REQUEST, SLIDING, "a" * n + "X") for n in (2900, 2490, 2485, 300)]
    assert shared == [2900, 2490, 0, 0]
    assert cache.shared(REQUEST, PLAIN, "a" * 300 + "X") == 300


def test_a_prompt_takes_the_place_of_the_one_before():
    chat = "a" * 900
    assert after((chat, 0), ("a" * 600 + "X", 600)).shared(REQUEST, SLIDING, chat) == 600
    assert after((chat, 0), ("b" * 900, 0)).shared(REQUEST, SLIDING, chat) == 0


async def test_the_forecast_knows_that_another_prompt_evicts_the_chat(workspace, reporting):
    chats = [await session_with(workspace, small_talk(6), n, system=n * 9) for n in ("a", "b")]
    for session in chats * 2:
        forecast = await session.forecast(await session.plan(NEXT))
        cached = (await session.send(NEXT)).answer.usage.cached_tokens
        assert abs(forecast.cached - cached) <= 16 and cached < 200


async def test_an_edit_is_forecast_to_keep_what_comes_before_it(workspace, reporting):
    session = await session_with(workspace, small_talk(6))
    asked = (await session.send(NEXT)).question.id
    forecast = await session.forecast(await session.plan(Draft("Or else?"), asked))
    usage = (await session.send(Draft("Or else?"), asked)).answer.usage
    assert forecast.cached == usage.cached_tokens > 200


async def test_a_cache_that_was_lost_unseen_is_filled_before_the_next_send(workspace, reporting):
    await workspace.focus(session := await session_with(workspace, small_talk(6)))
    release = reporting.hold()
    sending = asyncio.create_task(session.send(NEXT))
    await until(lambda: reporting.replies)
    reporting.cached = "Another prompt"
    release.set()
    await sending
    await workspace.wait_until_idle()
    assert (await session.send(NEXT)).answer.usage.read_tokens < 24


def test_speeds_follow_what_the_server_says_that_it_read():
    usage = Usage(prompt_tokens=1000, cached_tokens=900, read_s=0.1)
    assert Speeds().after(usage, 1000).read == 1000
    assert Speeds(read=100).after(usage, 10).read == pytest.approx(460)


def test_ask_reports_the_cached_count(cli, scripted):
    assert cli("ask", "Hello", "--json").json["tokens"]["cached"] is None
    scripted.cached, scripted.reports_cached = "", True
    cli("ask", "Hello")
    tokens = cli("ask", "Hello", "--json").json["tokens"]
    assert tokens["cached"] == tokens["actual"]


@pytest.mark.parametrize("cached", [None, 0, 1180])
def test_the_cached_count_is_shown_beside_a_reply(cached):
    lines = usage_lines("reply", Usage(prompt_tokens=1200, cached_tokens=cached), PALETTE, 80)
    shown = "".join(segment.text for segment in lines[0])
    assert shown == "reply · 1,200 in" + ("" if cached is None else f" · {cached:,} cached")


async def test_the_cache_lasts_as_long_as_the_server_says(workspace, scripted, monkeypatch):
    scripted.keep_alive_s, now = 3600, time.time()
    await workspace.focus(session := await session_with(workspace, small_talk(6)))
    await session.send(NEXT)
    await workspace.wait_until_idle()
    plan = await session.plan(NEXT)
    for later, loads in ((3000, False), (4000, True)):
        monkeypatch.setattr(time, "time", lambda later=later: now + later)
        forecast = await session.forecast(plan)
        assert (forecast.loads_model, forecast.cached == 0) == (loads, loads)


async def test_a_chat_is_not_warmed_once_it_has_a_picture(workspace, scripted):
    scripted.models[MODEL] = Model(capabilities=("completion", "vision"))
    session = await session_with(workspace, small_talk(20))
    await workspace.focus(session)
    await workspace.wait_until_idle()
    assert any(b"ticket" in body for body in scripted.warm_ups)
    await session.send(Draft("Look closely", (Attachment("a.png", "image", "AAAA"),)))
    await (await session_with(workspace, [], "other")).send(NEXT)
    await workspace.wait_until_idle()
    assert not any(text in body for body in scripted.warm_ups for text in (b"[img-", b"closely"))
