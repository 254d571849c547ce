"""The message tree."""

import asyncio
import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Literal

from ctxchat.core.records import Attachment, Message
from ctxchat.store.database import Repository, Row, columns, insert, insert_all, record, stored_json
from ctxchat.store.drafts import drop_sent_draft

PAGE = 500


def message_row(chat_id: str, message: Message) -> Row:
    """A message's row. It has no `role`, which the table computes from `side` and `tool_name`."""
    place = columns(message, "parent_id", "created", "pinned", "excluded")
    origin = columns(message, "model", "strategy", "call_id", "tool_call_id")
    speaker = {
        "side": "user" if message.role == "user" else "assistant",
        "tool_name": message.tool_name if message.role == "tool" else None,
    }
    return {"chat_id": chat_id} | place | origin | speaker | _streamed_columns(message)


def _streamed_columns(message: Message) -> Row:
    """The columns that change while a reply streams."""
    calls = [asdict(call) for call in message.tool_calls]
    calls_json = json.dumps(calls, ensure_ascii=False) if calls else None
    return columns(message, "state", "content", "thinking") | {"tool_calls": calls_json}


def attachment_rows(message: Message) -> list[Row]:
    return [{"message_id": message.id, **asdict(file)} for file in message.attachments]


class Messages(Repository):
    """The queries for messages, their attachments and their token counts."""

    async def add(self, chat_id: str, message: Message) -> tuple[Message, int | None]:
        """Store a message as the chat's new head. Returns it with its id, and the old head."""
        message = replace(message, created=time.time())
        async with self._db.write() as connection:
            heads = await self._db.rows("SELECT head_id FROM chats WHERE id = ?", [chat_id])
            new_id = await insert(connection, "messages", message_row(chat_id, message))
            message = replace(message, id=new_id)
            await insert_all(connection, "attachments", attachment_rows(message))
            await connection.execute(
                "UPDATE chats SET head_id = ?, updated = ? WHERE id = ?",
                [message.id, message.created, chat_id],
            )
            if message.role == "user":
                # In the same transaction, so that a crash leaves the text as a draft or a message.
                await drop_sent_draft(connection, chat_id, message.content)
        return message, heads[0][0]

    async def start_ids_after(self, last_id: int) -> None:
        """For a store that has had no message yet."""
        await self._db.run("INSERT INTO sqlite_sequence VALUES ('messages', ?)", [last_id])

    async def update(self, reply: Message) -> None:
        """Store the text and the state of a reply that is being written."""
        await self._db.run(
            "UPDATE messages SET content = :content, thinking = :thinking, state = :state,"
            " tool_calls = :tool_calls WHERE id = :id",
            _streamed_columns(reply) | {"id": reply.id},
        )

    async def mark_cut_off(self, chat_id: str) -> None:
        """Mark the chat's streaming replies as cut off. A running writer sets its own back."""
        await self._db.run(
            "UPDATE messages SET state = 'cut_off' WHERE chat_id = ? AND state = 'streaming'",
            [chat_id],
        )

    async def unfinished_results(self, chat_id: str, tool: str) -> list[int]:
        """The ids of a tool's results whose calls were interrupted."""
        rows = await self._db.rows(
            "SELECT id FROM messages"
            " WHERE chat_id = ? AND role = 'tool' AND tool_name = ? AND state != 'complete'",
            [chat_id, tool],
        )
        return [row[0] for row in rows]

    async def flag(self, ids: Iterable[int], name: Literal["pinned", "excluded"], on: bool) -> None:
        await self._db.run(
            f"UPDATE messages SET {name} = ? WHERE id IN (SELECT value FROM json_each(?))",
            [on, json.dumps(list(ids))],
        )

    async def page(self, last_id: int | None, limit: int = PAGE) -> list[Message]:
        """Up to `limit` messages of the branch that ends at `last_id`, oldest first."""
        rows = await self._db.rows(
            """WITH RECURSIVE branch(id) AS (
                 SELECT ? UNION ALL
                 SELECT parent_id FROM messages JOIN branch USING (id) LIMIT ?)
               SELECT m.*, usage
               FROM branch JOIN messages m USING (id) LEFT JOIN calls ON calls.id = call_id
               ORDER BY m.id""",
            [last_id, limit],
        )
        return await self._with_attachments(rows)

    async def of_chat(self, chat_id: str) -> list[Message]:
        """The messages of every branch, oldest first, without their usage."""
        sql = "SELECT *, NULL AS usage FROM messages WHERE chat_id = ? ORDER BY id"
        return await self._with_attachments(await self._db.rows(sql, [chat_id]))

    async def _with_attachments(self, rows: list[sqlite3.Row]) -> list[Message]:
        files = defaultdict(list)
        for owner, name, kind, content, as_passages in await self._db.rows(
            "SELECT message_id, name, kind, content, as_passages FROM attachments"
            " WHERE message_id IN (SELECT value FROM json_each(?)) ORDER BY id",
            [json.dumps([row[0] for row in rows])],
        ):
            files[owner].append(Attachment(name, kind, content, bool(as_passages)))
        return [_message(row, tuple(files.get(row[0], ()))) for row in rows]

    async def branch(self, last_id: int | None) -> list[Message]:
        """The whole branch that ends at `last_id`, read a page at a time."""
        messages: list[Message] = []
        while page := await self.page(last_id):
            messages[:0] = page
            last_id = page[0].parent_id
            await asyncio.sleep(0)
        return messages

    async def forks(self, chat_id: str) -> dict[int | None, tuple[int, ...]]:
        """The children of each message that has more than one, oldest first."""
        rows = await self._db.rows(
            "SELECT parent_id, json_group_array(id) FROM messages WHERE chat_id = ?"
            " GROUP BY parent_id HAVING count(*) > 1",
            [chat_id],
        )
        return {row[0]: tuple(sorted(json.loads(row[1]))) for row in rows}

    async def newest_below(self, message_id: int) -> int:
        """The latest message that descends from this one, or itself."""
        rows = await self._db.rows(
            """WITH RECURSIVE below(id) AS (
                 SELECT ? UNION ALL SELECT m.id FROM messages m JOIN below ON parent_id = below.id)
               SELECT max(id) FROM below""",
            [message_id],
        )
        return int(rows[0][0])

    async def counts(self, chat_id: str, counter: str) -> dict[int, int]:
        """The stored token count of each message, by id, for one counter."""
        rows = await self._db.rows(
            "SELECT id, tokens FROM messages JOIN token_counts ON message_id = id"
            " WHERE chat_id = ? AND meter = ?",
            [chat_id, counter],
        )
        return {row[0]: row[1] for row in rows}

    async def keep_counts(self, counter: str, counts: Mapping[int, int]) -> None:
        async with self._db.write() as connection:
            await connection.executemany(
                "INSERT OR REPLACE INTO token_counts VALUES (?, ?, ?)",
                [(message_id, counter, tokens) for message_id, tokens in counts.items()],
            )


def _message(row: sqlite3.Row, attachments: tuple[Attachment, ...]) -> Message:
    return record(
        Message,
        row,
        usage=stored_json(row["usage"]) if row["usage"] else None,
        attachments=attachments,
        tool_calls=stored_json(row["tool_calls"]) if row["tool_calls"] else (),
        tool_name=row["tool_name"] or "",
    )
