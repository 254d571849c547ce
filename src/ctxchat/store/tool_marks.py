"""Which of the servers' tools a chat has turned off, pinned, or allowed to run unasked."""

from collections.abc import Iterable
from typing import Literal

from ctxchat.store.database import Repository

Mark = Literal["off", "pinned", "allowed"]


class ToolMarks(Repository):
    async def of_chat(self, chat_id: str) -> set[tuple[Mark, str]]:
        rows = await self._db.rows("SELECT mark, tool FROM tool_marks WHERE chat_id = ?", [chat_id])
        return {(row[0], row[1]) for row in rows}

    async def change(self, chat_id: str, mark: Mark, tools: Iterable[str], on: bool) -> None:
        add = "INSERT OR IGNORE INTO tool_marks VALUES (?, ?, ?)"
        remove = "DELETE FROM tool_marks WHERE chat_id = ? AND mark = ? AND tool = ?"
        async with self._db.write() as connection:
            await connection.executemany(add if on else remove, [(chat_id, mark, t) for t in tools])
