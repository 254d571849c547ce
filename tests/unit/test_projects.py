"""Chats of one project recall from each other, and from no other."""

import io
import json
import sys
from dataclasses import replace

import pytest

from ctxchat.backends.host import Host
from ctxchat.chat.remedies import apply, remedies
from ctxchat.chat.why import ask_why
from ctxchat.cli.common.projects import confirm_sharing
from ctxchat.cli.common.store import with_store
from ctxchat.context.recall.quoting import tokens_of
from ctxchat.context.summary.passages import MAX_PASSAGE_TOKENS
from ctxchat.core.records import Attachment, Draft
from ctxchat.store.archive import fork_chat
from harness.chats import opened
from tests.scripted import MODEL, Model

FACT = "The hull is larch on oak frames."
QUESTION = Draft("What is the hull made of?")


async def chat_in(workspace, project, name, *drafts):
    session = workspace.create(name, None, project)
    await session.prepare()
    for draft in drafts:
        await session.send(Draft(draft) if isinstance(draft, str) else draft)
    return session


async def request(session, draft=QUESTION):
    return (await session.plan(draft)).request.body.decode()


@pytest.mark.parametrize(
    ("strategy", "recalls", "notes"),
    [("compact", 1, 1), ("recall", 1, 1), ("window", 0, 1), ("full", 0, 1), ("stateless", 0, 0)],
)
async def test_what_each_strategy_sends(workspace, strategy, recalls, notes):
    await (await chat_in(workspace, "boat", "hull", FACT)).sharing.remember("Use metric.")
    session = await chat_in(workspace, "Boat", "paint")
    await session.change(strategy=strategy)
    sent = await request(session)
    assert ("larch" in sent, "metric" in sent) == (recalls, notes)


@pytest.mark.parametrize("project", ["", "garden"])
async def test_nothing_crosses_a_projects_boundary(workspace, project):
    await (await chat_in(workspace, "boat", "hull", FACT)).sharing.remember("Use metric.")
    await (await chat_in(workspace, "", "loose", FACT)).sharing.remember("Call me Ada.")
    sent = await request(await chat_in(workspace, project, "other"))
    assert "larch" not in sent and "metric" not in sent and "Call me Ada." in sent


async def test_another_chats_attachment_is_recalled(workspace):
    file = Attachment("survey.txt", "text", f"Survey of 2020.\n\n{FACT}")
    await chat_in(workspace, "boat", "hull", Draft("Keep this.", (file,)))
    plan = await (await chat_in(workspace, "boat", "paint")).plan(QUESTION)
    (block,) = [block for block in plan.blocks if "larch" in block.sent]
    assert block.label.startswith("hull · survey.txt")


@pytest.mark.parametrize("change", ["exclude", "delete", "leave"])
async def test_a_change_in_another_process_holds_at_once(workspace, config, scripted, change):
    hull = await chat_in(workspace, "boat", "hull", FACT)
    session = await chat_in(workspace, "boat", "paint")
    shown = await session.plan(QUESTION)
    assert b"larch" in shown.request.body
    async with opened(config) as other:
        there = (await other.session(hull.chat)).conversation
        if change == "exclude":
            await there.exclude(there.messages[0].id, True)
        else:
            await (other.delete(hull.chat.id) if change == "delete" else there.set_project(""))
    await session.send(QUESTION, shown=shown)
    assert b"larch" not in scripted.replies[-1]


async def test_only_a_chat_that_changed_is_read_again(workspace):
    await chat_in(workspace, "boat", "hull", FACT)
    mast = await chat_in(workspace, "boat", "mast", "The mast is spruce.")
    session = await chat_in(workspace, "boat", "paint")
    before = (await session.plan(QUESTION)).history
    assert (await session.plan(Draft("hull"))).history is before
    await mast.send(Draft("It is nine metres."))
    after = (await session.plan(QUESTION)).history.project
    assert after[0] is before.project[0] and len(after[1].messages) == 4


async def test_a_keystroke_outside_a_project_runs_no_query(workspace, monkeypatch):
    session = await chat_in(workspace, "", "loose", FACT)
    await session.plan(Draft("W"))
    monkeypatch.setattr(workspace.store.db, "rows", None)
    await session.plan(Draft("Wh"))


async def test_a_fork_does_not_recall_what_it_has_or_excluded(workspace):
    hull = await chat_in(workspace, "boat", "hull", FACT)
    fork = await workspace.session(
        await fork_chat(workspace.store, hull.chat.id, hull.chat.head_id)
    )
    assert fork.chat.project == "boat" and (await request(fork)).count("larch") == 1
    await fork.conversation.exclude(fork.chat.head_id, True)
    assert "larch" not in await request(fork)


