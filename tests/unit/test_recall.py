import asyncio
import json
import math
import time
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from ctxchat.core.records import Draft, Message
from ctxchat.store.archive import load_chat
from ctxchat.store.chats import new_chat
from ctxchat.store.whole_chat import Archive
from harness.chats import opened, run, session_with, small_talk
from tests.scripted import MODEL

BUDGET = 600


async def chat_with(workspace, said, reply="Noted.", **settings):
    texts = [*small_talk(3), said, reply, *small_talk(12)]
    return await session_with(workspace, texts, strategy="recall", budget=BUDGET, **settings)


@pytest.mark.parametrize(
    ("said", "draft", "word"),
    [
        ("She was running marathons.", "Who runs?", "runs"),
        ("We met at the Café Zürich.", "Where was that cafe?", "cafe"),
        ("Compré dos canciones ayer.", "¿Cuál es la canción?", "canción"),
        ("我下个月要去北京出差。", "北京怎么样", "北京"),
        ("来週、東京でラーメンを食べます。", "東京はどう", "東京"),
    ],
)
async def test_a_message_is_recalled_by_any_form_of_a_word(workspace, said, draft, word):
    session = await chat_with(workspace, said)
    plan = await session.plan(Draft(draft))
    assert plan.blocks.status(6) == "recalled" and plan.tokens <= BUDGET
    assert plan.recalled[plan.history.ids[6]] == (word,)
    last = plan.request.messages[-1].content
    assert f"\nuser: {said}" in last and last.endswith(draft)


async def test_the_answer_comes_with_the_question_that_matched(workspace):
    session = await chat_with(workspace, "Which glue holds porcelain?", "Two-part epoxy.")
    sent = (await session.plan(Draft("porcelain again"))).request.messages[-1].content
    assert sent.index("Which glue") < sent.index("Two-part epoxy.")


@pytest.mark.parametrize("draft", ["", "zebra", "porcelain"])
async def test_room_that_matches_leave_goes_to_recent_turns(workspace, draft):
    session = await chat_with(workspace, "Which glue holds porcelain?")
    plan = await session.plan(Draft(draft))
    one_more = plan.history.turn_tokens(plan.selection.start - 1, plan.selection.start)
    assert plan.tokens <= BUDGET < plan.tokens + one_more + 10


async def test_no_message_is_sent_twice(workspace):
    session = await session_with(workspace, small_talk(15), strategy="recall", budget=1000)
    plan = await session.plan(Draft("1012"))
    assert plan.prompt.count("T-1012") == 1


async def test_an_excluded_turn_is_never_recalled(workspace):
    session = await chat_with(workspace, "The safe opens with marmalade.")
    await session.conversation.exclude(session.conversation.messages[6].id, True)
    assert "marmalade" not in (await session.plan(Draft("How does the safe open?"))).prompt


async def test_another_branch_is_never_recalled(workspace):
    session = await chat_with(workspace, "Hello.")
    await session.send(Draft("The safe opens with marmalade."))
    await session.send(Draft("Never mind."), instead_of=session.conversation.messages[-2].id)
    assert "marmalade" not in (await session.plan(Draft("How does the safe open?"))).prompt


@pytest.mark.parametrize(
    ("said", "draft"),
    [
        ("Ella is the one who waters the plants.", "Who is Ella?"),
        ("The sauce has soy in it.", "What about soy?"),
        ("The backend is written in Go.", "What did I say about Go?"),
    ],
)
async def test_a_word_counts_though_it_means_little_in_another_language(workspace, said, draft):
    plan = await (await chat_with(workspace, said)).plan(Draft(draft))
    assert plan.context.matches[0].passage.message_id == plan.history.ids[6]
    assert plan.blocks.status(6) == "recalled"


async def test_a_word_does_not_match_another_that_starts_like_it(workspace):
    session = await chat_with(workspace, "A moth flew in.")
    assert (await session.plan(Draft("Where does mother live?"))).blocks.status(6) == "dropped"
    assert (await session.plan(Draft("Any moths?"))).blocks.status(6) == "recalled"


async def imported(workspace, created):
    """A chat whose first turn, about marmalade, is from the time `created`."""
    texts = ["The safe opens with marmalade.", "Noted.", *small_talk(14)]
    times = created, time.time()
    messages = tuple(
        Message(n + 1, n or None, ("user", "assistant")[n % 2], text, created=times[n >= 2])
        for n, text in enumerate(texts)
    )
    chat = replace(new_chat("old", {"strategy": "recall", "budget": BUDGET}), head_id=len(texts))
    session = await workspace.session(await load_chat(workspace.store, Archive(chat, messages)))
    await session.prepare()
    return session


