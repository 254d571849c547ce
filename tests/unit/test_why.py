import json

import pytest

from ctxchat.chat.remedies import apply, remedies
from ctxchat.chat.why import ask_why, plan_again, why_in_reply
from ctxchat.core.errors import UsageError
from ctxchat.core.records import Attachment, Draft
from harness.chats import session_with, small_talk
from harness.tool_chats import SCHEMAS
from tests.scripted import MODEL, Model

CHAT = ["My bike lock is Öland 7731.", "Try a dab of graphite on it.", *small_talk(12)]


async def why(session, phrase, draft=""):
    return await ask_why(session, phrase, Draft(draft))


def fates(answer):
    return {each.where: each.fate for each in answer.findings}


async def bring_back(session, answer, draft=""):
    """Apply the cheapest remedy."""
    found = await remedies(session, answer.focus, await session.plan(Draft(draft)))
    await apply(session, found[0])


async def about_reply(session, phrase="", index=-1):
    reply = session.conversation.messages[index]
    plan = await plan_again(session, reply)
    return await why_in_reply(session, phrase, reply, plan), plan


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
    assert "The model said it in turn 1" in text and "summarized" in text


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
    await bring_back(session, answer, "What is my bike lock?")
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
    assert fates(answer) == {"turn 1, you": "pinned; its reply is dropped"}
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
    found = await remedies(session, answer.findings[0], await session.plan(Draft()))
    await apply(session, next(each for each in found if each.note))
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


async def test_whole_words_come_first_and_decide_the_answer(workspace):
    chat = ["Commit it.\nThe licence is MIT.", "Fine.", *small_talk(12), "Commit that.", "Done."]
    session = await session_with(workspace, ["Commit early.", "Yes.", *chat], strategy="window")
    await session.change(last=2)
    answer = await why(session, "MIT")
    assert [each.turn for each in answer.findings] == [2, 1, 15]
    assert answer.focus.place.text == "The licence is MIT." and not answer.present
    assert (await why(session, "ommi")).present


async def test_a_reply_is_explained_by_its_own_request_in_the_order_of_debugging(workspace):
    session = await session_with(workspace, CHAT, strategy="window", budget=600, system="Be brief.")
    await session.send(Draft("What is my bike lock?"))
    await session.change(strategy="full", system="Be kind.")
    await session.send(Draft("It is 7731, you know."))
    answer, _ = await about_reply(session, "7731", -3)
    assert list(answer.checks) == ["Sent", "System prompt", "Left out", "The model"]
    sent, system, left_out, model = answer.checks.values()
    assert "under window" in sent and "is not in it" in sent and not answer.present
    assert "Be brief." in system and "changed since" in system
    assert "You said it in turn 1, which window dropped" in left_out and "lacked" in model
    assert [each.where for each in answer.findings] == ["turn 1, you"]
    assert (await about_reply(session))[0].checks["Left out"] == "Nothing."


async def test_the_reply_is_never_the_place_of_its_own_words(workspace):
    session = await session_with(workspace, CHAT, strategy="full")
    await session.send(Draft("Go on"))
    answer, _ = await about_reply(session, session.conversation.messages[-1].content)
    assert not answer.present and not any(each.exact for each in answer.findings)
    assert "The reply has it" in answer.checks["The model"]


async def test_remedies_are_priced_as_they_turn_out_and_the_cheapest_is_first(workspace):
    session = await session_with(workspace, CHAT, strategy="window", last=2)
    await session.send(Draft("And the number?"))
    answer, plan = await about_reply(session, "7731")
    found = await remedies(session, answer.focus, plan)
    assert (found[0].label, found[-1].label[:9]) == ("Pin that message", "Switch to")
    assert all("tokens · wait" in each.price for each in found)
    assert not any(message.pinned for message in session.conversation.messages)
    await apply(session, found[0])
    turn = await session.regenerate()
    assert "7731" in turn.plan.prompt and f"{turn.plan.tokens:,} tokens" in found[0].price


@pytest.mark.parametrize(
    ("name", "before", "function", "after"),
    [
        (
            "a.py",
            "class A:\n    x = 1\n\n",
            "    def load(\n        self,\n    ):\n        a = 1\n\n        return 6543",
            "\n\n    def save(self):\n        pass\n",
        ),
        ("a.js", "let a;\n", "function load() {\n  return 6543;\n}", "\nload();\n"),
    ],
)
async def test_for_code_the_function_is_offered(workspace, name, before, function, after):
    session = await session_with(workspace, [], strategy="stateless")
    await session.send(Draft("Read it", (Attachment(name, "text", before + function + after),)))
    await session.send(Draft("Which port?"))
    answer, plan = await about_reply(session, "6543")
    (remedy,) = (each for each in await remedies(session, answer.focus, plan) if each.note)
    assert "load" in remedy.label and remedy.note.endswith(f": \n{function}")


async def test_a_line_that_the_questions_passages_lacked_is_found(workspace):
    session = await session_with(workspace, [], budget=600)
    text = "\n\n".join([*small_talk(40), "The kiln fires at dawn.", *small_talk(40), "Zinnias."])
    file = Attachment("log.md", "text", text)
    await session.send(Draft("When is the kiln lit?", (file,)).as_passages(True))
    assert (await about_reply(session, "at dawn"))[0].present
    answer, plan = await about_reply(session, "zinnias")
    assert not answer.present and answer.focus.where.startswith("your message, log.md line")
    assert any("Zinnias." in each.note for each in await remedies(session, answer.focus, plan))


async def test_a_result_of_the_replys_own_turn_is_found(workspace, scripted):
    scripted.models = {MODEL: Model(capabilities=("completion", "tools"))}
    session = await session_with(workspace, [], strategy="full", tools=json.dumps(SCHEMAS))
    scripted.say("", calls=(("lookup", {}),))
    await session.send(Draft("Look it up"))
    await session.type_result("The code is 7731.")
    (mention,) = (await about_reply(session, "7731"))[0].findings
    assert (mention.where, mention.fate) == ("turn 1, a tool's output", "sent")


async def test_a_number_is_not_taken_for_the_start_of_another(workspace):
    session = await session_with(workspace, ["Files of 20 MB are refused.", "Noted."])
    assert not (await why(session, "2.31")).findings
