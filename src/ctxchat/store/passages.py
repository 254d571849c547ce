"""The index in which recall finds a chat's passages by their terms."""

import asyncio
import json
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ctxchat.context.recall.terms import INDEX_VERSION, indexed_passages
from ctxchat.core.errors import StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.records import Message, PassageId, Postings
from ctxchat.store.database import Database
from ctxchat.store.messages import Messages

BATCH = 300
BRIEF_CHARACTERS = 40_000
MOST_FOUND = 1500
"""For each term, the newest passages that have it. A commoner term says little by itself."""
TERMS_KEPT = 300

_FIELDS = ", ".join(f"json_extract(value, '$[{n}]')" for n in range(5))

Found = list[tuple[PassageId, int]]


class Backlog(NamedTuple):
    messages: int
    brief: bool
    """Indexing them takes so little time that a keystroke's preview can wait for it."""


class PassageIndex:
    def __init__(self, db: Database, messages: Messages) -> None:
        self._db, self._messages = db, messages
        self._indexing = asyncio.Lock()
        self._version_checked = False
        self._cached_for: object = None
        self._size = (0, 1.0)
        self._found: dict[str, tuple[int, Found]] = {}
        """By term. Most of a draft's terms are those of the keystroke before."""

    async def postings(self, chat_id: str, terms: Iterable[str]) -> Postings:
        """Where each term stands in the chat, on any branch, as far as the chat is indexed."""
        ((newest,),) = await self._db.rows("SELECT max(id) FROM passages")
        if self._cached_for != (chat_id, newest) or len(self._found) > TERMS_KEPT:
            ((count, mean),) = await self._db.rows(
                "SELECT count(*), avg(length) FROM messages JOIN passages"
                " ON message_id = messages.id WHERE chat_id = ?",
                [chat_id],
            )
            self._cached_for, self._size, self._found = (chat_id, newest), (count, mean or 1.0), {}
        size, cache, found = self._size, self._found, {}
        for term in terms:
            found[term] = cache[term] = cache.get(term) or await self._look_up(chat_id, term)
        frequency = {term: count for term, (count, _) in found.items()}
        return Postings(*size, frequency, {term: rows for term, (_, rows) in found.items()})

    async def backlog(self, chat_id: str) -> Backlog:
        """What is left to index in the chat."""
        with tolerated("checking the index's version", StoreError):
            await self._check_version()
        ((messages, characters),) = await self._db.rows(
            "SELECT (SELECT count(*) FROM passage_queue WHERE chat_id = ?1), total(length(content)"
            " + (SELECT total(length(content)) FROM attachments"
            " WHERE message_id = messages.id AND kind = 'text'))"
            " FROM messages WHERE id IN"
            " (SELECT message_id FROM passage_queue WHERE chat_id = ?1 LIMIT ?2)",
            [chat_id, BATCH],
        )
        return Backlog(messages, messages < BATCH and characters < BRIEF_CHARACTERS)

    async def catch_up(self, chat_id: str, progress: Callable[[int], None] | None = None) -> None:
        """Index the chat's queued messages. `progress` gets the number that are left."""
        # A database that cannot be written to is searched as it is.
        with tolerated("indexing passages", StoreError):
            while left := (await self.backlog(chat_id)).messages:
                if progress:
                    progress(left)
                await self._index_batch(chat_id)

    async def purge(self) -> None:
        """Rewrite the index, in which a deleted passage's terms are only marked as deleted."""
        await self._db.run("INSERT INTO passage_terms (passage_terms) VALUES ('optimize')")
        self._cached_for = None

    async def _look_up(self, chat_id: str, term: str) -> tuple[int, Found]:
        query = f'"{_chat_term(chat_id)}" AND "{term}"'
        rows = await self._db.rows(
            "SELECT message_id, file, number, length FROM passage_terms(?)"
            " CROSS JOIN passages ON id = passage_terms.rowid"
            " ORDER BY passage_terms.rowid DESC LIMIT ?",
            [query, MOST_FOUND],
        )
        count = len(rows)
        if count == MOST_FOUND:
            ((count,),) = await self._db.rows("SELECT count(*) FROM passage_terms(?)", [query])
        return count, [(PassageId(row[0], row[1], row[2]), row[3]) for row in rows]

    async def _check_version(self) -> None:
        if self._version_checked:
            return
        rows = await self._db.rows("SELECT value FROM memos WHERE key = 'passages'")
        if not rows or rows[0][0] != str(INDEX_VERSION):
            async with self._db.write() as connection:
                await connection.execute(
                    "INSERT OR IGNORE INTO passage_queue SELECT id, chat_id FROM messages"
                    " WHERE id IN (SELECT message_id FROM passages)"
                )
                await connection.execute(
                    "INSERT OR REPLACE INTO memos VALUES ('passages', ?)", [str(INDEX_VERSION)]
                )
        self._version_checked = True

    async def _index_batch(self, chat_id: str) -> None:
        async with self._indexing:
            queued = await self._db.rows(
                "SELECT message_id FROM passage_queue WHERE chat_id = ? ORDER BY 1 LIMIT ?",
                [chat_id, BATCH],
            )
            ids = [row[0] for row in queued]
            rows = await asyncio.to_thread(_rows, chat_id, await self._messages.by_id(ids))
            async with self._db.write() as connection:
                these = "message_id IN (SELECT value FROM json_each(?))"
                await connection.execute(f"DELETE FROM passages WHERE {these}", [json.dumps(ids)])
                # One statement, since FTS5 writes a new segment after each.
                await connection.execute(
                    "INSERT INTO passages (message_id, file, number, length, terms)"
                    f" SELECT {_FIELDS} FROM json_each(?)",
                    [rows],
                )
                await connection.execute(
                    f"DELETE FROM passage_queue WHERE {these}", [json.dumps(ids)]
                )
            self._cached_for = None


def _chat_term(chat_id: str) -> str:
    return f"ⅽhat{chat_id.encode().hex()}"


def _rows(chat_id: str, messages: Sequence[Message]) -> str:
    rows = [
        (*id_, len(terms), " ".join([_chat_term(chat_id), *terms]))
        for message in messages
        for id_, terms in indexed_passages(message)
    ]
    return json.dumps(rows, ensure_ascii=False)
