"""The database file: upgrades, faults, privacy and sharing."""

import ctypes
import json
import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.core.errors import CtxchatError, StoreError, UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.records import Attachment, Draft, Message, ToolCall
from ctxchat.store import database
from ctxchat.store.calls import cut
from ctxchat.store.chats import new_chat
from ctxchat.store.schema import CHATS
from ctxchat.store.store import Store
from harness.chats import opened, run, session_with, small_talk, stored_chat

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes and limits")
OLDER = range(1, CHATS.latest)


@pytest.fixture
def path():
    return Paths.find().database


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql).fetchall()


async def filled(path):
    store = await Store.open(path)
    try:
        return await stored_chat(store, small_talk(3))
    finally:
        await store.close()


def older(path, version):
    """A database in an earlier format, with a chat of six messages and a seventh since deleted."""
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as connection, connection:
        replace(CHATS, migrations=CHATS.migrations[:version]).migrate(connection)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute(
            "INSERT INTO chats (id, name, head_id, created, updated) VALUES ('c', 'old', 6, 1, 1)"
        )
        role = "role" if version < 6 else "side"
        connection.executemany(
            f"INSERT INTO messages (chat_id, parent_id, {role}, content, created)"
            " VALUES ('c', ?, ?, ?, 1)",
            [
                (number or None, ("user", "assistant")[number % 2], text)
                for number, text in enumerate([*small_talk(3), "Deleted"])
            ],
        )
        connection.execute("DELETE FROM messages WHERE id = 7")


@pytest.mark.parametrize("version", OLDER)
async def test_an_upgraded_database_takes_tool_messages(path, version):
    older(path, version)
    store = await Store.open(path)
    calls = (ToolCall("weather", '{"town": "Cádiz"}', "c1"), ToolCall("clock", "not JSON"))
    reply, _ = await store.messages.add("c", Message(0, 6, "assistant", "", state="streaming"))
    await store.messages.update(reply := replace(reply, state="complete", tool_calls=calls))
    result = Message(0, reply.id, "tool", "drizzle", tool_name="weather", tool_call_id="c1")
    result, _ = await store.messages.add("c", result)
    nameless, _ = await store.messages.add("c", Message(0, result.id, "tool", "noon"))
    branch, hits = await store.messages.branch(nameless.id), await store.search.find("drizzle", 9)
    await store.db.run("DELETE FROM chats")
    await store.close()
    assert [m.role for m in branch[:6]] == ["user", "assistant"] * 3
    assert branch[6:] == [reply, result, nameless] and reply.id == 8
    assert [(hit.message_id, hit.role) for hit in hits] == [(result.id, "tool")]
    for table in ("messages", "search_text", "message_terms"):
        assert query(path, f"SELECT * FROM {table}") == []


@pytest.mark.parametrize("version", OLDER)
async def test_an_older_database_is_backed_up_and_upgraded(path, tmp_path, version):
    older(path, version)
    store = await Store.open(path)
    branch, hits = await store.messages.branch(6), await store.search.find("T-1002", 9)
    problems = await store.check()
    await store.close()
    assert [m.content for m in branch] == [*small_talk(3)] and len(hits) == 1 and not problems
    await filled(tmp_path / "fresh.db")
    layout = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert query(path, layout) == query(tmp_path / "fresh.db", layout)
    (backup,) = path.parent.glob("*.bak")
    assert query(backup, "PRAGMA user_version") == [(version,)]
    assert query(backup, "SELECT count(*) FROM messages") == [(6,)]
    assert os.name != "posix" or stat.S_IMODE(backup.stat().st_mode) == 0o600


