"""What a chat remembers beside its messages: pinned notes and summaries."""

import json
import time
from collections.abc import Iterable
from dataclasses import astuple, replace

from ctxchat.core.records import Fact, Note, Summary
from ctxchat.store.database import Repository, Row, columns, insert, record, stored_json


class Notes(Repository):
    """The queries for pinned notes."""

    async def of_chat(self, chat_id: str) -> tuple[Note, ...]:
        sql = "SELECT id, text FROM notes WHERE chat_id = ? ORDER BY id"
        return tuple(Note(*row) for row in await self._db.rows(sql, [chat_id]))

    async def add(self, chat_id: str, text: str) -> Note:
        sql = "INSERT INTO notes (chat_id, text) VALUES (?, ?)"
        return Note(await self._db.run(sql, [chat_id, text]), text)

    async def remove(self, note_id: int) -> None:
        await self._db.run("DELETE FROM notes WHERE id = ?", [note_id])


def summary_row(chat_id: str, summary: Summary, created: float) -> Row:
    return columns(summary, "last_id", "gist", "edit", "source", "remark") | {
        "chat_id": chat_id,
        "facts": json.dumps(list(map(astuple, summary.facts)), ensure_ascii=False),
        "left_out": json.dumps(summary.without),
        "created": created,
    }


class StoredSummaries(Repository):
    """The queries for summaries."""

    async def marks(self, chat_id: str, scope: str | None = None) -> list[Summary]:
        """The summaries that may apply, without their text, which is enough to choose one."""
        rows = await self._db.rows(
            "SELECT id, last_id, left_out FROM summaries"
            " WHERE chat_id = ? AND (NOT retired OR scope = ?)",
            [chat_id, scope],
        )
        return [Summary(row[0], row[1], without=tuple(stored_json(row[2]))) for row in rows]

    async def get(self, summary_id: int) -> Summary:
        (row,) = await self._db.rows("SELECT * FROM summaries WHERE id = ?", [summary_id])
        facts = [Fact(*fact) for fact in stored_json(row["facts"])]
        return record(Summary, row, facts=facts, without=stored_json(row["left_out"]))

    async def add(self, chat_id: str, summary: Summary, scope: str | None = None) -> Summary:
        """Store a summary. With a `scope`, it applies only to calls that ask for that scope."""
        row = summary_row(chat_id, summary, time.time())
        row |= {"retired": scope is not None, "scope": scope}
        async with self._db.write() as connection:
            return replace(summary, id=await insert(connection, "summaries", row))

    async def drop_scoped(self, chat_id: str) -> None:
        """Delete the summaries that have a scope, which would hide a change to the chat's own."""
        sql = "DELETE FROM summaries WHERE chat_id = ? AND scope IS NOT NULL"
        await self._db.run(sql, [chat_id])

    async def retire(self, ids: Iterable[int]) -> None:
        """Stop using these summaries. They stay in the file, and in exports."""
        await self._db.run(
            "UPDATE summaries SET retired = 1 WHERE id IN (SELECT value FROM json_each(?))",
            [json.dumps(list(ids))],
        )
