"""The user's full-text search, across all chats."""

import asyncio
import sys
from dataclasses import dataclass

from ctxchat.core.errors import StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.records import Role
from ctxchat.store import search_query
from ctxchat.store.database import Database

BATCH = 500
BATCH_CHARACTERS = 1_000_000


@dataclass(frozen=True, slots=True)
class Hit:
    """A message that a search found."""

    chat_id: str
    chat_name: str
    message_id: int
    role: Role
    snippet: str


class Search:
    """The full-text index of messages. It is brought up to date before each search."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._indexing = asyncio.Lock()

    async def find(self, query: str, limit: int, project: str | None = None) -> list[Hit]:
        """Messages that have every word, the last one as a prefix. Newest first."""
        typed = search_query.typed_words(query)
        if not typed:
            return []
        await self.catch_up()
        rows = await self._db.rows(
            """SELECT chat_id, name, messages.id, role, content
               FROM (SELECT rowid AS id FROM search_words(?1)
                     WHERE ?3 IS NULL OR rowid IN (
                       SELECT messages.id FROM chats JOIN messages ON chats.id = chat_id
                       WHERE project = ?3)
                     ORDER BY rowid DESC LIMIT ?2)
               JOIN messages USING (id) JOIN chats ON chats.id = chat_id
               ORDER BY messages.id DESC""",
            (search_query.every_word(typed), min(limit, sys.maxsize), project),
        )
        return await asyncio.to_thread(
            lambda: [
                Hit(chat_id, name, message_id, role, search_query.snippet(content, typed))
                for chat_id, name, message_id, role, content in rows
            ]
        )

    async def catch_up(self) -> None:
        """Index the queued messages."""
        # A database that cannot be written to is searched as it is.
        with tolerated("indexing for search", StoreError):
            while await self._index_batch():
                pass

    async def purge(self) -> None:
        """Rewrite the index, in which a deleted message's words are only marked as deleted."""
        await self._db.run("INSERT INTO search_words (search_words) VALUES ('optimize')")

    async def _index_batch(self) -> bool:
        """Index some of the queued messages. Returns whether there were any."""
        async with self._indexing:
            queued = await self._db.rows(
                """SELECT id, length(content) FROM search_queue CROSS JOIN messages
                   ON id = message_id LIMIT ?""",
                [BATCH],
            )
            ids, characters = [], 0
            for message_id, length in queued:
                if characters < BATCH_CHARACTERS:
                    ids.append(message_id)
                    characters += length
            if ids:
                await self._index(ids)
            return bool(ids)

    async def _index(self, ids: list[int]) -> None:
        marks = ",".join("?" * len(ids))
        async with self._db.write(index_only=True) as connection:
            # Read again under the write lock: another process may have indexed or deleted some.
            rows = await connection.execute_fetchall(
                f"""SELECT id, content FROM search_queue JOIN messages ON id = message_id
                    WHERE message_id IN ({marks}) ORDER BY id""",
                ids,
            )
            values = await asyncio.to_thread(
                lambda: [value for id_, text in rows for value in (id_, search_query.indexed(text))]
            )
            if values:
                # One statement, since FTS5 writes a new segment after each.
                pairs = ",".join(["(?, ?)"] * (len(values) // 2))
                await connection.execute(f"INSERT INTO search_text VALUES {pairs}", values)
            await connection.execute(f"DELETE FROM search_queue WHERE message_id IN ({marks})", ids)
