"""Opening a SQLite database, and reading and writing its rows."""

import asyncio
import json
import os
import sqlite3
import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any, TypeVar

import aiosqlite
import msgspec

from ctxchat.core.errors import StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.paths import private_folder, sqlite_uri
from ctxchat.core.writing import PRIVATE
from ctxchat.store.errors import (
    as_store_errors,
    damage_message,
    is_storage_fault,
    primary_code,
    read_only_message,
)
from ctxchat.store.schema import CHATS, Schema

Record = TypeVar("Record")
Params = Sequence[Any] | Mapping[str, Any]
Row = dict[str, Any]
"""The values of a new row, by column."""

OLDEST_SQLITE = (3, 35)
"""The first version with `AS MATERIALIZED` and `RETURNING`."""
BUSY_S = 30.0
"""How long to wait for a lock that another process holds."""
_FLUSH_WAIT_MS = 1000
_EXTENSIONS = {"FTS5": "CREATE VIRTUAL TABLE probe USING fts5 (text)", "JSON": "SELECT json('1')"}
_PRAGMAS = """
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA synchronous = NORMAL;
    PRAGMA temp_store = MEMORY;
    PRAGMA journal_size_limit = 8000000;
"""


class Database:
    """The connection to the chats' database, for use from the event loop."""

    def __init__(
        self, connection: aiosqlite.Connection, path: Path | None, write_fault: str
    ) -> None:
        self.path = path
        self._connection = connection
        self._write_fault = write_fault
        self._writing = asyncio.Lock()

    @classmethod
    async def open(cls, path: Path | None) -> "Database":
        """Open or create the file. Without a path, the database is in memory."""
        with as_store_errors(path):
            # Opened outside aiosqlite, whose thread outlives a failure and prints a traceback.
            opened, write_fault = await asyncio.to_thread(connect, path, CHATS)
            opened.row_factory = sqlite3.Row
            connection = await aiosqlite.Connection(lambda: opened, iter_chunk_size=256)
        return cls(connection, path, write_fault)

    def check_writable(self) -> None:
        """Raise if this is only a copy of a file that could not be upgraded."""
        if self._write_fault:
            raise StoreError(self._write_fault)

    async def close(self) -> None:
        async with self._writing:
            with tolerated("closing the database", sqlite3.Error):
                await self._connection.close()

    async def rows(self, sql: str, params: Params = ()) -> list[sqlite3.Row]:
        with as_store_errors(self.path):
            return list(await self._connection.execute_fetchall(sql, params))

    @asynccontextmanager
    async def write(self, *, index_only: bool = False) -> AsyncIterator[aiosqlite.Connection]:
        """One transaction: all of it is stored, or none.

        With `index_only`, it writes only what can be rebuilt, so a copy in memory takes it too.
        """
        if not index_only:
            self.check_writable()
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
    """Insert a row, and return its id."""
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
    """Raise if this Python's SQLite is too old or lacks an extension that ctxchat needs."""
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


def connect(path: Path | None, schema: Schema) -> tuple[sqlite3.Connection, str]:
    """Open or create a private database file, in the schema's latest format.

    Returns the connection, and why nothing can be stored through it, which is usually empty.
    An older file that cannot be upgraded is left as it is, and a copy in memory is opened instead.
    Without a path, the database is new and in memory.
    """
    _check_sqlite()
    if path and not path.exists():
        private_folder(path.parent)
        # SQLite gives its side files the mode of this one.
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, PRIVATE))
    connection, write_fault = _open(path), ""
    try:
        if path:
            write_fault = _upgrade(connection, path, schema)
        else:
            schema.migrate(connection)
        if write_fault:
            with closing(connection) as original:
                connection = _open(None)
                original.backup(connection)
            schema.migrate(connection)
        connection.executescript(_PRAGMAS)
    except BaseException:
        connection.close()
        raise
    return connection, write_fault


def _upgrade(connection: sqlite3.Connection, path: Path, schema: Schema) -> str:
    """Bring a file to the latest format. Returns why an older one had to be left as it is."""
    version = schema.format_of(connection, path)
    is_older = 0 < version < schema.latest
    if is_older and not _is_writable(path):
        return read_only_message(path)
    try:
        if version == 0 and schema.shrinks:
            connection.execute("PRAGMA auto_vacuum = FULL")
        _use_wal(connection)
        if version < schema.latest:
            schema.migrate(connection, back_up_from=path)
    except (sqlite3.Error, OSError) as error:
        if not (is_older and is_storage_fault(error)):
            raise
        return (
            f"{path} can only be read, since it could not be backed up and upgraded ({error}). "
            "Free some space and check that its folder is writable, then start again."
        )
    return ""


def _open(path: Path | None) -> sqlite3.Connection:
    uri = ":memory:"
    if path:
        uri = sqlite_uri(path.absolute())
        # Even to read, SQLite would make its side files, unless told that nothing changes.
        if not (_is_writable(path) or path.with_name(f"{path.name}-wal").exists()):
            uri += "?immutable=1"
    return sqlite3.connect(
        uri, timeout=BUSY_S, isolation_level=None, check_same_thread=False, uri=True
    )


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def _use_wal(connection: sqlite3.Connection) -> None:
    # This pragma ignores the busy timeout when several processes create the file together.
    deadline = time.monotonic() + BUSY_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def stored_json(text: str) -> Any:
    """Parse a column of JSON. SQLite has no checksums, so damage to a value shows only here."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise StoreError(damage_message(None, "a value in it cannot be read")) from None


def record(kind: type[Record], row: sqlite3.Row, **fields: object) -> Record:
    """Build a record from a row's columns, with `fields` added or replaced."""
    stored = dict(zip(row.keys(), row, strict=True))  # Faster than dict(row), which looks each up.
    try:
        return msgspec.convert(stored | fields, kind, strict=False)
    except msgspec.ValidationError:
        raise StoreError(damage_message(None, "a value in it is of the wrong kind")) from None
