"""Whole chats, out of the database and into it: the ground for export, import and forks."""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, replace

import aiosqlite

from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Attachment, Chat, Message
from ctxchat.store.calls import usage_json
from ctxchat.store.chats import MAX_NAME, free_name, new_chat
from ctxchat.store.store import Store
from ctxchat.store.whole_chat import Archive, KeptCall, KeptSummary, only_branch, places, renumbered


class NameTaken(CtxchatError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"A chat named {name!r} exists, and an import never adds to one. Choose another name."
        )


async def dump_chat(store: Store, chat_id: str) -> Archive:
    # Each step reads only what earlier ones refer to, so another writer leaves no loose ends.
    chat = await store.chats.get(chat_id)
    summaries = await _summaries(store, chat.id)
    messages = await _messages(store, chat.id)
    calls = await store.calls.of_chat(chat.id)
    ends = await store.db.rows("SELECT id, link_id FROM calls WHERE chat_id = ?", [chat.id])
    links = await store.db.rows(
        "SELECT links.id, piece_id, previous FROM links JOIN pieces ON pieces.id = piece_id"
        " WHERE chat_id = ? ORDER BY links.id",
        [chat.id],
    )
    pieces = await store.db.rows(
        "SELECT id, data FROM pieces WHERE chat_id = ? ORDER BY id", [chat.id]
    )
    piece_at, link_at = places(row[0] for row in pieces), places(row[0] for row in links)
    end_of = {row[0]: link_at[row[1]] for row in ends}
    archive = Archive(
        chat,
        messages,
        tuple(note.text for note in await store.notes.of_chat(chat.id)),
        summaries,
        tuple(KeptCall(call, end_of[call.id]) for call in calls),
        tuple(row[1].decode() for row in pieces),
        tuple((piece_at[row[1]], link_at[row[2]]) for row in links),
    )
    return renumbered(archive)


async def load_chat(
    store: Store, archive: Archive, *, origin: str | None = None, exact_name: bool = False
) -> Chat:
    """Store an archive as a new chat, all of it or none. Its id is kept if it is free.

    A name that is taken gets a number, unless it must be the `exact_name`.
    """
    chat, now = archive.chat, time.time()
    async with store.db.write() as connection:
        name = await _numbered(connection, chat.name)
        if exact_name and name != chat.name:
            raise NameTaken(chat.name)
        if len(name) > MAX_NAME:
            name = await _numbered(connection, chat.name[: MAX_NAME - 10])
        keeps_id = chat.id and await free_name(connection, chat.id) == chat.id
        before = await _last_id(connection, "messages")
        chat = replace(
            chat,
            id=chat.id if keeps_id else new_chat().id,
            name=name,
            head_id=_after(before, chat.head_id),
            created=chat.created or now,
            updated=chat.updated or now,
        )
        await connection.execute(
            "INSERT INTO chats (id, name, named, settings, head_id, draft, origin, created,"
            " updated) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                *(chat.id, name, chat.named, json.dumps(dict(chat.settings), ensure_ascii=False)),
                *(chat.head_id, chat.draft, origin, chat.created, chat.updated),
            ],
        )
        calls_before = await _put_calls(connection, chat.id, archive) if archive.calls else 0
        await _put_messages(connection, chat, archive.messages, before, calls_before)
        if archive.notes or archive.summaries:
            await _put_memory(connection, chat.id, archive, before)
    return chat


async def name_by_origin(store: Store, origin: str) -> str | None:
    """The name of a chat that was imported with this fingerprint."""
    rows = await store.db.rows("SELECT name FROM chats WHERE origin = ? LIMIT 1", [origin])
    return str(rows[0][0]) if rows else None


async def fork_chat(store: Store, chat_id: str, message_id: int) -> Chat:
    """A new chat that holds the branch up to a message, and no text of the rest."""
    whole = await dump_chat(store, chat_id)
    rows = await store.db.rows(
        "SELECT count(*), max(id) FROM messages WHERE chat_id = ? AND id <= ?",
        [whole.chat.id, message_id],
    )
    number, found = rows[0]
    if found != message_id or number > len(whole.messages):
        raise CtxchatError("That message is not in this chat. Select one that is.")
    chat = new_chat(f"{whole.chat.name[: MAX_NAME - 7]} (fork)", whole.chat.settings)
    return await load_chat(store, only_branch(replace(whole, chat=chat), number))


async def _numbered(connection: aiosqlite.Connection, name: str) -> str:
    """Like `free_name`, but skips ahead: an export may hold thousands called "New chat"."""
    ((number,),) = await connection.execute_fetchall(
        "SELECT count(*) + 1 FROM chats WHERE name > :name || ' (0' AND name < :name || ' (:'",
        {"name": name},
    )
    candidate = name
    while await connection.execute_fetchall(
        "SELECT 1 FROM chats WHERE name = :name OR id = :name", {"name": candidate}
    ):
        number += 1
        candidate = f"{name} ({number})"
    return candidate