async def test_a_migration_that_fails_changes_nothing(path, tmp_path, monkeypatch):
    await filled(path)
    (broken := tmp_path / "999.sql").write_text("DELETE FROM messages;\nSELECT * FROM nowhere;\n")
    monkeypatch.setattr(database, "CHATS", replace(CHATS, migrations=[*CHATS.migrations, broken]))
    with pytest.raises(StoreError, match="nowhere"):
        await Store.open(path)
    assert query(path, "SELECT count(*) FROM messages") == [(6,)]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(b"not a database\n" * 500), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(10**6, b"?")), "damaged"),
        (lambda path: query(path, "PRAGMA user_version = 99"), "newer ctxchat"),
        (lambda path: query(path, "PRAGMA application_id = 7"), "not a ctxchat database"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_left_alone(cli, path, spoil, cause):
    cli("ask", "--chat", "a", "Hello")
    spoil(path)
    before = path.read_bytes()
    for command in (["list"], ["search", "hello"], ["ask", "--chat", "a", "Again"]):
        done = cli(*command)
        assert done.status == 1 and cause in done.err and str(path) in done.err
    assert cli("ask", "Without a chat").out == "Noted.\n"
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE chats SET settings = '{\"strat'",
        "UPDATE calls SET usage = 'x'",
        "UPDATE messages SET tool_calls = '[1]'",
        "UPDATE messages SET content = CAST(x'ff' AS TEXT)",
    ],
)
def test_a_damaged_row_is_reported_as_damage(cli, path, damage):
    cli("ask", "--chat", "a", "Hello")
    query(path, damage)
    done = cli("ask", "--chat", "a", "Again")
    assert done.status == 1 and "damaged" in done.err


def obey_file_modes():
    """Root ignores file modes unless it gives up CAP_DAC_OVERRIDE."""
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(24, 1, 0, 0, 0) == 0  # PR_CAPBSET_DROP


@posix
@pytest.mark.parametrize("exists", [False, True])
def test_a_read_only_folder_is_named(cli, scripted, home, path, exists):
    home.mkdir()
    if exists:
        cli("ask", "--chat", "a", "Hello")
        path.chmod(0o400)
    home.chmod(0o500)
    before = files(home)
    done = run("ask", "--chat", "a", "Again", before=obey_file_modes)
    assert done.returncode == 1 and str(home) in done.stderr and "CTXCHAT_HOME" in done.stderr
    after = files(home)
    for held in (before, after):
        held.pop(Paths.find().log_file, None)
    assert len(scripted.replies) == exists and after == before
    if exists:
        assert "Hello" in run("export", "a", before=obey_file_modes).stdout
    else:
        assert run("ask", "Hi", before=obey_file_modes).stdout == "Noted.\n"
    home.chmod(0o700)


@posix
def test_a_disk_that_takes_no_more_is_named_and_harms_nothing(cli, path):
    import resource

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    cli("ask", "--chat", "a", "Hello")
    done = run("ask", "--chat", "a", "--num-ctx", 32768, "so " * 12_000, before=small_files)
    assert done.returncode == 1 and "Free some space" in done.stderr
    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    assert cli("ask", "--chat", "a", "Again").status == 0


def no_room_for_a_backup():
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))


@posix
@pytest.mark.parametrize(
    ("version", "file_mode", "folder_mode", "limit", "cause"),
    [
        (1, 0o400, 0o500, obey_file_modes, "read-only"),
        (5, 0o400, 0o700, obey_file_modes, "read-only"),
        (OLDER[-1], 0o600, 0o700, no_room_for_a_backup, "Free some space"),
    ],
)
def test_an_older_database_that_cannot_be_upgraded_opens_to_read(
    path, home, version, file_mode, folder_mode, limit, cause
):
    older(path, version)
    before = path.read_bytes()
    path.chmod(file_mode)
    home.chmod(folder_mode)
    for command, expected in [("list", "old"), ("export old", "T-1002"), ("search 1002", "T-1002")]:
        assert expected in run(*command.split(), before=limit).stdout
    refused = run("rename", "old", "new", before=limit)
    home.chmod(0o700)
    assert refused.returncode == 1 and cause in refused.stderr and str(path) in refused.stderr
    assert path.read_bytes() == before
    assert not [*home.glob("*.bak"), *home.glob(".*partial*")]