async def test_recorded_requests_that_hold_the_text_are_named(workspace):
    hull = await chat_in(workspace, "boat", "hull", FACT)
    await chat_in(workspace, "boat", "paint", QUESTION)
    await hull.send(Draft("Lunch is at noon."))
    first, *_, last = hull.conversation.messages
    assert "“paint”" in await hull.conversation.quoted_warning(first.id)
    assert await hull.conversation.quoted_warning(last.id) == ""
    (warning,) = await workspace.delete(hull.chat.id)
    assert "“paint”" in warning


async def test_why_finds_a_phrase_in_another_chat_and_brings_it_in(workspace):
    hull = await chat_in(workspace, "boat", "hull", FACT)
    inside, outside = await chat_in(workspace, "boat", "a"), await chat_in(workspace, "", "b")
    answer = await ask_why(inside, "larch", QUESTION)
    assert answer.present and answer.remedy is None and "another chat: “hull”" in answer.text
    answer = await ask_why(outside, "larch", QUESTION)
    assert not answer.present and answer.remedy == "pin"
    (remedy,) = await remedies(outside, answer.focus, await outside.plan(QUESTION))
    await apply(outside, remedy)
    assert FACT in await request(outside)
    await hull.conversation.exclude(hull.chat.head_id, True)
    assert "hull" not in (await ask_why(inside, "larch", QUESTION)).text


@pytest.mark.parametrize(
    ("later", "is_a_version"),
    [("Aquaco\nWater bill\nDue: 48 euros", False), ("Nordgas\nGas bill\nDue: 48 euros", True)],
)
async def test_a_file_of_the_same_name_hides_only_its_own_version(workspace, later, is_a_version):
    terms = "".join(f"\nClause {n} applies." for n in range(10))
    for name, text in {"first": "Nordgas\nGas bill\nDue: 212 euros", "second": later}.items():
        file = Attachment("bill.txt", "text", text + terms)
        await chat_in(workspace, "bills", name, Draft("", (file,)))
    sent = await request(await chat_in(workspace, "bills", "new"), Draft("What is the gas bill?"))
    assert ("212" not in sent, "current version" in sent) == (is_a_version, is_a_version)


async def test_a_file_of_another_chat_is_read_by_line_or_whole(workspace, scripted):
    lines = [f"Crate {n} holds spare valves of size {n * 7}." for n in range(1, 201)]
    file = Attachment("stock.txt", "text", "\n".join(lines))
    owner = await chat_in(workspace, "depot", "owner", Draft("", (file,)).as_passages(True))
    session = await chat_in(workspace, "depot", "reader")
    await session.change(budget=1500)
    plan = await session.plan(Draft("What is on line 150 of stock.txt?"))
    assert lines[149] in plan.prompt and "of stock.txt is sent" in plan.sentence
    scripted.replies.clear()
    await session.send(Draft("Summarize stock.txt"))
    assert all(line.encode() in b"".join(scripted.replies) for line in lines)
    assert "“reader”" in await workspace.store.projects.quoted_warning(owner.chat.id)
    await session.change(strategy="stateless")
    assert "Crate" not in await request(session, Draft("Summarize stock.txt"))


async def test_why_seeks_no_single_words_of_a_phrase_that_is_recalled(workspace):
    await chat_in(workspace, "boat", "hull", FACT)
    session = await chat_in(workspace, "boat", "garden", "Plant an oak.", "Water it.")
    answer = await ask_why(session, "oak frames", QUESTION)
    assert answer.present and "Word by word" not in answer.text


@pytest.mark.parametrize("remote", ["host", "model", "embedder"])
async def test_nothing_shared_leaves_before_a_yes(workspace, config, scripted, monkeypatch, remote):
    await (await chat_in(workspace, "boat", "hull", FACT)).sharing.remember("Use metric.")
    scripted.models = {
        MODEL: Model(cloud=remote == "model"),
        "embedder": Model(capabilities=("embedding",), cloud=remote == "embedder"),
    }
    parse = Host.parse
    monkeypatch.setattr(Host, "parse", lambda *how: replace(parse(*how), local=remote != "host"))
    received = scripted.replies, scripted.warm_ups, scripted.embeddings, scripted.renderings
    for bodies in received:
        bodies.clear()
    asked = []

    async def talk(name, answer):
        async def confirm(question):
            asked.append(question)
            return answer

        async with opened(config) as other:
            other.shared.confirm = confirm
            session = other.create(name, {"embed_model": "embedder"}, "boat")
            await other.focus(session)
            for _ in range(2):
                await session.send(QUESTION)
                await other.wait_until_idle()
            await other.delete(session.chat.id)

    await talk("declined", False)
    assert len(asked) == 1 and "larch" not in str(received) and "metric" not in str(received)
    scripted.replies.clear()
    await talk("allowed", True)
    await talk("later", False)
    assert len(asked) == 2 and b"larch" in scripted.replies[0] and b"metric" in scripted.replies[-1]


