"""What a fold leaves in the request, through the chat layer."""

from dataclasses import replace

import pytest

from ctxchat.context.history import History
from ctxchat.context.summary.backlog import CLOSING, OPENING, facts_with
from ctxchat.context.summary.facts.pick import merge_facts
from ctxchat.context.summary.text import summary_text
from ctxchat.core.records import Attachment, Draft, Fact, Message, Summary
from harness.chats import session_with, small_talk
from tests.scripted import Say
from tests.unit.test_facts import facts_of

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
    return Summary(0, 0, GIST, facts_of(*said))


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


def test_an_edit_has_first_claim_on_the_room(counter):
    summary = replace(summary_of(OUTAGE), edit="We rolled back at noon.")
    assert summary_text(summary, 50, counter).splitlines()[1:] == [summary.edit]


async def test_twelve_tickets_all_fit_a_budget_of_600(workspace):
    session = await session_with(workspace, small_talk(12), budget=600)
    plan = await session.settled_plan(Draft("Which tickets do I have?"))
    assert plan.selection.summary and plan.tokens <= 600
    assert [n for n in range(1001, 1013) if f"T-{n}" not in plan.prompt] == []


async def plan_after_f4(workspace):
    session = await session_with(workspace, small_talk(12), budget=1000)
    await session.summaries.fold_now()
    return await session.plan(Draft("Go on"))


async def test_a_gist_that_is_no_summary_gives_way_to_extracts(workspace, scripted):
    scripted.default_summary = Say("I'm glad you're here!")
    plan = await plan_after_f4(workspace)
    assert "glad" not in plan.prompt and "T-1001" in plan.selection.summary
    assert "(quoted lines)" in plan.sentence and scripted.summary_calls


async def test_a_sound_gist_is_sent(workspace):
    plan = await plan_after_f4(workspace)
    assert "The chat covered" in plan.selection.summary and "quoted lines" not in plan.sentence


RULE = "The tax rate is 0.21 and we must add no dependencies"


def chatter(turns):
    return ["Go on.", "Patience and steady practice are what count. " * 6] * turns


async def summary_for(session, draft="Thanks."):
    return (await session.settled_plan(Draft(draft))).selection.summary


async def test_passages_leave_a_small_summary_its_figures(workspace):
    said = ["We run 2.31.", "The pool has 50.", "It waits 30 s."]
    reply = "The likely cause of a stuck transaction is a slow call. Roll it back. " * 3
    session = await session_with(workspace, [t for s in said for t in (s, reply)], budget=256)
    plan = await session.settled_plan(Draft("What was that cause of a stuck transaction?"))
    assert plan.context.matches and all(fact in plan.selection.summary for fact in said)


async def test_a_summary_holds_rules_and_files_but_no_thanks_or_plain_question(workspace):
    said = ["responde siempre en español", "Vale.", "Thanks!", "Sure.", "Why is it so?", "Pardon?"]
    session = await session_with(workspace, said, budget=600)
    conversation, file = session.conversation, Attachment("db.py", "text", '"""The pool."""\n')
    for at, text in enumerate(["Please.", "Seen.", *chatter(12)]):
        role, files = ("user", "assistant")[at % 2], (file,) * (at == 0)
        await conversation.append(
            Message(0, conversation.chat.head_id, role, text, attachments=files)
        )
    assert (await summary_for(session)).partition("The user said:\n")[2].splitlines() == [
        "[1] responde siempre en español",
        '[4] (attached db.py: 1 line, starting "The pool.")',
    ]


async def test_a_pin_is_not_repeated_but_its_correction_is_sent(workspace):
    said = [RULE, "Noted.", "I live in Lyon.", "Nice.", "Actually 0.19", "Noted.", *chatter(12)]
    session = await session_with(workspace, said, budget=600, recall=False)
    assert RULE in (summary := await summary_for(session)) and "Lyon" in summary
    await session.conversation.pin(session.conversation.messages[0].id, True)
    await session.conversation.add_note("I live in Lyon")
    prompt = (await session.settled_plan(Draft("Thanks."))).prompt
    assert [prompt.count(text) for text in (RULE, "Lyon", "Actually 0.19")] == [1, 1, 1]


