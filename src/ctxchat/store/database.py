"""One SQLite connection: transactions, and SQLite's errors in words that a person can act on."""

import asyncio
import json
import os
import sqlite3
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import aiosqlite
import msgspec

from ctxchat.core.errors import ChatDeleted, StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.paths import private_folder, sqlite_uri
from ctxchat.store.schema import BUSY_S, migrate, upgrade_file

Record = TypeVar("Record")
Params = Sequence[Any] | Mapping[str, Any]
Row = dict[str, Any]
"""The values of a new row, by column."""

OLDEST_SQLITE = (3, 35)
"""The first with `AS MATERIALIZED`."""
_FLUSH_WAIT_MS = 1000
_EXTENSIONS = {"FTS5": "CREATE VIRTUAL TABLE probe USING fts5 (text)", "JSON": "SELECT json('1')"}


class Database:
    def __init__(self, connection: aiosqlite.Connection, path: Path | None) -> None:
        self.path = path
        self._connection = connection
        self._writing = asyncio.Lock()

    @classmethod
    async def open(cls, path: Path | None) -> "Database":
        """Open or create the file. Without a path, the database lives in memory alone."""
        with as_store_errors(path):
            # Opened outside aiosqlite, whose thread outlives a failure and prints a traceback.
            opened = await asyncio.to_thread(_connect, path)
            connection = await aiosqlite.Connection(lambda: opened, iter_chunk_size=256)
        return cls(connection, path)

    async def close(self) -> None:
        async with self._writing:
            with tolerated("closing the database", sqlite3.Error):
                await self._connection.close()

    async def rows(self, sql: str, params: Params = ()) -> list[sqlite3.Row]:
        with as_store_errors(self.path):
            return list(await self._connection.execute_fetchall(sql, params))

    @asynccontextmanager
    async def write(self) -> AsyncIterator[aiosqlite.Connection]:
        """One transaction: all of it is stored, or none."""
        async with self._writing:
            with as_store_errors(self.path):
                try:
                    await self._connection.execute("BEGIN IMMEDIATE")
                    yield self._connection
                    await self._connection.commit()
                except BaseException:
                    await asyncio.shield(self._connection.rollback())
                    raise

    async def run(self, sql: str, params: Params = ()) -> int:
        """A transaction of one statement. Returns the id of the row that it inserted, if any."""
        async with self.write() as connection:
            return (await connection.execute(sql, params)).lastrowid or 0

    async def flush(self) -> bool:
        """Empty the write-ahead log, which still holds whatever was just deleted.

        Returns whether it did, which it cannot while another program is in the middle of a read.
        """
        async with self._writing:
            await self.rows(f"PRAGMA busy_timeout = {_FLUSH_WAIT_MS}")
            try:
                ((busy, _, _),) = await self.rows("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                await self.rows(f"PRAGMA busy_timeout = {BUSY_S * 1000:.0f}")
        return not busy


class Repository:
    """The queries for one kind of record."""

    def __init__(self, db: Database) -> None:
        self._db = db


async def insert(connection: aiosqlite.Connection, table: str, row: Row) -> int:
    """Returns the new row's id."""
    return (await connection.execute(_insert_sql(table, row), row)).lastrowid or 0


async def insert_all(connection: aiosqlite.Connection, table: str, rows: Iterable[Row]) -> None:
    if listed := list(rows):
        await connection.executemany(_insert_sql(table, listed[0]), listed)


def _insert_sql(table: str, row: Row) -> str:
    return f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})"


def columns(source: object, *names: str) -> Row:
    """A record's fields, for the columns of the same names."""
    return {name: getattr(source, name) for name in names}


def _check_sqlite() -> None:
    """Python may be built with any SQLite, and an unfit one would fail in the middle of a chat."""
    found = f"This Python has SQLite {sqlite3.sqlite_version}"
    advice = "Install ctxchat with another Python, such as one from python.org, uv or conda-forge."
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        oldest = ".".join(map(str, OLDEST_SQLITE))
        raise StoreError(f"{found}, and ctxchat needs {oldest} or later.", advice)
    with closing(sqlite3.connect(":memory:")) as scratch:
        for name, statement in _EXTENSIONS.items():
            try:
                scratch.execute(statement)
            except sqlite3.OperationalError:
                raise StoreError(f"{found} without {name}, which ctxchat needs.", advice) from None


def _connect(path: Path | None) -> sqlite3.Connection:
    _check_sqlite()
    if path and not path.exists():
        private_folder(path.parent)
        # SQLite gives its side files the mode of this one.
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    connection = sqlite3.connect(
        _uri(path), timeout=BUSY_S, isolation_level=None, check_same_thread=False, uri=True
    )
    try:
        if path:
            upgrade_file(connection, path)
        else:
            migrate(connection)
        connection.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL;"
            "PRAGMA temp_store = MEMORY"
        )
    except BaseException:
        connection.close()
        raise
    connection.row_factory = sqlite3.Row
    return connection


def _uri(path: Path | None) -> str:
    if path is None:
        return ":memory:"
    writable = os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
    # Even to read, SQLite would make its side files, unless told that nothing changes.
    frozen = not (writable or path.with_name(f"{path.name}-wal").exists())
    return sqlite_uri(path.absolute()) + ("?immutable=1" if frozen else "")


@contextmanager
def as_store_errors(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError) as error:
        if getattr(error, "sqlite_errorcode", 0) != sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY:
            raise
        raise ChatDeleted from None
    except sqlite3.Error as error:
        raise StoreError(_explanation(error, path)) from None
    except OSError as error:
        raise StoreError(
            f"Cannot use {error.filename or path}: {error.strerror or error}. "
            "Fix that, or set CTXCHAT_HOME to a folder that you can write to, then try again."
        ) from None


def stored_json(text: str) -> Any:
    """SQLite has no checksums, so damage inside a value shows only when it is read."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise StoreError(_damaged(None, "a value in it cannot be read")) from None


def record(kind: type[Record], row: sqlite3.Row, **fields: object) -> Record:
    """A record with these `fields`, and its others from the columns of the same names."""
    stored = dict(zip(row.keys(), row, strict=True))  # Faster than dict(row), which looks each up.
    try:
        return msgspec.convert(stored | fields, kind, strict=False)
    except msgspec.ValidationError:
        raise StoreError(_damaged(None, "a value in it is of the wrong kind")) from None


def _damaged(path: Path | None, cause: object) -> str:
    return (
        f"The database {path or '(`ctxchat doctor` shows where)'} is damaged ({cause}) and was "
        "left as it is. Restore a backup, salvage it with sqlite3's .recover command, or move it "
        "away to start afresh."
    )


def _explanation(error: sqlite3.Error, path: Path | None) -> str:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_FULL:
        return f"The disk is full, so {path} cannot be written. Free some space, then try again."
    if code == sqlite3.SQLITE_IOERR:
        return (
            f"{path} cannot be read or written ({error}). The disk may be full or failing. "
            "Free some space, then try again."
        )
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
        return (
            f"{path} or its folder is read-only or cannot be opened. "
            "Make both writable, or set CTXCHAT_HOME to another folder, then start again."
        )
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return f"Another program has {path} locked. Let it finish or close it, then try again."
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return _damaged(path, error)
    # The one such error without a code comes from Python's decoding of a column, not from SQLite.
    if isinstance(error, sqlite3.OperationalError) and not code:
        return _damaged(path, "it holds text that is not UTF-8")
    return f"The database {path} failed: {error}. Run `ctxchat doctor`."