async def test_what_an_interrupted_backup_left_is_removed(path, home):
    older(path, 1)
    leftovers = [home / f".ctxchat-0123456789ab.partial{side}" for side in ("", "-journal", "-wal")]
    (other := home / ".ctxchat-notes.partial").write_text("Not ours")
    for leftover in leftovers:
        leftover.write_text("T-1002")
    async with await Store.open(path) as store:
        assert list(home.glob(".*")) == [other]
        leftovers[0].write_text("T-1002")  # As an earlier upgrade may have left it.
        assert await store.delete_chat("c") == []
    assert list(home.glob(".*")) == [other]


@posix
async def test_every_file_is_private(workspace, home):
    await (await session_with(workspace, [])).send(Draft("Hello"))
    made = [home, *home.rglob("*")]
    assert {"ctxchat.db", "ctxchat.db-wal", "cache"} <= {entry.name for entry in made}
    assert [entry for entry in made if entry.stat().st_mode & 0o077] == []


OPENER = """
import asyncio, sys
from ctxchat.core.paths import Paths
from ctxchat.core.records import Message
from ctxchat.store.chats import new_chat
from ctxchat.store.store import Store

async def main():
    print(flush=True)
    sys.stdin.read()
    store = await Store.open(Paths.find().database)
    chat = await store.chats.add(new_chat("shared"))
    await store.messages.add(chat.id, Message(0, None, "user", "Hello"))
    await store.close()

asyncio.run(main())
"""


