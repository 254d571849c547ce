"""The database file: upgrades, faults, privacy and sharing."""

import ctypes
import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.core.errors import CtxchatError, StoreError, UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.records import Attachment, Draft
from ctxchat.store import schema
from ctxchat.store.calls import cut
from ctxchat.store.chats import new_chat
from ctxchat.store.store import Store
from harness.chats import opened, run, session_with, small_talk, stored_chat

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes and limits")
OLDER = range(1, len(schema.MIGRATIONS))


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


async def older(path, version, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:version])
        return await filled(path)


@pytest.mark.parametrize("version", OLDER)
async def test_an_older_database_is_backed_up_and_upgraded(path, tmp_path, monkeypatch, version):
    chat = await older(path, version, monkeypatch)
    store = await Store.open(path)
    branch, hits = await store.messages.branch(chat.head_id), await store.search.find("T-1002", 9)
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
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, broken])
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


@given(st.lists(st.sampled_from([b",\n  {\n", b"\n  {\n", b"\n ]", b"a", b"\n", b"\xff"])))
def test_cutting_a_body_loses_nothing(parts):
    assert b"".join(cut(b"".join(parts))) == b"".join(parts)
