"""What a fold leaves in the request, through the chat layer."""

from dataclasses import replace

import pytest

from ctxchat.context.summary.facts.extract import extract_facts
from ctxchat.context.summary.text import summary_text
from ctxchat.core.records import Draft, Summary
from harness.chats import session_with, small_talk
from tests.scripted import Say

GIST = "They talked of tickets."
OUTAGE = [
    "The checkout service began returning 502s right after we deployed version 2.31. "
    "About a third of requests fail. Where should I look first?",
    "The gateway log says the upstream timed out after 30 seconds. "
    "CPU and memory on the checkout pods look normal.",
    "The database shows all 50 pooled connections in use, and most are idle in a transaction.",
]


@pytest.fixture
async def counter(workspace):
    return (await session_with(workspace, [], "empty")).model.counter


def summary_of(said):
    facts = (fact for turn, text in enumerate(said, 1) for fact in extract_facts(turn, text))
    return Summary(0, 0, GIST, tuple(facts))


def test_turn_numbers_go_first_then_the_gist_and_only_then_a_fact(counter):
    summary, seen = summary_of(list(small_talk(8))[::2]), []
    for room in range(400, 100, -4):
        text = summary_text(summary, room, counter)
        assert counter.text(text) <= room
        seen.append(("[1] " in text, GIST in text, text.count("T-10") == 8))
    assert list(dict.fromkeys(seen))[:3] == [
        (True, True, True),
        (False, True, True),
        (False, False, True),
    ]


def test_a_tight_summary_keeps_the_figures(counter):
    text = summary_text(summary_of(OUTAGE), 240, counter)
    assert all(figure in text for figure in ("2.31", "30 seconds", "50"))
    assert "look normal" not in text


def test_an_edit_has_first_claim_on_the_room(counter):
    summary = replace(summary_of(OUTAGE), edit="We rolled back at noon.")
    assert summary_text(summary, 50, counter).splitlines()[1:] == [summary.edit]


async def test_twelve_tickets_all_fit_a_budget_of_600(workspace):
    session = await session_with(workspace, small_talk(12), budget=600)
    plan = await session.settled_plan(Draft("Which tickets do I have?"))
    assert plan.selection.summary and plan.tokens <= 600
    assert [n for n in range(1001, 1013) if f"T-{n}" not in plan.prompt] == []


async def test_a_gist_that_is_no_summary_gives_way_to_extracts(workspace, scripted):
    scripted.default_summary = Say("I'm glad you're here!")
    session = await session_with(workspace, small_talk(12), budget=1000)
    plan = await session.settled_plan(Draft("Go on"))
    assert "glad" not in plan.prompt and "T-1001" in plan.selection.summary
    assert "(extracts)" in plan.sentence


async def test_a_sound_gist_is_sent(workspace):
    session = await session_with(workspace, small_talk(12), budget=1000)
    plan = await session.settled_plan(Draft("Go on"))
    assert "The chat covered" in plan.selection.summary and "extracts" not in plan.sentence
