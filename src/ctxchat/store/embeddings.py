"""One vector for each message and embedding model."""

from collections.abc import Mapping

from ctxchat.store.database import Repository


class Embeddings(Repository):
    async def save(self, model: str, vectors: Mapping[int, bytes]) -> None:
        async with self._db.write() as connection:
            # A message may have been deleted while the server worked on it.
            await connection.executemany(
                """INSERT OR REPLACE INTO embeddings (message_id, model, vector)
                   SELECT id, ?, ? FROM messages WHERE id = ?""",
                [(model, vector, message_id) for message_id, vector in vectors.items()],
            )

    async def of_chat(self, chat_id: str, model: str) -> dict[int, bytes]:
        rows = await self._db.rows(
            "SELECT message_id, vector FROM messages JOIN embeddings ON messages.id = message_id"
            " WHERE chat_id = ? AND embeddings.model = ?",
            [chat_id, model],
        )
        return {row[0]: row[1] for row in rows}
