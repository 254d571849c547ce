"""The database of captures. A capture is the calls of one run of `watch`."""

import asyncio
import sqlite3
import sys
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

import msgspec

from ctxchat.core.errors import StoreError, UsageError
from ctxchat.core.log import tolerated
from ctxchat.core.paths import Paths
from ctxchat.store.database import connect
from ctxchat.store.errors import as_store_errors
from ctxchat.store.schema import Schema, migrations_beside
from ctxchat.watch.captures import blobs
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report

T = TypeVar("T")

MAX_BYTES = 500_000_000
CAPTURES = Schema(migrations_beside(__file__), shrinks=True)
_QUOTING_CODES = ("no_history", "system_changed", "cache_broken")
"""The findings that may quote the call before theirs."""


@dataclass(frozen=True)
class Capture:
    """One run of `watch`, with the number of its calls and findings."""

    id: int
    started: float
    server: str
    program: str
    """The name of the command that was run, if any. Its arguments may hold credentials."""
    calls: int = 0
    findings: int = 0

    @classmethod
    def new(cls, server: str, program: str = "") -> "Capture":
        """A capture that starts now. Its id is 0 until it is stored."""
        return cls(0, time.time(), server, program)


def captures_file(paths: Paths) -> Path:
    return paths.data / "captures.db"


def bare_report(exchange: Exchange, why: str) -> Report:
    """The report of a call that was not analysed."""
    return Report(
        id=exchange.id,
        route=exchange.route,
        conversation=exchange.id,
        why_estimated=why,
        notes=(f"Nothing is known of this call, since {why}.",),
    )


