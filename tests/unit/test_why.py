import pytest

from ctxchat.chat.why import ask_why, bring_back, pin
from ctxchat.core.errors import UsageError
from ctxchat.core.records import Attachment, Draft
from harness.chats import session_with, small_talk

CHAT = ["My bike lock is Öland 7731.", "Try a dab of graphite on it.", *small_talk(12)]


async def why(session, phrase, draft=""):
    return await ask_why(session, phrase, Draft(draft))


def fates(answer):
    return {each.where: each.fate for each in answer.findings}


async def comes_back(session, answer, phrase):
    await bring_back(session, answer)
    return phrase in (await session.plan(Draft())).prompt


async def test_it_says_where_a_phrase_is_whatever_its_case_and_accents(workspace):
    session = await session_with(workspace, CHAT, strategy="full", system="Mind the Öland  7731")
    answer = await why(session, "oland 7731", "Öland 7731?")
    assert answer.present and answer.remedy is None
    assert [each.where for each in answer.findings] == [
        "the system prompt",
        "turn 1, you",
        "the draft",
    ]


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
    assert fates(await why(session, "7731"))["the summary"] == "sent"
    text = (await why(session, "graphite")).text
    assert "The model said it in turn 1" in text and "folded into a summary" in text


@pytest.mark.parametrize("strategy", ["window", "stateless"])
async def test_a_pin_is_the_remedy_when_full_does_not_fit(workspace, strategy):
    session = await session_with(workspace, CHAT, strategy=strategy, num_ctx=768)
    answer = await why(session, "graphite")
    assert answer.remedy == "pin"
    assert await comes_back(session, answer, "graphite")
    assert fates(await why(session, "graphite")) == {"turn 1, the model": "pinned"}


async def test_recall_is_the_remedy_when_the_draft_would_find_it(workspace):
    session = await session_with(workspace, CHAT, strategy="window", num_ctx=768)
    answer = await why(session, "7731", "What is my bike lock?")
    assert answer.remedy in ("compact", "recall")
    await bring_back(session, answer)
    assert (await why(session, "7731", "What is my bike lock?")).present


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


OPTIONS = ["How can I store it?", "Option one is a shed. Option two is a hook.", *small_talk(12)]


async def test_the_users_own_mention_does_not_blame_the_model(workspace):
    session = await session_with(workspace, OPTIONS, strategy="window", budget=600)
    await session.send(Draft("Tell me more about the second option"))
    answer = await why(session, "second option")
    assert answer.last_request == "own mention" and "overlooked" not in answer.text
    assert answer.focus.where == "turn 1, the model" and not answer.focus.exact
    assert await comes_back(session, answer, "a hook")


async def test_a_trimmed_request_does_not_blame_the_model(workspace):
    chat = [*OPTIONS, "I like the second option.", "Good."]
    session = await session_with(workspace, chat, strategy="window", budget=600)
    await session.send(Draft("What does it cost?"))
    answer = await why(session, "second option")
    assert answer.present and answer.last_request == "trimmed"


async def test_a_message_that_is_sent_without_its_reply(workspace):
    session = await session_with(workspace, CHAT, strategy="window", num_ctx=768)
    await session.conversation.pin(session.conversation.messages[0].id, True)
    answer = await why(session, "bike lock")
    assert fates(answer) == {"turn 1, you": "pinned; the reply is dropped"}
    assert await comes_back(session, answer, "graphite")


async def test_a_recalled_message_counts_only_for_its_quoted_passages(workspace):
    parts = ["The kiln fires at dawn.", *small_talk(30), "Zinnias want sun."]
    chat = ["Notes, please.", "\n\n".join(parts), *small_talk(12)]
    session = await session_with(workspace, chat, strategy="recall", budget=600)
    assert fates(await why(session, "at dawn", "The kiln?")) == {"turn 1, the model": "recalled"}
    answer = await why(session, "zinnias", "The kiln?")
    assert not answer.present and "only other passages" in answer.text


async def test_a_file_is_reported_by_name_and_line_and_a_line_is_pinned_as_a_note(workspace):
    session = await session_with(workspace, [], strategy="stateless")
    file = Attachment("a/conf.py:10-13", "text", "x = 1\n\nPORT = 6543\nuse(PORT)")
    await session.send(Draft("Read it", (file,)))
    answer = await why(session, "port")
    assert [(f.place.file, f.place.line, f.sent) for f in answer.findings] == [
        (file.name, 12, False),
        (file.name, 13, False),
    ]
    assert [f.place.line for f in (await why(session, "6543 use")).findings] == [12]
    assert (await why(session, "conf.py")).focus.place.file == file.name
    await pin(session, answer.findings[0])
    assert "line 12: PORT = 6543" in (await session.plan(Draft())).request.messages[0].content
    assert all(f.sent for f in (await why(session, "port")).findings)


async def test_a_file_that_goes_as_passages_is_sent_only_where_it_is_quoted(workspace):
    session = await session_with(workspace, [], budget=600)
    text = "\n\n".join([*small_talk(40), "The kiln fires at dawn.", *small_talk(40), "Zinnias."])
    draft = Draft("When is the kiln lit?", (Attachment("log.md", "text", text),)).as_passages(True)
    for _ in ("in the draft", "in the chat"):
        assert (await ask_why(session, "at dawn", draft)).present
        assert not (await ask_why(session, "zinnias", draft)).present
        await session.send(draft)
        draft = Draft(draft.text)