@pytest.fixture
def time_zone(monkeypatch):
    def move_to(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    yield move_to
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(("zone", "day"), [("UTC+12", "2024-03-04"), ("UTC-14", "2024-03-05")])
async def test_a_passage_from_another_day_carries_its_local_date(workspace, time_zone, zone, day):
    time_zone(zone)
    session = await imported(workspace, datetime(2024, 3, 5, 6, tzinfo=UTC).timestamp())
    plan = await session.plan(Draft("marmalade"))
    sent = plan.request.messages[-1].content
    assert f"(on {day})\nuser: The safe" in sent and plan.tokens <= BUDGET
    assert sent.index("marmalade") < sent.index("(in this chat, today)") < sent.index("T-1001")


@pytest.mark.parametrize("zone", ["UTC+12", "UTC-14"])
async def test_a_passage_of_today_carries_no_date_in_any_time_zone(workspace, time_zone, zone):
    time_zone(zone)
    session = await chat_with(workspace, "The safe opens with marmalade.")
    plan = await session.plan(Draft("marmalade"))
    labels = "… user: ", "… assistant: ", "user: ", "assistant: "
    recalled = plan.selection.recalled
    assert recalled and all(quotation.sent.startswith(labels) for quotation in recalled)


@pytest.mark.parametrize("created", [-1e18, 1.7e12, 1e18, 1e300, math.inf])
async def test_a_time_that_is_no_date_is_left_out(workspace, created):
    plan = await (await imported(workspace, created)).plan(Draft("marmalade"))
    assert plan.selection.recalled[0].sent == "… user: The safe opens with marmalade."


def test_preview_recalls_for_each_line_of_an_imported_chat(scripted, tmp_path):
    roles = ["user", "assistant"] * 30
    said = [{"role": r, "content": text} for r, text in zip(roles, small_talk(30), strict=True)]
    (file := tmp_path / "chat.json").write_text(json.dumps(said))
    assert run("import", file, "--chat", "old").returncode == 0
    flags = ["--strategy", "recall", "--budget", BUDGET, "--model", MODEL, "--host", scripted.url]
    done = run("preview", "--chat", "old", "--each-line", *flags, stdin="1004?\n1017?\n")
    sent = [json.dumps(json.loads(line)["request"]) for line in done.stdout.splitlines()]
    assert [("T-1004" in text, "T-1017" in text) for text in sent] == [(True, False), (False, True)]


async def test_any_character_can_be_looked_up(workspace):
    session = await chat_with(workspace, 'Step ⑴⑵ of "coŀlegi" NEAR(a b) ﷺ')
    assert (await session.plan(Draft('⑴⑵ "coŀlegi" NEAR( ﷺ *'))).blocks.status(6) == "recalled"


async def test_deleting_a_chat_leaves_none_of_its_terms(workspace, home):
    session = await chat_with(workspace, "The safe opens with Zq7xylophone9.")
    assert (await session.plan(Draft("zq7xylophone9"))).blocks.status(6) == "recalled"
    await workspace.delete(session.chat.id)
    files = list(home.rglob("ctxchat.db*"))
    assert files and not any(b"xylophone" in file.read_bytes() for file in files)


async def test_two_processes_share_the_index(workspace, config):
    session = await chat_with(workspace, "The safe opens with marmalade.")
    async with opened(config) as other:
        twin = await other.session(session.chat)
        await twin.prepare()
        plans = await asyncio.gather(*(each.plan(Draft("marmalade")) for each in (session, twin)))
    assert [plan.prompt.count("opens with marmalade") for plan in plans] == [1, 1]
    saved = await workspace.store.terms.of_messages(plans[0].history.ids)
    assert "".join(saved.values()).count("marmal") == 1 and await workspace.store.check() == []


async def test_saved_terms_are_not_worked_out_again(workspace, config, monkeypatch):
    session = await chat_with(workspace, "The safe opens with marmalade.")
    first = await session.plan(Draft("marmalade"))
    monkeypatch.delattr("ctxchat.planning.indexer.indexed_passages")
    async with opened(config) as other:
        twin = await other.session(session.chat)
        await twin.prepare()
        assert (await twin.plan(Draft("marmalade"))).request == first.request


async def test_a_database_that_cannot_be_written_is_searched_all_the_same(workspace):
    session = await chat_with(workspace, "The safe opens with marmalade.")
    await session.plan(Draft("safe"))
    await session.send(Draft("Hello."))
    await workspace.store.db.rows("PRAGMA query_only = ON")
    plan = await session.plan(Draft("marmalade"))
    assert plan.blocks.status(6) == "recalled" and "not searched yet" not in plan.sentence


async def test_a_preview_may_go_on_without_the_index(workspace):
    texts = ["The safe opens with marmalade.", "Noted.", *small_talk(600)]
    session = await session_with(workspace, texts, budget=BUDGET)
    early = await session.plan(Draft("marmalade"), wait=False)
    assert not early.selection.recalled and "1,202 messages not searched yet" in early.sentence
    assert (await session.plan(Draft("marmalade"))).blocks.status(0) == "recalled"


def test_preview_lists_passages_unless_recall_is_off(cli, tmp_path, home):
    texts = ["Hello.", "The safe opens with marmalade.", *small_talk(30)]
    said = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]
    (file := tmp_path / "chat.json").write_text(json.dumps(said))
    assert cli("import", file, "--chat", "old").status == 0
    preview = ["preview", "marmalade", "--chat", "old", "--budget", 900, "--model", MODEL]
    passage = next(p for p in cli(*preview, "--json").json["passages"] if p["message"] == 1)
    assert passage.pop("tokens") > 0
    source, why = "[1] assistant", "matches marmalade"
    assert passage == {"message": 1, "chat": None, "source": source, "text": texts[1], "why": why}
    assert f"{source}: {texts[1]} ({why})" in cli(*preview).out
    assert cli(*preview, "--json", "--no-recall").json["passages"] == []
    (home / "config.toml").write_text("recall = false")
    assert cli(*preview, "--json").json["passages"] == []
    assert cli(*preview, "--json", "--recall").json["passages"]
