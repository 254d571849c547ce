"""Projects: their chats, their notes, and where those may be sent."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ctxchat.core.display import one_line, some_of
from ctxchat.core.records import Note
from ctxchat.store.database import Repository

MAX_NAMES = 5


class ChatVersion(NamedTuple):
    """One state of a chat. It changes whenever what other chats may recall from it does."""

    id: str
    name: str
    head_id: int | None
    revision: int


class Projects(Repository):
    """The queries for projects. The empty name stands for no project."""

    async def sizes(self) -> dict[str, int]:
        """How many chats each project has, the one last used first."""
        rows = await self._db.rows(
            "SELECT project, count(*) FROM chats WHERE project != ''"
            " GROUP BY project ORDER BY max(updated) DESC"
        )
        return {row[0]: row[1] for row in rows}

    async def move(self, chat_id: str, project: str) -> None:
        await self._db.run("UPDATE chats SET project = ? WHERE id = ?", [project, chat_id])

    async def versions(self, project: str) -> list[ChatVersion]:
        """The project's chats that have a message, the one last used last."""
        rows = await self._db.rows(
            "SELECT id, name, head_id, revision FROM chats"
            " WHERE project = ? AND head_id IS NOT NULL ORDER BY head_id",
            [project],
        )
        return [ChatVersion(*row) for row in rows]

    async def notes(self, project: str) -> tuple[Note, ...]:
        """The project's notes, and those for every chat."""
        sql = "SELECT id, text, project FROM shared_notes WHERE project IN ('', ?) ORDER BY id"
        return tuple(Note(*row) for row in await self._db.rows(sql, [project]))

    async def add_note(self, project: str, text: str) -> None:
        sql = "INSERT OR IGNORE INTO shared_notes (project, text) VALUES (?, ?)"
        await self._db.run(sql, [project, text])

    async def remove_note(self, note_id: int) -> None:
        await self._db.run("DELETE FROM shared_notes WHERE id = ?", [note_id])

    async def approved(self, project: str) -> set[str]:
        """The destinations that may get the project's chats and notes."""
        sql = "SELECT destination FROM approved_destinations WHERE project = ?"
        return {row[0] for row in await self._db.rows(sql, [project])}

    async def approve(self, project: str, destinations: Iterable[str]) -> None:
        await self._db.run(
            "INSERT OR IGNORE INTO approved_destinations SELECT ?, value FROM json_each(?)",
            [project, json.dumps(list(destinations))],
        )

    async def quoted_warning(self, chat_id: str, messages: Sequence[int] | None = None) -> str:
        """Names the chats whose recorded requests quote a chat, or these messages of it.

        Empty if there are none.
        """
        rows = await self._db.rows(
            """SELECT DISTINCT name FROM calls JOIN chats ON chats.id = chat_id, json_each(quoted) q
               WHERE quoted IS NOT NULL AND q.value = ?1 AND chat_id != ?1
               AND (?2 = 'null' OR CAST(q.key AS INTEGER) IN (SELECT value FROM json_each(?2)))""",
            [chat_id, json.dumps(messages)],
        )
        if not rows:
            return ""
        names = some_of([f"“{one_line(row[0], 60)}”" for row in rows], MAX_NAMES)
        chats = "that chat is" if len(rows) == 1 else "those chats are"
        return f"Passages of it remain in the recorded requests of {names}, until {chats} deleted."
