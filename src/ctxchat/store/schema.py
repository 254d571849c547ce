"""Bringing a database up to this version's format, by the numbered files in `migrations/`."""

import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from ctxchat.core.errors import StoreError
from ctxchat.store.backups import back_up

APPLICATION_ID = int.from_bytes(b"ctxc")
BUSY_S = 30.0
MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))


def upgrade_file(connection: sqlite3.Connection, path: Path) -> None:
    """Check that the file is ours to use before anything is written to it."""
    version, application, tables = connection.execute(
        "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path} was written by a newer ctxchat (format {version}; this one reads up to "
            f"{len(MIGRATIONS)}) and was left as it is. Upgrade ctxchat to open it."
        )
    if tables and application != APPLICATION_ID:
        raise StoreError(f"{path} is not a ctxchat database. Move it away, then try again.")
    use_wal(connection)
    if version < len(MIGRATIONS):
        migrate(connection, path)


def migrate(connection: sqlite3.Connection, path: Path | None = None) -> None:
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        # Read under the lock: another process may have just done the work.
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if path and 0 < version < len(MIGRATIONS):
            back_up(path, version)
        for number, migration in enumerate(MIGRATIONS[version:], version + 1):
            for statement in _statements(migration.read_text(encoding="utf-8")):
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {number}")
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")


def use_wal(connection: sqlite3.Connection) -> None:
    # This pragma ignores the busy timeout when several processes create the file together.
    deadline = time.monotonic() + BUSY_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _statements(script: str) -> Iterator[str]:
    # executescript would commit first, and so give up the lock.
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
