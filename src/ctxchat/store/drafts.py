"""Unsent drafts. No process overwrites one that it has not seen, so a chat may have several."""

import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

import aiosqlite

from ctxchat.core.records import Attachment, Draft
from ctxchat.store.database import Repository, insert, insert_all, record


@dataclass(frozen=True, slots=True)
class SavedDraft:
    """A draft as one process last read or wrote it."""

    draft: Draft = field(default_factory=Draft)
    rows: tuple[tuple[int, int], ...] = ()
    """The id and revision of each row that it was read from or written to."""
    written: bool = False
    """Whether this process wrote it, as opposed to only reading it."""


class StoredDrafts(Repository):
    """The queries for drafts."""

    async def of_chat(self, chat_id: str) -> SavedDraft:
        """All of the chat's drafts as one."""
        rows = await self._db.rows("SELECT * FROM drafts WHERE chat_id = ? ORDER BY id", [chat_id])
        if not rows:
            return SavedDraft()
        files = await self._db.rows(
            "SELECT name, kind, content, as_passages FROM draft_attachments AS file"
            " JOIN drafts ON drafts.id = draft_id WHERE chat_id = ? ORDER BY file.id",
            [chat_id],
        )
        attachments = tuple(dict.fromkeys(record(Attachment, file) for file in files))
        draft = Draft(_joined(row["text"] for row in rows), attachments)
        return SavedDraft(draft, tuple((row["id"], row["revision"]) for row in rows))

    async def save(self, chat_id: str, draft: Draft, last: SavedDraft) -> SavedDraft:
        """Store `draft` in place of `last`. What another process has written since stays."""
        if draft == last.draft and (not last.written or await self._is_intact(last)):
            return last
        async with self._db.write() as connection:
            rows: tuple[tuple[int, int], ...] = ()
            same_files = len(last.rows) == 1 and draft.attachments == last.draft.attachments
            if draft != Draft() and same_files and await self._is_intact(last):
                # The usual case, after a key press. The files need not be written again.
                ((row_id, revision),) = last.rows
                await connection.execute(
                    "UPDATE drafts SET text = ?, revision = ? WHERE id = ?",
                    [draft.text, revision + 1, row_id],
                )
                rows = ((row_id, revision + 1),)
            else:
                await connection.executemany(
                    "DELETE FROM drafts WHERE id = ? AND revision = ?", last.rows
                )
                if draft != Draft():
                    rows = ((await _insert(connection, chat_id, draft), 0),)
            await _copy_to_chat(connection, chat_id)
        return SavedDraft(draft, rows, written=True)

    async def _is_intact(self, saved: SavedDraft) -> bool:
        """Whether no other process has changed or deleted the draft's rows."""
        sql = "SELECT 1 FROM drafts WHERE id = ? AND revision = ?"
        return all([await self._db.rows(sql, row) for row in saved.rows])


async def drop_sent_draft(connection: aiosqlite.Connection, chat_id: str, text: str) -> None:
    """Remove the draft that has become a message."""
    sql = "DELETE FROM drafts WHERE chat_id = ? AND text = ?"
    if (await connection.execute(sql, [chat_id, text])).rowcount:
        await _copy_to_chat(connection, chat_id)


async def replace_drafts(connection: aiosqlite.Connection, chat_id: str, draft: Draft) -> None:
    """Make this the chat's only draft."""
    await connection.execute("DELETE FROM drafts WHERE chat_id = ?", [chat_id])
    await _insert(connection, chat_id, draft)


async def _insert(connection: aiosqlite.Connection, chat_id: str, draft: Draft) -> int:
    row_id = await insert(connection, "drafts", {"chat_id": chat_id, "text": draft.text})
    files = ({"draft_id": row_id, **asdict(file)} for file in draft.attachments)
    await insert_all(connection, "draft_attachments", files)
    return row_id


async def _copy_to_chat(connection: aiosqlite.Connection, chat_id: str) -> None:
    """Keep the drafts' text in the chat's own row, where lists and exports read it."""
    sql = "SELECT text FROM drafts WHERE chat_id = ? ORDER BY id"
    text = _joined(row[0] for row in await connection.execute_fetchall(sql, [chat_id]))
    await connection.execute(
        "UPDATE chats SET draft = ?, updated = ? WHERE id = ?", [text, time.time(), chat_id]
    )


def _joined(texts: Iterable[str]) -> str:
    """The texts as paragraphs, without any text that is the start of another."""
    unique = list(dict.fromkeys(texts))
    return "\n\n".join(
        text for text in unique if not any(o != text and o.startswith(text) for o in unique)
    )
