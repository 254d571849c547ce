"""The one object through which the database is read and written."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Self

from ctxchat.core.log import tolerated
from ctxchat.core.paths import sqlite_uri
from ctxchat.store.calls import Calls
from ctxchat.store.chats import Chats
from ctxchat.store.database import Database
from ctxchat.store.memory import Notes, StoredSummaries
from ctxchat.store.messages import Messages
from ctxchat.store.passages import PassageIndex
from ctxchat.store.search import Search


class Store:
    """Use as `async with await Store.open(path) as store`, or call `close`."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.chats = Chats(db)
        self.messages = Messages(db)
        self.calls = Calls(db)
        self.notes = Notes(db)
        self.summaries = StoredSummaries(db)
        self.search = Search(db)
        self.passages = PassageIndex(db, self.messages)

    @classmethod
    async def open(cls, path: Path | None) -> "Store":
        """Without a path, the store lives in memory alone."""
        return cls(await Database.open(path))

    @classmethod
    async def scratch(cls, beside: Path) -> "Store":
        """A store in memory that knows the memos of the file `beside`, and never writes to it."""
        store = await cls.open(None)
        for key, value in await asyncio.to_thread(_memos, beside):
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
        rows = await self.db.rows("SELECT value FROM memos WHERE key = ?", [key])
        return str(rows[0][0]) if rows else None

    async def set_memo(self, key: str, value: str) -> None:
        await self.db.run("INSERT OR REPLACE INTO memos VALUES (?, ?)", [key, value])

    async def delete_chat(self, chat_id: str) -> None:
        """Remove a chat, and leave none of its text in the file, its log or the search index."""
        await self.chats.remove(chat_id)
        await self.search.purge()
        await self.passages.purge()
        await self.db.flush()

    async def check(self) -> list[str]:
        """What SQLite finds wrong with the database. Empty when it is healthy."""
        found = [str(row[0]) for row in await self.db.rows("PRAGMA integrity_check(10)")]
        orphans = await self.db.rows("PRAGMA foreign_key_check")
        return [line for line in found if line != "ok"] + [
            f"row {row[1]} of {row[0]} refers to a missing row of {row[2]}" for row in orphans[:10]
        ]


def _memos(path: Path) -> list[tuple[str, str]]:
    uri = f"{sqlite_uri(path.absolute())}?mode=rw"
    with tolerated("reading the memos", sqlite3.Error, OSError):
        if path.exists():
            with closing(sqlite3.connect(uri, uri=True)) as source:
                return source.execute("SELECT key, value FROM memos").fetchall()
    return []
