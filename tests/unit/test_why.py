import pytest

from ctxchat.chat.why import ask_why, bring_back
from ctxchat.core.errors import UsageError
from ctxchat.core.records import Draft
from harness.chats import session_with, small_talk

CHAT = ["My bike lock is Öland 7731.", "Try a dab of graphite on it.", *small_talk(12)]


async def why(session, phrase, draft=""):
    return await ask_why(session, phrase, Draft(draft))


async def comes_back(session, answer, phrase):
    await bring_back(session, answer)
    return phrase in (await session.plan(Draft())).prompt


async def test_it_says_where_a_phrase_is_whatever_its_case_and_accents(workspace):
    session = await session_with(workspace, CHAT, strategy="full", system="Mind the Öland  7731")
    answer = await why(session, "oland 7731", "Öland 7731?")
    assert answer.present and answer.remedy is None
    assert "in the system prompt, in turn 1 (verbatim) and in the draft" in answer.text


@pytest.mark.parametrize(
    ("strategy", "cause"),
    [
        ("stateless", "stateless sends no history"),
        ("window", "window dropped"),
        ("recall", "recall did not pick it"),
        ("compact", "until its summary is written"),
    ],
)
async def test_it_names_the_turn_and_the_cause_and_full_brings_it_back(workspace, strategy, cause):
    session = await session_with(workspace, CHAT, strategy=strategy, budget=600)
    answer = await why(session, "7731")
    assert not answer.present and answer.remedy == "full"
    assert "You said it in turn 1" in answer.text and cause in answer.text
    assert await comes_back(session, answer, "7731")


async def test_a_summary_holds_the_users_fact_but_not_the_reply(workspace):
    session = await session_with(workspace, CHAT, budget=600)
    await session.settled_plan(Draft("Go on"))
    assert "in the summary" in (await why(session, "7731")).text
    text = (await why(session, "graphite")).text
    assert "The model said it in turn 1" in text and "a summary that leaves it out" in text


@pytest.mark.parametrize("strategy", ["window", "stateless"])
async def test_a_pin_is_the_remedy_when_full_does_not_fit(workspace, strategy):
    session = await session_with(workspace, CHAT, strategy=strategy, num_ctx=768)
    answer = await why(session, "graphite")
    assert answer.remedy == "pin"
    assert await comes_back(session, answer, "graphite")
    assert "in turn 1 (pinned)" in (await why(session, "graphite")).text


async def test_recall_is_the_remedy_when_the_draft_would_find_it(workspace):
    session = await session_with(workspace, CHAT, strategy="window", num_ctx=768)
    assert (await why(session, "7731", "What is my bike lock?")).remedy == "recall"


async def test_an_excluded_turn_is_included_again(workspace):
    session = await session_with(workspace, CHAT, strategy="window", budget=600)
    await session.conversation.exclude(session.conversation.messages[0].id, True)
    answer = await why(session, "7731")
    assert "which you excluded" in answer.text and answer.remedy == "include"
    assert await comes_back(session, answer, "7731")


async def test_it_tells_a_model_that_missed_it_from_a_request_that_lacked_it(workspace):
    session = await session_with(workspace, CHAT, strategy="full")
    await session.send(Draft("What is my bike lock?"))
    assert "the model overlooked it" in (await why(session, "7731")).text
    await session.send(Draft("Are you sure?"), strategy="stateless")
    assert "was not in the last request" in (await why(session, "7731")).text


async def test_a_phrase_that_nobody_said_and_no_phrase(workspace):
    session = await session_with(workspace, CHAT)
    answer = await why(session, "zebra")
    assert "nobody said it" in answer.text and answer.remedy is None
    with pytest.raises(UsageError, match="/why"):
        await why(session, "  ")