def test_eight_processes_open_a_new_database_together(path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    openers = [subprocess.Popen([sys.executable, "-c", OPENER], **pipes) for _ in range(8)]
    for opener in openers:
        with opener.stdout:
            opener.stdout.readline()
    for opener in openers:
        opener.stdin.close()
    assert [opener.wait(60) for opener in openers] == [0] * 8
    assert query(path, "SELECT count(*), count(DISTINCT chat_id) FROM messages") == [(8, 1)]


async def test_deleting_a_chat_removes_its_text_from_every_file(workspace, scripted, home):
    kept = await session_with(workspace, small_talk(5), "kept")
    session = await session_with(workspace, small_talk(5), "quokka chat", system="Quokka rules")
    scripted.say("The quokka is well. " * 300, thinking="A quokka?", chunk=900)
    await session.send(Draft("My quokka is Q-1.", (Attachment("q.txt", "text", "quokka " * 9),)))
    await session.send(Draft("Thanks"))
    await session.summaries.fold_now()
    await session.conversation.add_note("Feed the quokka")
    await session.conversation.set_draft("More on the quokka")
    assert await workspace.store.search.find("quokka", 9)
    assert any(b"quokka" in data for data in files(home).values())
    await workspace.delete(session.chat.id)
    assert [file for file, data in files(home).items() if b"uokka" in data] == []
    assert await workspace.store.chats.sizes() == {kept.chat.id: 10}
    assert await workspace.store.search.find("T-1002", 9) and not await workspace.store.check()


@pytest.mark.parametrize("version", OLDER)
async def test_deleting_a_chat_removes_it_from_a_backup(path, home, version):
    older(path, version)
    query(path, "UPDATE chats SET draft = 'T-1002 again'")
    if version > 6:
        query(path, "INSERT INTO drafts (chat_id, text) VALUES ('c', 'T-1002 again')")
    if version > 1:
        query(path, "INSERT INTO search_text VALUES (1, 'pottery')")
    async with await Store.open(path) as store:
        assert (await store.drafts.of_chat("c")).draft == Draft("T-1002 again")
        assert await store.delete_chat("c") == []
        assert not any(b"T-1002" in data or b"ottery" in data for data in files(home).values())
    assert len(list(home.glob("*.bak"))) == 1


async def test_deleting_says_where_text_remains(path, home):
    chat = await filled(path)
    (backup := home / "ctxchat.db.format-1.bak").write_bytes(b"damaged" * 100)
    with closing(sqlite3.connect(path)) as reader:
        reader.executescript("BEGIN; SELECT * FROM messages")
        async with await Store.open(path) as store:
            in_file, in_backup = await store.delete_chat(chat.id)
    assert f"reading {path}" in in_file and str(backup) in in_backup
    assert not any(b"T-1002" in data for data in files(home).values())


async def test_chats_of_one_title_are_numbered_in_order(store):
    await store.chats.add(new_chat("New chat (2024)"))
    names = [(await store.chats.add(new_chat())).name for _ in range(40)]
    assert names == ["New chat", *(f"New chat ({number})" for number in range(2, 41))]


async def test_two_instances_keep_a_draft_each(workspace, config):
    mine, file = await session_with(workspace, small_talk(1)), Attachment("a.txt", "text", "A")
    await mine.conversation.set_draft("Mine")
    async with opened(config) as other:
        theirs = (await other.session(mine.chat)).conversation
        for text in ("T", "Theirs"):
            await theirs.set_draft(text, (file,))
        await mine.conversation.set_draft("Mine")  # As on quitting.
        await theirs.set_draft("Theirs too", (file,))
    async with opened(config) as later:
        both = (await later.session(mine.chat)).conversation
        assert both.draft == Draft("Theirs too\n\nMine", (file,)) and both.draft_is_joined
        await both.set_draft("")
        assert (await later.store.drafts.of_chat(mine.chat.id)).draft == Draft()


@pytest.mark.parametrize("used_before", [False, True])
async def test_incognito_writes_nothing(config, home, path, used_before):
    if used_before:
        await filled(path)
    before = files(home)
    async with opened(config, incognito=True) as workspace:
        await workspace.focus(session := workspace.create())
        for text in small_talk(2):
            await session.send(Draft(text))
        await session.summaries.fold_now()
        await session.conversation.set_draft("unsent")
        await workspace.wait_until_idle()
        assert len(session.conversation.messages) == 8 and files(home) == before
    assert files(home) == before and home.exists() == used_before


async def test_names_are_unique_and_a_title_never_replaces_a_given_one(workspace):
    sessions = [workspace.create(), workspace.create(), workspace.create("Robert'); --")]
    for session in sessions:
        await session.send(Draft("[/INST] is a tag. What does it mean?"))
    names = [session.chat.name for session in sessions]
    assert names == ["[/INST] is a tag", "[/INST] is a tag (2)", "Robert'); --"]
    for taken in (names[1], sessions[1].chat.id):
        with pytest.raises(CtxchatError, match="Another chat"):
            await sessions[0].conversation.rename(taken)
    with pytest.raises(UsageError, match="1 to 200"):
        new_chat(" ")


async def test_a_chat_left_empty_is_forgotten_and_one_with_a_draft_is_not(workspace):
    emptied, drafted = workspace.create(), workspace.create()
    await emptied.conversation.set_draft("x")
    await emptied.conversation.set_draft("")
    await drafted.conversation.set_draft("half a thought")
    await workspace.focus(workspace.create())
    assert [chat.draft for chat in await workspace.store.chats.recent()] == ["half a thought"]


PARTS = [
    b",\n  {\n",
    b"\n  {\n",
    b"\n ]",
    b"a",
    b"\n",
    b"\xff",
    b'\n "prompt": "',
    b"\\n",
    b"b" * 399,
]


@given(st.lists(st.sampled_from(PARTS)))
def test_cutting_a_body_loses_nothing(parts):
    assert b"".join(cut(b"".join(parts))) == b"".join(parts)


def test_a_warm_up_that_extends_another_shares_its_pieces():
    def pieces(lines):
        prompt = "".join(f"第 {n} 行, with a \\n in it.\n" for n in range(lines))
        return cut(
            json.dumps({"prompt": prompt, "raw": True}, ensure_ascii=False, indent=1).encode()
        )

    earlier, later = pieces(500), pieces(505)
    assert sum(len(piece) for piece in later if piece not in earlier) < 1000
    assert json.loads("".join(piece.decode() for piece in later))["raw"]
