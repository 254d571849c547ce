"""One vector for each message and embedding model."""

from collections.abc import Mapping

from ctxchat.store.database import Repository

_LACKING = """FROM messages WHERE chat_id = ? AND state != 'streaming'
    AND NOT EXISTS (SELECT 1 FROM embeddings WHERE message_id = messages.id AND model = ?)"""


class Embeddings(Repository):
    async def lacking(self, chat_id: str, model: str, limit: int, length: int) -> dict[int, str]:
        """The first `length` characters of the newest messages that have no vector, by id."""
        rows = await self._db.rows(
            f"SELECT id, substr(content, 1, ?) {_LACKING} ORDER BY id DESC LIMIT ?",
            (length, chat_id, model, limit),
        )
        return {row[0]: row[1] for row in rows}

    async def remaining(self, chat_id: str, model: str) -> int:
        return int((await self._db.rows(f"SELECT count(*) {_LACKING}", (chat_id, model)))[0][0])

    async def save(self, model: str, vectors: Mapping[int, bytes]) -> None:
        async with self._db.write() as connection:
            # A message may have been deleted while the server worked on it.
            await connection.executemany(
                """INSERT OR IGNORE INTO embeddings (message_id, model, vector)
                   SELECT id, ?, ? FROM messages WHERE id = ?""",
                [(model, vector, message_id) for message_id, vector in vectors.items()],
            )

    async def since(self, chat_id: str, model: str, after: int) -> list[tuple[int, int, bytes]]:
        """Serial number, message id and vector, for the vectors stored after number `after`."""
        rows = await self._db.rows(
            """SELECT embeddings.id, message_id, vector
               FROM embeddings CROSS JOIN messages ON messages.id = message_id
               WHERE embeddings.id > ? AND embeddings.model = ? AND chat_id = ?
               ORDER BY embeddings.id""",
            (after, model, chat_id),
        )
        return [(row[0], row[1], row[2]) for row in rows]

    async def forget(self, model: str) -> None:
        await self._db.run("DELETE FROM embeddings WHERE model = ?", [model])