class CaptureStore:
    """The database of captures. Without a path, it is in memory.

    Past `max_bytes`, the oldest calls are deleted. A call takes many small statements, so each
    transaction runs whole on one thread.
    """

    def __init__(self, path: Path | None, max_bytes: int = MAX_BYTES) -> None:
        self.path, self.max_bytes = path, max_bytes
        self._thread = ThreadPoolExecutor(1, "captures")
        self._db: sqlite3.Connection | None = None
        self._write_fault = ""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._db:
            with tolerated("closing the captures", sqlite3.Error):
                await asyncio.wrap_future(self._thread.submit(self._db.close))
        self._thread.shutdown(wait=False)

    async def captures(self) -> list[Capture]:
        """The captures that have calls, oldest first."""
        sql = """SELECT captures.id, started, server, program, count(*), sum(findings)
                 FROM captures JOIN calls ON capture = captures.id GROUP BY captures.id"""
        return await self._read(lambda db: [Capture(*row) for row in db.execute(sql)])

    async def numbered(self, capture: Capture) -> Capture:
        """Store a new capture, under an id that none has had."""
        row = capture.started, capture.server, capture.program
        sql = "INSERT INTO captures VALUES (NULL, ?, ?, ?)"
        return replace(
            capture, id=await self._write(lambda db: db.execute(sql, row).lastrowid or 0)
        )

    async def add(self, capture: Capture, exchange: Exchange) -> int:
        """Store a call. Returns how many old calls were deleted to make room."""

        def add(db: sqlite3.Connection) -> int:
            facts = msgspec.json.encode(exchange.without_bodies())
            bodies = exchange.body, exchange.forwarded, exchange.answer
            keys = [None if body is None else blobs.put(db, body) for body in bodies]
            # Another ctxchat may have deleted the capture while it was being written.
            db.execute(
                "INSERT OR IGNORE INTO captures VALUES (?, ?, ?, ?)",
                [capture.id, capture.started, capture.server, capture.program],
            )
            db.execute(
                "INSERT INTO calls VALUES (?, ?, 0, ?, ?, ?, ?, NULL)",
                [capture.id, exchange.id, facts, *keys],
            )
            return self._make_room(db)

        return await self._write(add)

    async def set_report(self, capture: int, report: Report) -> bool:
        """Store a call's report. Returns false, and stores nothing, if the call is not here."""

        def set_report(db: sqlite3.Connection) -> bool:
            if not _has_call(db, capture, report.id):
                return False
            # The analysis remembers the previous call even after it has been deleted.
            if report.previous and not _has_call(db, capture, report.previous):
                _put_report(db, capture, _without_quotes(report))
            else:
                _put_report(db, capture, report)
            self._make_room(db)
            return True

        return await self._write(set_report)

    async def exchange(self, capture: int, call: int) -> Exchange | None:
        def read(db: sqlite3.Connection) -> Exchange | None:
            sql = "SELECT facts, body, forwarded, answer FROM calls WHERE capture = ? AND id = ?"
            if not (row := db.execute(sql, [capture, call]).fetchone()):
                return None
            facts, body, forwarded, answer = row
            return replace(
                self._decoded(facts, Exchange),
                body=blobs.get(db, body),
                forwarded=forwarded and blobs.get(db, forwarded),
                answer=blobs.get(db, answer),
            )

        return await self._read(read)

    async def reports(
        self,
        capture: int,
        after: int | None = None,
        before: int | None = None,
        limit: int = 200,
        *,
        bare: bool = False,
    ) -> list[Report]:
        """A page, oldest first: the first ones `after` an id, or else the last `before` one.

        With `bare`, calls that have not been analysed are included.
        """

        def read(db: sqlite3.Connection) -> list[Report]:
            rows = db.execute(
                "SELECT report, facts FROM calls WHERE capture = ? AND id > ? AND id < ?"
                " AND (report IS NOT NULL OR ?)"
                f" ORDER BY id {'DESC' if after is None else 'ASC'} LIMIT ?",
                [capture, after or 0, before or sys.maxsize, bare, limit],
            ).fetchall()
            return [
                self._decoded(blobs.get(db, key), Report)
                if key
                else bare_report(self._decoded(facts, Exchange), "watch ended before its analysis")
                for key, facts in rows
            ]

        return sorted(await self._read(read), key=lambda report: report.id)

    async def delete(self, capture: int, calls: Collection[int] | None = None) -> None:
        """Remove some calls, or the whole capture, and leave none of their text in the files."""

        def delete(db: sqlite3.Connection) -> None:
            rows = db.execute("SELECT rowid, id FROM calls WHERE capture = ?", [capture])
            for rowid, call in rows.fetchall():
                if calls is None or call in calls:
                    _delete_call(db, rowid)
            if calls:
                self._remove_quotes(db, capture, calls)
            db.execute("DELETE FROM captures WHERE id NOT IN (SELECT capture FROM calls)")

        await self._write(delete)
        await self._run(lambda db: db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall())

    def _remove_quotes(self, db: sqlite3.Connection, capture: int, calls: Collection[int]) -> None:
        """Take the findings that quote these calls out of the other calls' reports."""
        sql = "SELECT report FROM calls WHERE capture = ? AND findings > 0"
        for (key,) in db.execute(sql, [capture]).fetchall():
            report = self._decoded(blobs.get(db, key), Report)
            if report.previous in calls:
                _put_report(db, capture, _without_quotes(report))

    def _make_room(self, db: sqlite3.Connection) -> int:
        """Delete the oldest calls until the database fits its limit. Returns how many."""
        used = """SELECT (page_count - freelist_count) * page_size
                  FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        deleted = 0
        while db.execute(used).fetchone()[0] > self.max_bytes:
            (oldest,) = db.execute("SELECT min(rowid) FROM calls").fetchone()
            if oldest is None:
                break
            _delete_call(db, oldest)
            deleted += 1
        return deleted

    def _decoded(self, text: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(text, type=kind)
        except msgspec.DecodeError:
            raise StoreError(f"{self.path} is damaged.", "Delete it to start afresh.") from None

    async def _read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await self._transaction(work, writes=False)

    async def _write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await self._transaction(work, writes=True)

    async def _transaction(self, work: Callable[[sqlite3.Connection], T], *, writes: bool) -> T:
        def run(db: sqlite3.Connection) -> T:
            if writes and self._write_fault:
                raise StoreError(self._write_fault)
            db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            with db:
                return work(db)

        return await self._run(run)

    async def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def run() -> T:
            with as_store_errors(self.path):
                if self._db is None:
                    self._db, self._write_fault = connect(self.path, CAPTURES)
                return work(self._db)

        return await asyncio.wrap_future(self._thread.submit(run))


async def list_captures(paths: Paths) -> list[Capture]:
    """The stored captures, oldest first."""
    if not captures_file(paths).exists():
        return []
    async with CaptureStore(captures_file(paths)) as store:
        return await store.captures()


async def find_capture(paths: Paths, capture_id: int | None) -> Capture:
    """The stored capture with this id, or without one the newest."""
    for capture in reversed(await list_captures(paths)):
        if capture_id in (None, capture.id):
            return capture
    which = "yet" if capture_id is None else capture_id
    raise UsageError(f"There is no capture {which}.", "`ctxchat watch --list` shows those kept.")


def _delete_call(db: sqlite3.Connection, rowid: int) -> None:
    sql = "DELETE FROM calls WHERE rowid = ? RETURNING body, forwarded, answer, report"
    (keys,) = db.execute(sql, [rowid]).fetchall()
    for key in filter(None, keys):
        blobs.release(db, key)


def _has_call(db: sqlite3.Connection, capture: int, call: int) -> bool:
    sql = "SELECT 1 FROM calls WHERE capture = ? AND id = ?"
    return bool(db.execute(sql, [capture, call]).fetchall())


def _put_report(db: sqlite3.Connection, capture: int, report: Report) -> None:
    """Store the report of a stored call, in place of any that it had."""
    where, call = "WHERE capture = ? AND id = ?", [capture, report.id]
    (old_key,) = db.execute(f"SELECT report FROM calls {where}", call).fetchone()
    key = blobs.put(db, msgspec.json.encode(report))
    findings = len(report.findings)
    db.execute(f"UPDATE calls SET report = ?, findings = ? {where}", [key, findings, *call])
    if old_key:
        blobs.release(db, old_key)


def _without_quotes(report: Report) -> Report:
    """The report without the findings that quote the previous call, which has been deleted."""
    kept = tuple(finding for finding in report.findings if finding.code not in _QUOTING_CODES)
    if kept == report.findings:
        return report
    note = f"Call {report.previous} is no longer stored, so findings that quoted it were removed."
    return replace(report, findings=kept, notes=(*report.notes, note))
