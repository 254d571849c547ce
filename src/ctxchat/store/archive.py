"""Reading and storing a chat as a whole, for export, import and forks."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import replace

import aiosqlite

from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Chat, Draft, Message
from ctxchat.store.calls import call_row
from ctxchat.store.chats import MAX_NAME, chat_row, free_name, is_taken, new_chat
from ctxchat.store.database import insert, insert_all
from ctxchat.store.drafts import replace_drafts
from ctxchat.store.memory import summary_row
from ctxchat.store.messages import attachment_rows, message_row
from ctxchat.store.store import Store
from ctxchat.store.whole_chat import (
    Archive,
    ArchivedCall,
    ArchivedSummary,
    numbering,
    only_branch,
    renumbered,
)


class NameTaken(CtxchatError):
    """An import was told to use a name that another chat has."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"A chat named {name!r} exists, and an import never adds to one. Choose another name."
        )


async def dump_chat(store: Store, chat_id: str) -> Archive:
    """Read a chat with everything that belongs to it."""
    # Rows are read before the rows that they refer to, in case another process is adding more.
    chat = await store.chats.get(chat_id)
    summaries = await _summaries(store, chat.id)
    messages = tuple(await store.messages.of_chat(chat.id))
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
    piece_at, link_at = numbering(row[0] for row in pieces), numbering(row[0] for row in links)
    end_of = {row[0]: link_at[row[1]] for row in ends}
    archive = Archive(
        chat=chat,
        messages=messages,
        notes=tuple(note.text for note in await store.notes.of_chat(chat.id)),
        summaries=summaries,
        calls=tuple(ArchivedCall(call, end_of[call.id]) for call in calls),
        pieces=tuple(row[1].decode() for row in pieces),
        links=tuple((piece_at[row[1]], link_at[row[2]]) for row in links),
        draft_attachments=(await store.drafts.of_chat(chat.id)).draft.attachments,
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
        name = await free_name(connection, chat.name)
        if exact_name and name != chat.name:
            raise NameTaken(chat.name)
        if len(name) > MAX_NAME:
            name = await free_name(connection, chat.name[: MAX_NAME - 10])
        keeps_id = chat.id and not await is_taken(connection, chat.id)
        before = await _last_id(connection, "messages")
        chat = replace(
            chat,
            id=chat.id if keeps_id else new_chat().id,
            name=name,
            head_id=_shifted(before, chat.head_id),
            created=chat.created or now,
            updated=chat.updated or now,
        )
        await insert(connection, "chats", chat_row(chat) | {"origin": origin})
        calls_before = await _insert_calls(connection, chat.id, archive) if archive.calls else 0
        await _insert_messages(connection, chat, archive.messages, before, calls_before)
        await _insert_memory(connection, chat.id, archive, before)
        if archive.draft_attachments:
            await replace_drafts(connection, chat.id, Draft(chat.draft, archive.draft_attachments))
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
    name = f"{whole.chat.name[: MAX_NAME - 7]} (fork)"
    chat = new_chat(name, whole.chat.settings, whole.chat.project)
    fork = only_branch(replace(whole, chat=chat, draft_attachments=()), number)
    return await load_chat(store, fork)


def _shifted(before: int, number: int | None) -> int | None:
    """The id that an archive's number gets in a table whose last id is `before`."""
    return None if number is None else before + number


async def _summaries(store: Store, chat_id: str) -> tuple[ArchivedSummary, ...]:
    sql = "SELECT id, created, retired FROM summaries WHERE chat_id = ? ORDER BY id"
    rows = await store.db.rows(sql, [chat_id])
    return tuple(
        [ArchivedSummary(await store.summaries.get(row[0]), row[1], bool(row[2])) for row in rows]
    )


async def _last_id(connection: aiosqlite.Connection, table: str) -> int:
    """The highest id that the table has used, a deleted row's too."""
    ((last,),) = await connection.execute_fetchall(
        f"SELECT max(coalesce((SELECT max(id) FROM {table}), 0),"
        " coalesce((SELECT seq FROM sqlite_sequence WHERE name = ?), 0))",
        [table],
    )
    return int(last)


async def _insert_calls(connection: aiosqlite.Connection, chat_id: str, archive: Archive) -> int:
    """Store the calls with their bodies. Returns the last call id in use before them."""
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
    rows = (
        call_row(chat_id, archived.call, links + archived.link) | {"id": calls + archived.call.id}
        for archived in archive.calls
    )
    await insert_all(connection, "calls", rows)
    return calls


async def _insert_messages(
    connection: aiosqlite.Connection,
    chat: Chat,
    messages: Sequence[Message],
    before: int,
    calls_before: int,
) -> None:
    copies = [
        replace(
            message,
            id=before + message.id,
            parent_id=_shifted(before, message.parent_id),
            call_id=_shifted(calls_before, message.call_id),
            # Nobody will finish the copy of a reply that was still being written.
            state="cut_off" if message.state == "streaming" else message.state,
            created=message.created or chat.created,
        )
        for message in messages
    ]
    rows = (message_row(chat.id, message) | {"id": message.id} for message in copies)
    await insert_all(connection, "messages", rows)
    await insert_all(connection, "attachments", (row for m in copies for row in attachment_rows(m)))


async def _insert_memory(
    connection: aiosqlite.Connection, chat_id: str, archive: Archive, before: int
) -> None:
    await insert_all(connection, "notes", ({"chat_id": chat_id, "text": n} for n in archive.notes))
    rows = []
    for archived in archive.summaries:
        without = tuple(before + each for each in archived.summary.without)
        summary = replace(
            archived.summary, last_id=before + archived.summary.last_id, without=without
        )
        rows.append(summary_row(chat_id, summary, archived.created) | {"retired": archived.retired})
    await insert_all(connection, "summaries", rows)
