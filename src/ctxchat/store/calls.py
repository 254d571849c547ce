"""Every request that was sent, kept so that it can be rebuilt byte for byte.

A body is cut into pieces, about one for each message, and each piece is stored once. A link joins
a piece to the link before it, so a request that extends another adds only its new messages.
"""

import hashlib
import json
import re
import sqlite3
import time
import zlib
from dataclasses import asdict, replace

import aiosqlite
import msgspec

from ctxchat.core.log import tolerated
from ctxchat.core.records import Call, Usage
from ctxchat.store.database import Repository, Row, columns, insert, record, stored_json

# Where each message of an indented body starts, and where their list ends. JSON escapes the
# newlines inside strings, so no text can look like this. Any cut would be lossless anyway.
_CUT = re.compile(rb",?\n  \{\n|\n \]")
# A warm-up has one raw prompt in place of messages. It is cut into runs of whole lines.
_PROMPT = re.compile(rb'\n "prompt": ".*')
_LINES = re.compile(rb".{400}.*?(?:\\n|$)")


def cut(body: bytes) -> list[bytes]:
    starts = [0, *(match.start() for match in _CUT.finditer(body))]
    if prompt := _PROMPT.search(body):
        starts = sorted({*starts, *(run.end() for run in _LINES.finditer(body, *prompt.span()))})
    return [body[a:b] for a, b in zip(starts, [*starts[1:], len(body)], strict=True)]


def usage_json(usage: Usage) -> str:
    return json.dumps({key: value for key, value in asdict(usage).items() if value is not None})


def call_row(chat_id: str, call: Call, link_id: int) -> Row:
    row = columns(call, "kind", "path", "model", "strategy", "created")
    usage = usage_json(call.usage)
    row["blocks"] = zlib.compress(msgspec.json.encode(call.blocks)) if call.blocks else None
    quoted = {b.source.message_id: b.source.chat for b in call.blocks if b.source.chat}
    row["quoted"] = json.dumps(quoted) if quoted else None
    return row | {"chat_id": chat_id, "num_ctx": call.window, "link_id": link_id, "usage": usage}


async def link_body(connection: aiosqlite.Connection, chat_id: str, body: bytes) -> int:
    """Store whatever is new in a body. Returns its last link."""
    pieces = [(hashlib.sha256(piece).digest(), piece) for piece in cut(body)]
    await connection.executemany(
        "INSERT OR IGNORE INTO pieces (chat_id, hash, data) VALUES (?, ?, ?)",
        [(chat_id, digest, piece) for digest, piece in pieces],
    )
    rows = await connection.execute_fetchall(
        "SELECT lower(hex(hash)), id FROM pieces WHERE chat_id = ?"
        f" AND hash IN ({','.join('?' * len(pieces))})",
        [chat_id, *(digest for digest, _ in pieces)],
    )
    ids = {row[0]: row[1] for row in rows}
    chain = [ids[digest.hex()] for digest, _ in pieces]
    # Few round trips, since this runs between Enter and the request.
    ((depth, link, newest),) = await connection.execute_fetchall(
        """WITH RECURSIVE
             chain(depth, piece) AS MATERIALIZED (SELECT key, value FROM json_each(?)),
             known(depth, link) AS (
               SELECT 0, 0
               UNION ALL
               SELECT known.depth + 1, links.id FROM known JOIN chain USING (depth)
               JOIN links ON links.piece_id = chain.piece AND links.previous = known.link)
           SELECT max(depth), link, (SELECT coalesce(max(id), 0) FROM links) FROM known""",
        [json.dumps(chain)],
    )
    added = []
    for new, piece_id in enumerate(chain[depth:], newest + 1):
        added.append((new, piece_id, link))
        link = new
    await connection.executemany("INSERT INTO links VALUES (?, ?, ?)", added)
    return int(link)


class Calls(Repository):
    async def add(self, chat_id: str, call: Call, body: bytes) -> Call:
        """Keep a call. Its `id` and `created` are set here."""
        call = replace(call, created=time.time())
        async with self._db.write() as connection:
            link = await link_body(connection, chat_id, body)
            call_id = await insert(connection, "calls", call_row(chat_id, call, link))
        return replace(call, id=call_id)

    async def set_usage(self, call_id: int, usage: Usage) -> None:
        await self._db.run("UPDATE calls SET usage = ? WHERE id = ?", [usage_json(usage), call_id])

    async def get(self, call_id: int) -> Call | None:
        rows = await self._db.rows("SELECT * FROM calls WHERE id = ?", [call_id])
        return _call(rows[0]) if rows else None

    async def newest(self) -> int | None:
        """The id of the last call made for any chat."""
        newest: int | None = (await self._db.rows("SELECT max(id) FROM calls"))[0][0]
        return newest

    async def of_chat(self, chat_id: str, *, blocks: bool = True) -> list[Call]:
        """Oldest first. A list for the screen is quicker without their `blocks`."""
        rows = await self._db.rows("SELECT * FROM calls WHERE chat_id = ? ORDER BY id", [chat_id])
        return [_call(row, blocks) for row in rows]

    async def body(self, call_id: int) -> bytes:
        rows = await self._db.rows(
            """WITH RECURSIVE chain(piece, previous, depth) AS (
                 SELECT piece_id, previous, 0 FROM links
                 WHERE id = (SELECT link_id FROM calls WHERE id = ?)
                 UNION ALL
                 SELECT piece_id, links.previous, depth + 1
                 FROM chain JOIN links ON links.id = chain.previous)
               SELECT data FROM chain JOIN pieces ON pieces.id = piece ORDER BY depth DESC""",
            [call_id],
        )
        return b"".join(row[0] for row in rows)


def _call(row: sqlite3.Row, with_blocks: bool = True) -> Call:
    blocks = ()
    if with_blocks and row["blocks"]:
        with tolerated("reading a call's blocks", zlib.error, ValueError):
            blocks = json.loads(zlib.decompress(row["blocks"]))
    return record(Call, row, window=row["num_ctx"], usage=stored_json(row["usage"]), blocks=blocks)
