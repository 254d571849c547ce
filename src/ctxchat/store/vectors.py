"""A vector for each passage and embedding model. It is erased with the passage's message."""

import json
from collections.abc import Iterable, Mapping, Sequence

from ctxchat.context.recall.terms import INDEX_VERSION
from ctxchat.core.records import PassageId
from ctxchat.store.database import Repository


class Vectors(Repository):
    async def save(self, model: str, vectors: Mapping[PassageId, tuple[bytes, bytes]]) -> None:
        """Each with its text's digest first. A message deleted meanwhile is passed over."""
        async with self._db.write() as connection:
            await connection.executemany(
                "INSERT OR REPLACE INTO passage_vectors"
                " SELECT id, ?, ?, ?, ?, ?, ? FROM messages WHERE id = ?",
                [
                    (model, INDEX_VERSION, file, number, digest, vector, message_id)
                    for (message_id, file, number), (digest, vector) in vectors.items()
                ],
            )

    async def of_messages(self, model: str, ids: Sequence[int]) -> dict[PassageId, bytes]:
        rows = await self._db.rows(
            "SELECT message_id, file, number, vector FROM passage_vectors"
            " WHERE message_id IN (SELECT value FROM json_each(?)) AND model = ? AND version = ?",
            [json.dumps(ids), model, INDEX_VERSION],
        )
        return {PassageId(row[0], row[1], row[2]): row[3] for row in rows}

    async def of_texts(self, model: str, digests: Iterable[bytes]) -> dict[bytes, bytes]:
        """By digest, from any chat."""
        wanted = list(digests)
        rows = await self._db.rows(
            "SELECT digest, vector FROM passage_vectors"
            f" WHERE digest IN ({', '.join('?' * len(wanted))}) AND model = ? GROUP BY digest",
            [*wanted, model],
        )
        return {row[0]: row[1] for row in rows}
