"""Files in requests: whole, as passages, and as an outline."""

import asyncio
import json
import re
from pathlib import Path

import pytest

from ctxchat.chat.why import ask_why
from ctxchat.context.documents.intent import about_whole_file
from ctxchat.context.strategies import strategies
from ctxchat.core.records import Attachment, Draft, Message
from ctxchat.models.events import Busy
from harness.chats import session_with, small_talk
from tests.scripted import MODEL

FACT = "The zeppelin hangar opens at 06:45 on weekdays."
QUESTION = "When does the zeppelin hangar open?"


def manual(sections=200, name="manual.md"):
    parts = [
        f"## Section {n}\n\nCrate {n} holds spare valves of size {n * 7}. Inspect it every month, "
        f"and write the result in ledger {n}. A damaged crate goes back to the supplier."
        for n in range(sections)
    ]
    parts[sections * 2 // 3] += f"\n\n{FACT}"
    return Attachment(name, "text", "\n\n".join(["# Depot manual", "It is for new staff.", *parts]))


def in_passages(text, *files):
    return Draft(text, files or (manual(),)).as_passages(True)


async def go_on(session, turns):
    for number, text in enumerate(small_talk(turns)):
        role = ("user", "assistant")[number % 2]
        await session.conversation.append(Message(0, session.chat.head_id, role, text))


def sent(plan):
    return "\n".join(message.content for message in plan.request.messages)


@pytest.mark.parametrize("strategy", strategies())
async def test_a_file_goes_as_the_passages_that_bear_on_the_draft(workspace, strategy):
    session = await session_with(workspace, small_talk(3), strategy=strategy, budget=900)
    turn = await session.send(in_passages(QUESTION))
    plan, rows = turn.plan, turn.plan.blocks
    assert FACT in sent(plan) and "Crate 3 " not in sent(plan)
    assert plan.exact and plan.tokens == turn.answer.usage.prompt_tokens <= 900
    assert re.match(r"(under )?\d+% of manual.md is sent, in \d+ passage", plan.sentence)
    assert 0 < rows.tail[-1].tokens < 100
    later = await session.plan(Draft("And the zeppelin hangar, on weekdays?"))
    assert (FACT in sent(later)) == (strategy != "stateless")
    assert ("(attached: manual.md)" in sent(later)) == (strategy != "stateless")


async def test_a_new_subject_that_shares_a_word_with_a_stored_file_brings_little(workspace):
    lines = (f"Shelf {n} has {'a green' if n % 20 == 0 else 'no'} label." for n in range(600))
    file = Attachment("shelves.md", "text", "\n\n".join(f"## Aisle\n\n{line}" for line in lines))
    session = await session_with(workspace, [], budget=900)
    await session.send(in_passages("Have a look.", file))

    async def quoted(text):
        return len((await session.plan(Draft(text))).selection.recalled)

    assert 0 < await quoted("Suggest a green smoothie recipe") <= 2
    assert await quoted("Suggest a green smoothie recipe from the file") > 2
    assert await quoted("Which shelves are green?") > 2


async def test_passages_cite_the_real_lines_of_a_range(workspace):
    session = await session_with(workspace, [], budget=900)
    file = manual(name="manual.md:101-999")
    plan = await session.plan(in_passages(QUESTION, file))
    lines = [""] * 101 + file.content.split("\n")
    assert plan.selection.excerpts
    for each in plan.selection.excerpts:
        first, last = map(int, re.fullmatch(r"manual.md:(\d+)-(\d+)", each.source).groups())
        assert "\n".join(lines[first : last + 1]) == each.text


async def test_a_file_within_the_budget_goes_whole_all_the_same(workspace):
    session = await session_with(workspace, [], budget=900)
    turn = await session.send(in_passages(QUESTION, manual(2)))
    assert manual(2).content in sent(turn.plan) and turn.question.attachments == (manual(2),)


async def test_the_request_says_so_when_none_of_a_file_is_in_it(workspace):
    session = await session_with(workspace, [], budget=900)
    await session.send(in_passages(QUESTION))
    plan = await session.plan(Draft("thanks, go on"))
    assert not plan.selection.recalled and "none of manual.md is sent" in plan.sentence
    assert not (await ask_why(session, "06:45", Draft("thanks"))).present
    assert (await ask_why(session, "06:45", Draft(QUESTION))).present


@pytest.mark.parametrize("strategy", ["compact", "recall"])
async def test_a_file_lives_on_once_its_turn_is_trimmed(workspace, strategy):
    session = await session_with(workspace, [], strategy=strategy, budget=1200)
    await session.send(Draft("Keep this in mind.", (manual(3),)))
    await go_on(session, 25)
    plan = await session.settled_plan(Draft(QUESTION))
    assert FACT in sent(plan) and plan.blocks.status(0) == "recalled"
    assert "outline of manual.md" in sent(await session.plan(Draft("Summarize the document")))
    await session.conversation.exclude(session.conversation.messages[0].id, True)
    for text in (QUESTION, "Summarize the document"):
        assert "manual.md" not in sent(await session.settled_plan(Draft(text)))


@pytest.mark.parametrize("strategy", ["compact", "recall"])
async def test_a_file_past_the_budget_leaves_its_question_and_answer(workspace, scripted, strategy):
    session = await session_with(workspace, small_talk(1), strategy=strategy, budget=1200)
    scripted.say("Early, at a quarter to seven.")
    turn = await session.send(Draft(QUESTION, (manual(20),)))
    assert turn.plan.over_budget and manual(20).content in sent(turn.plan)
    plan = await session.settled_plan(Draft("Say that again."))
    assert all(text in sent(plan) for text in (QUESTION, "quarter to seven", "T-1001"))
    assert plan.tokens <= 1200 and "manual.md" in plan.sentence
    assert manual(20).content in sent((await session.alternatives(plan))["full"])


@pytest.mark.parametrize("by", ["redo", "F4"])
async def test_a_fold_does_not_read_a_file_past_the_budget(workspace, by):
    session = await session_with(workspace, [], budget=900)
    await session.send(Draft(QUESTION, (manual(20),)))
    await go_on(session, 20)
    if by == "redo":
        await session.settled_plan(Draft("Hello"))
        await session.summaries.redo()
    else:
        await session.summaries.fold_now()
    plan = await session.plan(Draft("Hello"))
    calls = workspace.store.calls
    read = b"".join(
        [
            await calls.body(call.id)
            for call in await calls.of_chat(session.chat.id)
            if call.kind == "summary"
        ]
    )
    assert plan.selection.covered and QUESTION.encode() in read and b"Crate" not in read


@pytest.mark.parametrize(
    "text",
    [
        *("summarize this", "What is in it?", "resume el documento", "总结一下", "tl;dr"),
        *(
            "What's this file about?",
            "¿De qué trata?",
            "这份文件讲了什么？",
            "Explain docs/manual.md",
        ),
        "Summarise the report for a busy manager",
    ],
)
def test_a_draft_about_the_whole_file(text):
    assert about_whole_file(text, ["docs/manual.md"])


@pytest.mark.parametrize(
    "text",
    [
        *("Summarize what it says about tax", "What is in crate 7?", "thanks", "why?"),
        *("Summarize our conversation", "总结一下税率的规定", "Which file sets the port?"),
    ],
)
def test_a_draft_about_something_else(text):
    assert not about_whole_file(text, ["manual.md"])


@pytest.mark.parametrize("text", ["", "outline this", "大纲"])
async def test_a_whole_file_gets_its_outline_and_opening(workspace, text):
    session = await session_with(workspace, [], budget=1500)
    own = (await session.send(in_passages(text))).plan
    for plan in (own, await session.plan(Draft("what is in it?"))):
        assert "1: # Depot manual\n5: ## Section 0" in sent(plan) and "new staff" in sent(plan)
        assert re.search(r"## Section 1[89]\d", sent(plan)) and "with an outline" in plan.sentence
        assert plan.tokens <= 1500


async def test_a_folder_is_outlined_by_its_files_and_code_brings_its_constants(workspace):
    body = "".join(f"def step_{n}(value):\n    return value + {n}\n\n\n" for n in range(40))
    files = [Attachment(f"src/part{n}.py", "text", body) for n in range(8)]
    files += [
        Attachment("src/limits.py", "text", "MOST_RETRIES = 17\n"),
        Attachment("src/net.py", "text", "def upload():\n    give_up_after(MOST_RETRIES)\n"),
    ]
    session = await session_with(workspace, [], budget=1500)
    outlined = sent(await session.plan(in_passages("what is in this folder?", *files)))
    assert all(f"\n{file.name}, " in outlined for file in files) and "def step_" in outlined
    asked = await session.plan(in_passages("After how many retries does upload give up?", *files))
    assert "MOST_RETRIES = 17" in sent(asked) and "of 10 files is sent" in asked.sentence


async def test_a_file_is_indexed_once_with_progress(workspace):
    session, events = await session_with(workspace, [], budget=900), []
    workspace.listen(lambda event: isinstance(event, Busy) and events.append(event.activity))
    file = manual(1500)
    await asyncio.gather(*(session.plan(in_passages(text, file)) for text in ("zeppelin", "crate")))
    await session.plan(in_passages(QUESTION, file))
    percents = [each.amount for each in events if each and each.phase == "indexing"]
    assert len(percents) > 1 and percents == sorted(set(percents)) and session.activity is None


async def test_regenerating_and_retrying_keep_the_choice(workspace):
    session = await session_with(workspace, [], budget=900)
    first = await session.send(in_passages(QUESTION))
    again = await session.regenerate()
    assert again.question == first.question and again.plan.request.body == first.plan.request.body


CASES = Path(__file__).parent / "attachments"


def case(name, as_name=""):
    return Attachment(as_name or name, "text", (CASES / name).read_text("utf-8"))


async def quoted_for(workspace, text, file, *, stored=False):
    """The passages as they are sent, on the file's own turn or on the next."""
    session = await session_with(workspace, [], f"{file.name} {text}", budget=900)
    if stored:
        await session.send(in_passages("Have a look.", file))
    plan = await session.settled_plan(Draft(text) if stored else in_passages(text, file))
    assert plan.tokens <= 900
    return [each.sent for each in (*plan.selection.recalled, *plan.selection.excerpts)]


def paged(mark):
    pages = (f"{mark.format(n)}\n{f'Topic t{n * 11} is on valves. ' * 25}" for n in range(1, 30))
    return Attachment("report", "text", "\n\n".join(pages))


async def test_a_passage_names_its_heading_class_or_page(workspace):
    long = "Valves are checked daily. " * 300
    prose = Attachment("a.md", "text", f"# Depot\n\n## Hangars\n\n{long}\n\n{FACT}\n\n{long}")
    steps = "".join(f"        total += step({n})\n" for n in range(200))
    source = f"class Timed(Base):\n    def roll(self):\n{steps}        wait_for_midnight()\n"
    for text, file, label in [
        (QUESTION, prose, r"a.md:\d+-\d+, Hangars"),
        ("midnight?", Attachment("a.py", "text", source), r"a.py:\d+-\d+, class Timed"),
        ("t77?", paged("[page {}]"), r"report, pages? [67](-[78])?"),
        ("t77?", paged("## Slide {}: Valves"), r"report, slides? [67](-[78])?(, Valves)?"),
    ]:
        assert re.match(rf"\[{label}\]\n", (await quoted_for(workspace, text, file))[0])


@pytest.mark.parametrize("stored", [False, True])
async def test_a_draft_that_names_a_place_gets_it(workspace, stored):
    log, pdf = case("app.log"), paged("[page {}]")
    lines = log.content.split("\n")
    for text, file, needed in [
        ("What happened at 10:49:02?", log, lines[245]),
        ("What happened at 10:49:03?", log, lines[245]),
        ("line 150", log, lines[149]),
        ("Explain app.log:200-201", log, lines[200]),
        ("第150行是什么", log, lines[149]),
        ("line 150", case("app.log", "app.log:101-400"), lines[49]),
        ("What is on page 3?", pdf, "t33 "),
        ("Summarize page 20", pdf, "t220 "),
        ("¿Y la diapositiva 12?", paged("## Slide {}"), "t132 "),
    ]:
        assert needed in "".join(await quoted_for(workspace, text, file, stored=stored)), text


async def test_a_draft_that_names_two_places_gets_both(workspace):
    session, log = await session_with(workspace, [], budget=1500), case("app.log")
    text = sent(await session.plan(in_passages("Compare lines 3 and 290", log)))
    assert all(log.content.split("\n")[number - 1] in text for number in (3, 290))


async def test_a_row_comes_with_all_its_column_names(workspace):
    wide = case("wide.csv")
    header, *rows = wide.content.splitlines()
    text = "\n".join(await quoted_for(workspace, f"Who owns {rows[-2].split(',')[0]}?", wide))
    assert header in text and rows[-2] in text


@pytest.mark.parametrize("strategy", ["compact", "recall", "window"])
@pytest.mark.parametrize("drafted", [False, True])
async def test_the_current_version_is_quoted_unless_the_old_is_asked_for(
    workspace, strategy, drafted
):
    old, new = (case(f"harbour-{age}.md", "harbour.md") for age in ("old", "new"))
    session = await session_with(workspace, [], strategy=strategy, budget=700)
    await session.send(in_passages("Have a look.", old))
    if not drafted:
        await session.send(in_passages("Here it is again.", new))

    async def asked(text):
        return sent(await session.plan(in_passages(text, new) if drafted else Draft(text)))

    now = await asked("What is the mooring fee?")
    assert "65 euros" in now and "40 euros" not in now
    both = await asked("What was the old mooring fee?")
    assert re.search(r"old version 1[^[]*40 euros", both)
    assert re.search(rf"{'' if drafted else 'current version'}[^[]*65 euros", both)


@pytest.mark.parametrize("stored", [False, True])
async def test_a_question_in_another_language_finds_its_passage(embedder, workspace, stored):
    found = await quoted_for(workspace, "飞艇机库工作日几点开门？", manual(30), stored=stored)
    assert FACT in "".join(found)


async def test_another_subject_brings_nothing_of_an_old_file_by_meaning(embedder, workspace):
    session = await session_with(workspace, [], budget=900)
    await session.send(in_passages("Have a look.", manual(30)))
    await go_on(session, 4)
    plan = await session.settled_plan(Draft("Who painted the Mona Lisa?"))
    assert not any(each.file for each in plan.selection.recalled)


def test_the_shell_refuses_offers_and_reports(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "manual.md").write_text(manual().content)
    ask = ("ask", QUESTION, "--model", MODEL, "--attach", "manual.md", "--chat", "depot")
    refused = cli(*ask)
    assert refused.status and re.search(r"manual.md is [\d,]+ tokens.*--passages", refused.err)
    assert re.search(r"% of manual.md is sent, in \d+ passage", cli(*ask, "--passages").err)
    cli("import", "-", "--chat", "copy", stdin=cli("export", "depot").out)
    report = cli("preview", "--chat", "copy", "--json", "zeppelin hangar").json
    (file,) = report["files"]
    assert (file["name"], file["turn"], file["outline"]) == ("manual.md", 1, False)
    assert len(FACT) <= file["sent_characters"] < file["characters"] == len(manual().content)
    assert "(attached: manual.md)" in json.dumps(report["request"])


async def test_deleting_a_chat_removes_its_passages(workspace, home):
    session = await session_with(workspace, [], budget=900)
    await session.send(in_passages("Read this."))
    assert FACT in sent(await session.plan(Draft(QUESTION)))
    await workspace.delete(session.chat.id)
    assert not any(b"hangar" in file.read_bytes() for file in home.glob("ctxchat.db*"))
