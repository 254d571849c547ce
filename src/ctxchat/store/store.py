"""The one object through which the database is read and written."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from ctxchat.core.errors import StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.paths import sqlite_uri
from ctxchat.store.backups import erase_from_backups
from ctxchat.store.calls import Calls
from ctxchat.store.chats import StoredChats
from ctxchat.store.database import Database
from ctxchat.store.drafts import StoredDrafts
from ctxchat.store.memory import Notes, StoredSummaries
from ctxchat.store.messages import Messages
from ctxchat.store.projects import Projects
from ctxchat.store.search import Search
from ctxchat.store.terms import MessageTerms
from ctxchat.store.tool_marks import ToolMarks
from ctxchat.store.vectors import Vectors

T = TypeVar("T")


class Store:
    """The chats' database, with a repository for each kind of record.

    Use it as `async with await Store.open(path) as store`, or call `close`.
    """

    def __init__(self, db: Database) -> None:
        self.db = db
        self.chats = StoredChats(db)
        self.messages = Messages(db)
        self.calls = Calls(db)
        self.drafts = StoredDrafts(db)
        self.notes = Notes(db)
        self.projects = Projects(db)
        self.summaries = StoredSummaries(db)
        self.search = Search(db)
        self.tool_marks = ToolMarks(db)
        self.terms = MessageTerms(db)
        self.vectors = Vectors(db)

    @classmethod
    async def open(cls, path: Path | None) -> "Store":
        """Open or create the file. Without a path, the store is in memory."""
        return cls(await Database.open(path))

    @classmethod
    async def scratch(cls, beside: Path) -> "Store":
        """A store in memory, with a copy of the memos in `beside`. It never writes that file."""
        store = await cls.open(None)
        for key, value in await asyncio.to_thread(_peek, beside, "SELECT key, value FROM memos"):
            await store.set_memo(key, value)
        return store

    async def close(self) -> None:
        await self.db.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def memo(self, key: str) -> str | None:
        """A small value that is remembered between runs, such as the last model."""
        rows = await self.db.rows("SELECT CAST(value AS BLOB) FROM memos WHERE key = ?", [key])
        return rows[0][0].decode(errors="replace") if rows else None

    async def json_memo(self, key: str, default: T, kind: Any) -> T:
        """A memo that is JSON of the type `kind`. One that is damaged counts as missing."""
        if text := await self.memo(key):
            with tolerated("reading a memo", msgspec.DecodeError, RecursionError):
                value: T = msgspec.json.decode(text, type=kind)
                return value
        return default

    async def set_memo(self, key: str, value: str) -> None:
        await self.db.run("INSERT OR REPLACE INTO memos VALUES (?, ?)", [key, value])

    async def delete_chat(self, chat_id: str) -> list[str]:
        """Remove a chat, and leave none of its text in the file, its log, an index or a backup.

        Returns a warning for each place where text remains.
        """
        await self.chats.remove(chat_id)
        path, quoted = self.db.path, await self.projects.quoted_warning(chat_id)
        warnings = [quoted] if quoted else []
        try:
            await self.search.purge()
            if not await self.db.flush():
                warnings.append(
                    f"Another program is reading {path}, so the text remains in that file and "
                    "its -wal file until that program and ctxchat have both closed it."
                )
        except StoreError as error:
            warnings.append(f"Its words remain in {path} until another chat is deleted. {error}")
        if path:
            warnings += (
                f"The text may remain in the backup {backup}, which cannot be changed. "
                "Delete that file to be rid of it."
                for backup in await asyncio.to_thread(erase_from_backups, path, chat_id)
            )
        return warnings

    async def check(self) -> list[str]:
        """What SQLite finds wrong with the database. Empty when it is healthy.

        Raises if the file is in an older format and could not be upgraded.
        """
        self.db.check_writable()
        found = [str(row[0]) for row in await self.db.rows("PRAGMA integrity_check(10)")]
        orphans = await self.db.rows("PRAGMA foreign_key_check")
        return [line for line in found if line != "ok"] + [
            f"row {row[1]} of {row[0]} refers to a missing row of {row[2]}" for row in orphans[:10]
        ]


def has_notes_for_every_chat(path: Path) -> bool:
    return bool(_peek(path, "SELECT 1 FROM shared_notes WHERE project = '' LIMIT 1"))


def _peek(path: Path, sql: str) -> list[Any]:
    """Rows of a file that is neither created nor upgraded for them. None if that fails."""
    uri = f"{sqlite_uri(path.absolute())}?mode=rw"
    with tolerated("looking into the database", sqlite3.Error, OSError):
        if path.exists():
            with closing(sqlite3.connect(uri, uri=True)) as source:
                return source.execute(sql).fetchall()
    return []
