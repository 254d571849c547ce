"""What is recalled and summarized with the built-in embedding model, and without it."""

import json
from pathlib import Path

import pytest

from ctxchat.core.records import Draft
from harness.chats import session_with
from tests.scripted import MODEL, Say

MEALS = ["soup", "salad", "pasta", "curry", "bread", "cake", "stew", "pie", "rice", "omelette"]


def chat_in(name):
    messages = json.loads((Path(__file__).parent / "chats" / f"{name}.json").read_bytes())
    return [message["content"] for message in messages]


def recalled(plan):
    return "\n".join(each.text for each in plan.selection.recalled)


@pytest.fixture(params=["by meaning", "by words"])
def either_way(request):
    if request.param == "by meaning":
        request.getfixturevalue("embedder")


@pytest.fixture
async def birdlog(workspace, embedder):
    return await session_with(workspace, chat_in("birdlog"), budget=700)


async def test_a_decision_comes_with_its_reversal_and_a_true_reason(birdlog):
    plan = await birdlog.settled_plan(Draft("Which database did we settle on?"))
    assert recalled(plan).index("PostgreSQL") < recalled(plan).index("a single SQLite file")
    assert not any(each.words for each in plan.selection.recalled)
    assert plan.selection.recalled[0].reason == "close in meaning"


async def test_an_answer_is_found_in_other_words_and_other_languages(birdlog):
    for draft, answer in {
        "Which audio format did you recommend?": "Convert to FLAC",
        "¿Qué licencia me recomendaste?": "MIT is the simplest",
        "录音的采样率用多少？": "48 kHz",
    }.items():
        plan = await birdlog.settled_plan(Draft(draft))
        assert answer in recalled(plan) and plan.tokens <= 700, draft


async def test_few_passages_go_for_a_question_and_none_for_thanks(birdlog):
    usual = await birdlog.settled_plan(Draft())
    plan = await birdlog.settled_plan(Draft("What sample rate did you suggest for songbirds?"))
    assert "48 kHz" in recalled(plan) and len(plan.selection.recalled) <= 3
    assert plan.blocks.status(len(plan.history.messages) - 1) == "sent"
    for draft in ("thanks, go on", "Muchas gracias, sigue", "谢谢，请继续"):
        plan = await birdlog.settled_plan(Draft(draft))
        assert plan.request.messages[:-1] == usual.request.messages[:-1] and not recalled(plan)


async def test_a_change_of_plan_in_other_words_comes_with_the_plan(workspace, embedder):
    first, later = "The reunion is in Ghent, with a picnic", "The reunion has moved to Utrecht"
    other = chat_in("birdlog")
    texts = [first, "Noted.", *other[:24], later, "Noted.", *other[24:]]
    session = await session_with(workspace, texts, budget=1000)
    for strategy in ("recall", "compact"):
        await session.change(strategy=strategy)
        text = recalled(await session.settled_plan(Draft("Is there a picnic?")))
        assert text.index(first) < text.index(later)


async def test_a_terse_change_of_mind_is_recalled_from_another_chat(workspace, embedder):
    first, later = "I'm going to drive to the conference.", "Scratch that, I booked a flight."
    other = chat_in("birdlog")
    earlier = await session_with(workspace, [first, "Noted.", *other[:24], later, "Noted."])
    await earlier.conversation.set_project("trip")
    plan = await workspace.create("new", None, "trip").settled_plan(Draft("Where do I drive?"))
    assert recalled(plan).index(first) < recalled(plan).index(later)


async def test_a_rule_does_not_go_without_the_one_that_replaced_it(workspace, either_way):
    *texts, draft = chat_in("rule-replaced")
    plan = await (await session_with(workspace, texts, budget=700)).settled_plan(Draft(draft))
    assert "Let's use Go instead." in plan.prompt


async def test_remarks_that_sound_like_rules_leave_room_for_an_allergy(workspace, either_way):
    remarks = [f"I must say the {meal} was {how}" for how in ("lovely", "tasty") for meal in MEALS]
    said = ["I am allergic to peanuts", *remarks]
    texts = [text for each in said for text in (each, "That is good to know, thank you.")]
    plan = await (await session_with(workspace, texts, budget=400)).settled_plan(Draft("Thanks."))
    assert "I am allergic to peanuts" in plan.selection.summary


def test_the_outage_scenario_is_far_smaller_and_keeps_its_facts(cli, scripted, either_way):
    advice = "Look at the logs of the gateway and of the database, and compare the two versions. "
    scripted.default = Say(advice * 7)
    # The scenario's own sizes, times the 3.5 tokens that this server takes for a real model's one.
    sizes = "--budget", 700, "--max-reply", 448
    steps = cli("compare", "outage", *sizes, "--runs", 1, "--model", MODEL, "--json").json["steps"]
    full, compact = ([s for s in steps if s["strategy"] == n][-1] for n in ("full", "compact"))
    assert compact["prompt_tokens"][0] <= full["prompt_tokens"][0] * (1 - 0.61)
    assert [fact["in_request"] for fact in compact["facts"]] == [[True]] * 3


async def test_recall_does_not_quote_a_rule_without_its_replacement(workspace, embedder):
    *texts, draft = chat_in("rule-replaced")
    session = await session_with(workspace, texts, budget=700, strategy="recall")
    plan = await session.settled_plan(Draft(draft))
    assert "Let's use Go instead." in plan.prompt or "Rust" not in plan.prompt