def test_the_shell_asks_from_a_project(cli):
    cli("ask", "--chat", "hull", "--project", "boat", FACT)
    cli("ask", "--chat", "loose", "The larch in the garden is tall.")
    for command in (["ask"], ["preview"], ["preview", "--chat", "loose"]):
        passages = cli(*command, "--project", "boat", "--json", QUESTION.text).json["passages"]
        assert passages[0]["chat"]["name"] == "hull" and passages[0]["message"] is None
    listed = {chat["name"]: chat["project"] for chat in cli("list", "--json").json}
    assert listed == {"hull": "boat", "loose": None} and "boat  hull" in cli("list").out
    assert len(cli("list", "--project", "boat", "--json").json) == 1
    hits = cli("search", "larch", "--project", "boat", "--limit", 1, "--json").json
    assert [hit["chat_name"] for hit in hits] == ["hull"]
    (place,) = cli("why", "oak frames", "--chat", "loose", "--json").json["places"]
    assert place["chat"]["name"] == "hull" and not place["sent"]
    assert "as a note" in cli("why", "oak frames", "--project", "boat").out
    assert "now in the project" in cli("ask", "--chat", "loose", "--project", "boat", "hull?").err
    assert "requests of “loose”" in cli("delete", "hull", "--yes").err
    assert cli("list", "--project", " ").status == cli("--incognito", "--project", "a").status == 2


def test_the_shell_refuses_a_cloud_model_until_allowed(cli, scripted):
    cli("ask", "--chat", "hull", "--project", "boat", FACT)
    scripted.models = {MODEL: Model(cloud=True)}
    ask = "ask", "--project", "boat", QUESTION.text
    refused = cli(*ask)
    assert refused.status == 2 and "--allow-remote" in refused.err and len(scripted.replies) == 1
    assert cli(*ask, "--strategy", "stateless").status == 0
    assert cli(*ask, "--allow-remote").status == cli(*ask).status == 0
    assert b"larch" in scripted.replies[-1]


@pytest.mark.parametrize(("typed", "allowed"), [("y\n", True), ("\n", False)])
def test_a_terminal_is_asked(monkeypatch, typed, allowed):
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    assert confirm_sharing("This would send a note.") is allowed


async def test_an_unsaved_chat_gets_notes_and_an_incognito_one_does_not(workspace, config):
    await (await chat_in(workspace, "", "loose")).sharing.remember("Call me Ada.")
    async with opened(config, keep_chats=False, reads_shared=True) as unsaved:
        assert "Ada" in await request(await chat_in(unsaved, "", None))
    async with opened(config, incognito=True) as incognito:
        assert "Ada" not in await request(await chat_in(incognito, "", None))


def test_export_and_import_keep_or_set_the_project(cli):
    cli("ask", "--chat", "hull", "--project", "boat", FACT)
    export = cli("export", "hull").out
    assert json.loads(export)["project"] == "boat"
    assert "Already here" in cli("import", "-", "--project", "other", stdin=export).err
    assert "Project: “boat”" in cli("import", "-", "--chat", "a", stdin=export).err
    cli("import", "-", "--chat", "b", "--project", "none", stdin=export)
    cli("import", "-", "--project", "shed", stdin='[{"role": "user", "content": "c"}]')
    listed = {chat["name"]: chat["project"] for chat in cli("list", "--json").json}
    assert listed == {"hull": "boat", "a": "boat", "b": None, "c": "shed"}


def test_an_ask_without_a_chat_sends_the_notes_for_every_chat(cli, scripted):
    with_store(lambda store: store.projects.add_note("", "Call me Ada."))
    assert cli("ask", "Hello").status == 0 and b"Ada" in scripted.replies[-1]
    assert cli("list", "--json").json == []


async def test_one_shared_word_is_enough_in_a_project_that_has_just_begun(workspace):
    await chat_in(workspace, "boat", "hull", FACT)
    session = await chat_in(workspace, "boat", "paint")
    assert "larch" in await request(session, Draft("Which primer suits the hull?"))


async def test_a_project_that_has_just_begun_is_matched_by_meaning(workspace, embedder):
    await chat_in(workspace, "boat", "hull", FACT)
    session = await chat_in(workspace, "boat", "paint")
    assert (
        "larch"
        in (await session.settled_plan(Draft("¿De qué madera es el casco del barco?"))).prompt
    )
    assert "larch" not in (await session.settled_plan(Draft("Who won the World Cup?"))).prompt


async def test_a_small_project_gives_as_few_passages_as_a_chat_of_its_size(workspace):
    survey = f"What the hull is made of: {FACT} " + "Its planks were sawn at Leith. " * 4
    file = Attachment("survey.txt", "text", "\n\n".join([survey] * 6))
    await chat_in(workspace, "boat", "hull", Draft("Thanks.", (file,)))
    plan = await (await chat_in(workspace, "boat", "paint")).plan(QUESTION)
    assert 0 < tokens_of(plan.context, plan.selection.recalled) < MAX_PASSAGE_TOKENS / 2