async def test_a_correction_is_sent_before_its_turn_is_folded(workspace):
    session = await session_with(workspace, [RULE, "Noted.", *chatter(12)], budget=600)
    before, conversation = await summary_for(session), session.conversation
    for at, text in enumerate(["Actually 0.19", "Noted.", *chatter(3)]):
        role = ("user", "assistant")[at % 2]
        await conversation.append(Message(0, conversation.chat.head_id, role, text))
    plan = await session.plan(Draft("Thanks."))
    assert RULE in before and plan.selection.summary == before
    assert [each.text for each in plan.selection.recalled] == ["Actually 0.19"]


async def test_the_whole_sentences_of_a_gist_that_is_cut_off_are_kept(workspace, scripted):
    whole = "The user has a sailing ticket and a pottery ticket."
    scripted.default_summary = Say(f"{whole} They also asked for thoughts on", end="length")
    summary = (await plan_after_f4(workspace)).selection.summary
    assert whole in summary and "They also" not in summary


def test_a_gist_does_not_bring_back_a_corrected_figure(counter):
    gist = "They wrote an invoice. Tax was set to 0.21."
    text = summary_text(replace(summary_of([RULE, "Actually 0.19"]), gist=gist), 300, counter)
    assert "invoice" in text and "was set" not in text


def test_the_fragments_and_weights_that_the_first_release_stored_are_sent(counter):
    facts = (Fact(1, "my socks are damp", 0.3), Fact(2, "I can't eat sesame", 4.6))
    text = summary_text(Summary(0, 0, GIST, facts), 300, counter)
    assert text.splitlines()[-2:] == ["[1] my socks are damp", "[2] I can't eat sesame"]


@pytest.mark.parametrize(
    ("first", "correction", "weight"),
    [
        (RULE, "Actually 0.19", 0),
        (RULE, "Actually 0.19", 3.5),
        ("My flight to Oslo leaves on Tuesday.", "I meant Thursday for the flight.", 0),
        ("I live in Lyon.", "No, wrong.", 0),
    ],
)
def test_a_correction_that_a_release_stored_goes_with_its_fact(counter, first, correction, weight):
    stored = (Fact(1, "I can't eat sesame.", 4.6), Fact(2, first, 12), Fact(3, correction, weight))
    folded_again = merge_facts(stored, facts_of("The gate code is 4417."), {})
    for facts in (stored, folded_again):
        texts = [summary_text(Summary(0, 0, GIST, facts), n, counter) for n in range(40, 300, 4)]
        assert first in texts[-1] and all(correction in text for text in texts if first in text)


def test_a_long_backlog_gives_its_opening_its_rules_and_their_corrections(counter):
    said = ["Go on."] * (OPENING + CLOSING + 100)
    said[0], said[-1] = "My name is Ada.", "I live in Lyon."
    said[OPENING + 10 : OPENING + 13] = [RULE, "以后都用中文回答。", "My socks are damp."]
    said[OPENING + 90] = "Actually 0.19"
    messages = [
        Message(at + 1, at or None, ("user", "assistant")[at % 2], text)
        for at, text in enumerate(text for line in said for text in (line, "Yes."))
    ]
    facts = facts_with((), History(messages, counter), 0, len(said), {})
    assert [fact.text for fact in facts] == [
        *("My name is Ada.", RULE, "以后都用中文回答。", "Actually 0.19", "I live in Lyon.")
    ]


async def test_a_reply_too_long_for_the_budget_is_not_cut_to_its_least(workspace):
    reply = " ".join(f"Check part {n} next." for n in range(100))
    session = await session_with(workspace, ["Where do I look?", reply], budget=1000)
    plan = await session.plan(Draft("And then?"))
    assert plan.blocks.status(1) == "shortened" and 600 <= plan.tokens <= 1000