def _after(before: int, number: int | None) -> int | None:
    return None if number is None else before + number


async def _messages(store: Store, chat_id: str) -> tuple[Message, ...]:
    rows = await store.db.rows(
        "SELECT id, parent_id, role, content, created, state, pinned, excluded, thinking, model,"
        " strategy, call_id FROM messages WHERE chat_id = ? ORDER BY id",
        [chat_id],
    )
    files = defaultdict(list)
    for owner, *file in await store.db.rows(
        "SELECT message_id, name, kind, a.content FROM attachments a"
        " JOIN messages m ON m.id = message_id WHERE chat_id = ? ORDER BY a.id",
        [chat_id],
    ):
        files[owner].append(Attachment(*file))
    messages = []
    for row in rows:
        fields = dict(row)
        fields["pinned"], fields["excluded"] = bool(row["pinned"]), bool(row["excluded"])
        messages.append(Message(**fields, attachments=tuple(files.get(row["id"], ()))))
    return tuple(messages)


async def _summaries(store: Store, chat_id: str) -> tuple[KeptSummary, ...]:
    sql = "SELECT id, created, retired FROM summaries WHERE chat_id = ? ORDER BY id"
    rows = await store.db.rows(sql, [chat_id])
    return tuple(
        [KeptSummary(await store.summaries.get(row[0]), row[1], bool(row[2])) for row in rows]
    )


async def _last_id(connection: aiosqlite.Connection, table: str) -> int:
    """The highest id that the table has used, a deleted row's too."""
    ((last,),) = await connection.execute_fetchall(
        f"SELECT max(coalesce((SELECT max(id) FROM {table}), 0),"
        " coalesce((SELECT seq FROM sqlite_sequence WHERE name = ?), 0))",
        [table],
    )
    return int(last)


async def _put_calls(connection: aiosqlite.Connection, chat_id: str, archive: Archive) -> int:
    pieces, links, calls = [await _last_id(connection, t) for t in ("pieces", "links", "calls")]
    await connection.executemany(
        "INSERT INTO pieces (id, chat_id, hash, data) VALUES (?, ?, ?, ?)",
        (
            (number, chat_id, hashlib.sha256(data).digest(), data)
            for number, data in enumerate(map(str.encode, archive.pieces), pieces + 1)
        ),
    )
    await connection.executemany(
        "INSERT INTO links (id, piece_id, previous) VALUES (?, ?, ?)",
        (
            (number, pieces + piece, previous and links + previous)
            for number, (piece, previous) in enumerate(archive.links, links + 1)
        ),
    )
    await connection.executemany(
        "INSERT INTO calls (id, chat_id, kind, path, model, strategy, num_ctx, link_id, usage,"
        " created) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (
                *(calls + call.id, chat_id, call.kind, call.path, call.model, call.strategy),
                *(call.window, links + link, usage_json(call.usage), call.created),
            )
            for call, link in ((kept.call, kept.link) for kept in archive.calls)
        ),
    )
    return calls


async def _put_messages(
    connection: aiosqlite.Connection,
    chat: Chat,
    messages: Sequence[Message],
    before: int,
    calls_before: int,
) -> None:
    await connection.executemany(
        "INSERT INTO messages (id, chat_id, parent_id, role, state, pinned, excluded, model,"
        " strategy, call_id, created, content, thinking) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)",
        (
            (
                *(before + m.id, chat.id, _after(before, m.parent_id), m.role),
                # Nobody will finish the copy of a reply that was still being written.
                "cut_off" if m.state == "streaming" else m.state,
                *(m.pinned, m.excluded, m.model, m.strategy, _after(calls_before, m.call_id)),
                *(m.created or chat.created, m.content, m.thinking),
            )
            for m in messages
        ),
    )
    await connection.executemany(
        "INSERT INTO attachments (message_id, name, kind, content) VALUES (?, ?, ?, ?)",
        ((before + m.id, f.name, f.kind, f.content) for m in messages for f in m.attachments),
    )


async def _put_memory(
    connection: aiosqlite.Connection, chat_id: str, archive: Archive, before: int
) -> None:
    await connection.executemany(
        "INSERT INTO notes (chat_id, text) VALUES (?, ?)", [(chat_id, n) for n in archive.notes]
    )
    rows = []
    for kept in archive.summaries:
        summary = kept.summary
        facts = json.dumps(list(map(astuple, summary.facts)), ensure_ascii=False)
        left_out = json.dumps([before + each for each in summary.without])
        rows.append(
            (
                *(chat_id, before + summary.last_id, summary.gist, facts, summary.edit),
                *(summary.source, summary.remark, left_out, kept.retired, kept.created),
            )
        )
    await connection.executemany(
        "INSERT INTO summaries (chat_id, last_id, gist, facts, edit, source, remark, left_out,"
        " retired, created) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        rows,
    )
