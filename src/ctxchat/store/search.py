"""Full-text search: within a chat for recall, and across chats for the user."""

import asyncio
import heapq
import math
from collections import defaultdict
from dataclasses import dataclass

from ctxchat.core.errors import StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.records import Match, Role
from ctxchat.store import search_query
from ctxchat.store.database import Database
from ctxchat.store.embeddings import Embeddings
from ctxchat.store.search_query import WordQuery

BATCH = 500
BATCH_CHARACTERS = 1_000_000
LAST_ID = 2**63 - 1
MAX_SCORED_ROWS = 5_000
"""Scoring takes time for each row, so a draft's commonest words are left out beyond this."""


@dataclass(frozen=True, slots=True)
class Hit:
    chat_id: str
    chat_name: str
    message_id: int
    role: Role
    snippet: str


class Search:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._indexing = asyncio.Lock()
        self.embeddings = Embeddings(db)

    async def matches(self, chat_id: str, text: str, limit: int) -> list[Match]:
        """The chat's messages, on any branch, that share words with the text. Best first."""
        queries = await asyncio.to_thread(search_query.word_queries, text)
        if not queries:
            return []
        await self.catch_up(chat_id)
        ((size, first, last),) = await self._db.rows(
            "SELECT count(*), min(id), max(id) FROM messages WHERE chat_id = ?", (chat_id,)
        )
        ((all_messages,),) = await self._db.rows("SELECT count(*) FROM search_words_docsize")
        counts = {query: await self._count(query, first, last) for query in queries}
        scores: defaultdict[int, float] = defaultdict(float)
        found: defaultdict[int, set[WordQuery]] = defaultdict(set)
        scored = 0
        for query in sorted(filter(counts.__getitem__, queries), key=counts.__getitem__):
            if scored and scored + min(counts[query], size) > MAX_SCORED_ROWS:
                break
            rows = await self._scored(query, chat_id, first, last)
            scored += len(rows)
            total = await self._count(query, 0, LAST_ID)
            # FTS5 takes a word's rarity from every chat, but what counts is its rarity in this one.
            scale = _rarity(len(rows), size) / _rarity_to_fts5(total, all_messages)
            for message_id, score in rows:
                scores[message_id] += score * scale
                found[message_id].add(query)
        best = heapq.nlargest(limit, scores, key=lambda id_: (scores[id_], id_))
        return [
            Match(id_, scores[id_], tuple(q.word for q in queries if q in found[id_]))
            for id_ in best
        ]

    async def find(self, query: str, limit: int) -> list[Hit]:
        """Messages of any chat that have every word, the last one as a prefix. Newest first."""
        typed = search_query.typed_words(query)
        if not typed:
            return []
        await self.catch_up()
        rows = await self._db.rows(
            """SELECT chat_id, name, messages.id, role, content
               FROM (SELECT rowid AS id FROM search_words(?) ORDER BY rowid DESC LIMIT ?)
               JOIN messages USING (id) JOIN chats ON chats.id = chat_id
               ORDER BY messages.id DESC""",
            (search_query.every_word(typed), limit),
        )
        return await asyncio.to_thread(
            lambda: [Hit(r[0], r[1], r[2], r[3], search_query.snippet(r[4], typed)) for r in rows]
        )

    async def catch_up(self, chat_id: str | None = None) -> None:
        """Index the queued messages of one chat, or of all."""
        # A database that cannot be written to is searched as it is.
        with tolerated("indexing for search", StoreError):
            while await self._index_batch(chat_id):
                pass

    async def purge(self) -> None:
        """Rewrite the indexes, in which a deleted message's words are only marked as deleted."""
        async with self._db.write() as connection:
            for index in ("search_words", "search_stems"):
                await connection.execute(f"INSERT INTO {index} ({index}) VALUES ('optimize')")

    async def _index_batch(self, chat_id: str | None) -> bool:
        async with self._indexing:
            queued = await self._db.rows(
                """SELECT id, length(content) FROM search_queue CROSS JOIN messages
                   ON id = message_id WHERE ?1 IS NULL OR chat_id = ?1 LIMIT ?2""",
                (chat_id, BATCH),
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
        async with self._db.write() as connection:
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

    async def _count(self, query: WordQuery, first: int, last: int) -> int:
        """How many messages with an id in this range have the word."""
        ((count,),) = await self._db.rows(
            f"SELECT count(*) FROM {query.index}(?) WHERE rowid BETWEEN ? AND ?",
            (query.match, first, last),
        )
        return int(count)

    async def _scored(
        self, query: WordQuery, chat_id: str, first: int, last: int
    ) -> list[tuple[int, float]]:
        rows = await self._db.rows(
            f"""SELECT id, -bm25({query.index}) FROM {query.index}(?)
                CROSS JOIN messages ON id = {query.index}.rowid
                WHERE {query.index}.rowid BETWEEN ? AND ? AND chat_id = ?
                ORDER BY {query.index}.rowid DESC LIMIT ?""",
            (query.match, first, last, chat_id, MAX_SCORED_ROWS),
        )
        return [(message_id, score) for message_id, score in rows]


def _rarity(having: int, among: int) -> float:
    return math.log(1 + (among - having + 0.5) / (having + 0.5))


def _rarity_to_fts5(having: int, among: int) -> float:
    return max(1e-6, math.log((max(among - having, 0) + 0.5) / (having + 0.5)))
