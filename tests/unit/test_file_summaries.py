"""Summarizing a file that does not fit, by having the model read it in parts."""

import asyncio
import json
import threading

import pytest

from ctxchat.context.documents.intent import asks_for_summary
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Attachment, Draft
from ctxchat.models.events import Busy, Notice
from ctxchat.models.speeds import Speeds
from harness.chats import session_with
from tests.scripted import MODEL, Say

LINES = [f"Crate {n} holds spare valves of size {n * 7}." for n in range(400)]
FILE = Attachment("manual.md", "text", "\n\n".join(LINES))
DRAFT = Draft("Summarize this", (FILE,))


def asked(scripted):
    return [json.loads(body)["messages"][-1]["content"] for body in scripted.replies]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        *((text, True) for text in ("tl;dr", "总结一下", "¿De qué trata?", "Summarize summary.md")),
        ("Summarize this for my manager", True),
        ("What is this paper about?", True),
        *((text, False) for text in ("What is in it?", "Read summary.md", "Summarize page 3")),
        *(
            (f"Summarize {it}", True)
            for it in ("this lease", "these slides", "the attached, please")
        ),
        *(
            (text, True)
            for text in ("Resume este contrato", "总结一下这本书", "An overview of this deck")
        ),
        *((f"Summarize {it}", False) for it in ("our conversation", "this chat", "this: a b c")),
        ("Don't summarize this, just give me the score", False),
        ("Summarize this paper's section on latency", False),
        ("Can you summarize it? I have a meeting", True),
        ("What does the summary table show for March?", False),
        ("Summarize this in about three sentences", True),
        ("Summarize this article about bees", True),
        ("Summarize what it says about bees", False),
        *((text, False) for text in ("Resume esta conversación", "总结一下这个对话")),
    ],
)
def test_which_drafts_ask_for_a_summary(text, wanted):
    for attached in (False, True):
        assert asks_for_summary(text, ["summary.md"], attached=attached) == wanted


@pytest.mark.parametrize(
    "text",
    [
        *("Summarize in French", "Give me an executive summary", "Summarize this week's news"),
        *("Hazme un resumen para mi jefe", "用三句话总结", "Summarize these two options: A or B"),
    ],
)
def test_a_summary_that_names_no_file_is_of_one_that_comes_with_it(text):
    assert asks_for_summary(text, ["a.md"], attached=True)
    assert not asks_for_summary(text, ["a.md"], attached=False)


@pytest.mark.parametrize("stored", [False, True])
async def test_every_line_is_read_and_the_last_request_has_the_notes(workspace, scripted, stored):
    session, events = await session_with(workspace, [], budget=1500), []
    if stored:
        await session.send(Draft("Have a look.", (FILE,)).as_passages(True))
        scripted.replies.clear()
    draft = Draft(DRAFT.text) if stored else DRAFT
    session.model.speeds = Speeds(read=100, write=10)
    shown = await session.settled_plan(draft)
    count, forecast = len(shown.unread.parts), await session.forecast(shown)
    assert f"will first read all of manual.md in {count} parts" in shown.sentence
    assert forecast.parts == count > 2 and forecast.seconds > 60 and not scripted.replies
    for number in range(count):
        scripted.say(f"Note {number}.")
    workspace.listen(events.append)
    turn = await session.send(draft, shown=shown)
    *parts, last = asked(scripted)
    assert all(sum(line in part for part in parts) == 1 for line in LINES)
    assert all(f"Note {n}." in last for n in range(count)) and last.endswith(DRAFT.text)
    assert scripted.replies[-1] == turn.plan.request.body and "its notes are" in turn.plan.sentence
    calls = await workspace.store.calls.of_chat(session.chat.id)
    steps = [call.usage for call in calls if call.kind == "summary"]
    assert len(steps) == count and all(u.predicted == u.prompt_tokens <= 1500 for u in steps)
    told = [
        event.text if isinstance(event, Notice) else event.activity.label
        for event in events
        if isinstance(event, Notice) or (isinstance(event, Busy) and event.activity)
    ]
    told = [text for text in told if "part" in text]
    assert "That takes about" in told[0] and told[-1] == f"reading part {count} of {count}"


async def test_long_notes_are_condensed_until_they_fit(workspace, scripted):
    session = await session_with(workspace, [], budget=800)
    scripted.default = Say("Many crates hold valves. " * 10, chunk=500)
    turn = await session.send(DRAFT)
    assert len(scripted.replies) > len(turn.plan.selection.reading.parts) + 1
    assert turn.plan.tokens <= 800 and not turn.plan.unread
    places = [each.source for each in turn.plan.selection.excerpts]
    assert places[0].startswith("notes on manual.md:1-") and places[-1].endswith("-799")


async def test_a_stop_keeps_the_message_and_the_notes(workspace, scripted):
    session, hold = await session_with(workspace, [], budget=1500), threading.Event()
    scripted.say("First note.")
    scripted.say("This one is stopped.", hold=hold)
    sending = asyncio.create_task(session.send(DRAFT))
    while len(scripted.replies) < 2 and not sending.done():
        await asyncio.sleep(0.01)
    session.stop()
    await sending
    hold.set()
    (question,) = session.conversation.messages
    assert question.attachments[0].content == FILE.content
    await session.send(DRAFT)
    assert sum(LINES[0] in text for text in asked(scripted)) == 1
    assert "First note." in asked(scripted)[-1] and "stopped" not in asked(scripted)[-1]
    assert len(session.conversation.messages) == 2


@pytest.mark.parametrize(
    ("note", "problem"), [("", "wrote no notes"), ("Valves. " * 300, "not fit")]
)
async def test_useless_notes_end_the_turn(workspace, scripted, note, problem):
    session = await session_with(workspace, [], budget=1500)
    scripted.default = Say(note, chunk=5000)
    with pytest.raises(CtxchatError, match=problem):
        await session.send(DRAFT)


async def test_a_file_that_fits_takes_one_call(workspace, scripted):
    session = await session_with(workspace, [], budget=1500)
    await session.send(Draft(DRAFT.text, (Attachment("a.md", "text", LINES[0]),)))
    assert len(scripted.replies) == 1


def test_preview_tells_and_ask_reads(cli, scripted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "manual.md").write_text(FILE.content)
    flags = (DRAFT.text, "--model", MODEL, "--attach", "manual.md", "--json")
    preview = cli("preview", *flags)
    reading = preview.json["reading"]
    assert "first reads manual.md in" in preview.err and not (reading["done"] or scripted.replies)
    answered = cli("ask", *flags)
    assert "first reads manual.md in" in answered.err and answered.json["reading"]["done"]
    assert len(scripted.replies) == reading["parts"] + 1
    assert answered.json["request"] == scripted.last
