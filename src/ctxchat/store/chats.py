"""Chats: their names, settings and drafts."""

import json
import secrets
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import aiosqlite

from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.records import Chat
from ctxchat.store.database import Repository, Row, columns, insert, record, stored_json

UNTITLED = "New chat"
MAX_NAME = 200
MAX_PROJECT_NAME = 60

# Doubles the number until it is free, and then bisects, since an import may hold thousands of
# chats of one title. `low` is taken, and `high` is free.
_FREE_NUMBER = """
    WITH RECURSIVE search(low, high) AS (
      SELECT 1, NULL
      UNION ALL
      SELECT iif(id IS NULL, low, coalesce((low + high) / 2, low * 2)),
             iif(id IS NULL, coalesce((low + high) / 2, low * 2), high)
      FROM search LEFT JOIN chats
        ON name = :name || ' (' || coalesce((low + high) / 2, low * 2) || ')' AND id != :own
      WHERE coalesce(high - low > 1, low < 1e9))
    SELECT max(low) + 1 FROM search"""


def new_chat(
    name: str | None = None, settings: Mapping[str, Any] | None = None, project: str = ""
) -> Chat:
    """A chat that is not stored yet."""
    now = time.time()
    return Chat(
        id=secrets.token_hex(6),
        name=UNTITLED if name is None else checked_name(name),
        named=name is not None,
        settings=dict(settings or {}),
        created=now,
        updated=now,
        project=project,
    )


def checked_name(name: str) -> str:
    """The name without surrounding space. Raises if it is empty, too long or not UTF-8."""
    name = _stripped_utf8(name)
    if not name or len(name) > MAX_NAME:
        raise UsageError(f"A chat's name must have 1 to {MAX_NAME} characters.")
    return name


def checked_project(name: str) -> str:
    """A project's name without surrounding space. `none` gives the empty name, for no project."""
    name = name.strip()
    if not (0 < len(name) <= MAX_PROJECT_NAME and name.isprintable()):
        raise UsageError(f"A project's name must have 1 to {MAX_PROJECT_NAME} visible characters.")
    return "" if name.lower() == "none" else name


def _stripped_utf8(name: str) -> str:
    try:
        name.encode()
    except UnicodeEncodeError:
        raise UsageError("A chat's name must be UTF-8 text.", "Check your locale.") from None
    return name.strip()


async def is_taken(connection: aiosqlite.Connection, name: str, own_id: str = "") -> bool:
    """Whether a chat other than `own_id` has this as its name or its id."""
    sql = "SELECT 1 FROM chats WHERE (name = :name OR id = :name) AND id != :own"
    return bool(await connection.execute_fetchall(sql, {"name": name, "own": own_id}))


async def free_name(connection: aiosqlite.Connection, name: str, own_id: str = "") -> str:
    """`name`, or `name (2)` and so on if it is taken."""
    if not await is_taken(connection, name, own_id):
        return name
    ((number,),) = await connection.execute_fetchall(_FREE_NUMBER, {"name": name, "own": own_id})
    while await is_taken(connection, f"{name} ({number})", own_id):
        number += 1
    return f"{name} ({number})"


def chat_row(chat: Chat) -> Row:
    row = columns(chat, "id", "name", "named", "head_id", "draft", "created", "updated", "project")
    return row | {"settings": _json(chat.settings)}


class StoredChats(Repository):
    """The queries for chats."""

    async def add(self, chat: Chat) -> Chat:
        """Store a new chat. If another process just stored one of the same given name, use that."""
        async with self._db.write() as connection:
            if chat.named and (existing := await self.find(chat.name)):
                return existing
            chat = replace(chat, name=await free_name(connection, chat.name))
            await insert(connection, "chats", chat_row(chat))
        return chat

    async def find(self, name_or_id: str) -> Chat | None:
        """The chat that has this id, or else this name."""
        rows = await self._db.rows(
            "SELECT * FROM chats WHERE id = :key OR name = :key ORDER BY id = :key DESC",
            {"key": _stripped_utf8(name_or_id)},
        )
        return _chat(rows[0]) if rows else None

    async def get(self, name_or_id: str) -> Chat:
        """Like `find`, but raises if there is no such chat."""
        if chat := await self.find(name_or_id):
            return chat
        raise CtxchatError(f"There is no chat named {name_or_id!r}. See `ctxchat list`.")

    async def recent(self, limit: int = -1, project: str | None = None) -> list[Chat]:
        """All chats or one project's, the one last used first."""
        rows = await self._db.rows(
            "SELECT * FROM chats WHERE ?2 IS NULL OR project = ?2"
            " ORDER BY updated DESC, rowid DESC LIMIT ?1",
            [limit, project],
        )
        return [_chat(row) for row in rows]

    async def sizes(self) -> dict[str, int]:
        """How many messages each chat has, on all of its branches."""
        rows = await self._db.rows("SELECT chat_id, count(*) FROM messages GROUP BY chat_id")
        return {row[0]: row[1] for row in rows}

    async def rename(self, chat_id: str, name: str) -> str:
        name = checked_name(name)
        async with self._db.write() as connection:
            if await is_taken(connection, name, chat_id):
                raise CtxchatError(f"Another chat is named {name!r}. Choose a different name.")
            await connection.execute(
                "UPDATE chats SET name = ?, named = 1 WHERE id = ?", [name, chat_id]
            )
        return name

    async def entitle(self, chat_id: str, title: str) -> str:
        """Give an automatic title, unless the user gave a name. Returns the name in force."""
        async with self._db.write() as connection:
            await connection.execute(
                "UPDATE chats SET name = ? WHERE id = ? AND NOT named",
                [await free_name(connection, title, chat_id), chat_id],
            )
        return (await self.get(chat_id)).name

    async def change_settings(self, chat_id: str, changes: Mapping[str, Any]) -> None:
        """Merge changes into the stored settings, keeping other keys. `None` removes a key."""
        # An option whose value is an object is replaced whole, so it is removed first.
        removal = {"options": dict.fromkeys(changes["options"])} if changes.get("options") else {}
        await self._db.run(
            "UPDATE chats SET settings = json_patch(json_patch(settings, ?), ?), updated = ?"
            " WHERE id = ?",
            [_json(removal), _json(changes), time.time(), chat_id],
        )

    async def exists(self, chat_id: str) -> bool:
        return bool(await self._db.rows("SELECT 1 FROM chats WHERE id = ?", [chat_id]))

    async def set_head(self, chat_id: str, message_id: int) -> None:
        await self._db.run("UPDATE chats SET head_id = ? WHERE id = ?", [message_id, chat_id])

    async def remove(self, chat_id: str) -> None:
        """Delete a chat's rows. `Store.delete_chat` also erases its text from the files."""
        await self._db.run("DELETE FROM chats WHERE id = ?", [chat_id])

    async def drop_if_empty(self, chat_id: str) -> None:
        """Delete a chat that has no given name, message, draft, system prompt or note."""
        await self._db.run(
            "DELETE FROM chats WHERE id = :id AND NOT named AND head_id IS NULL"
            " AND NOT EXISTS (SELECT 1 FROM drafts WHERE chat_id = :id)"
            " AND json_extract(settings, '$.system') IS NULL"
            " AND NOT EXISTS (SELECT 1 FROM notes WHERE chat_id = :id)",
            {"id": chat_id},
        )


def _json(settings: Mapping[str, Any]) -> str:
    return json.dumps(dict(settings), ensure_ascii=False)


def _chat(row: sqlite3.Row) -> Chat:
    return record(Chat, row, settings=stored_json(row["settings"]))
