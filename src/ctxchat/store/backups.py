"""The copies of the database that are made before a migration."""

import glob
import sqlite3
from contextlib import closing
from pathlib import Path

from ctxchat.core.paths import sqlite_uri
from ctxchat.core.writing import PRIVATE, remove_partials, replacing

_BUSY_S = 1.0
_FTS_TABLES = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE % USING fts5%'"


def back_up(database: Path, version: int) -> None:
    """Copy the database to a file named for its format. The caller holds the write lock."""
    remove_partials(database.parent)
    with (
        replacing(database.with_name(f"{database.name}.format-{version}.bak"), PRIVATE) as partial,
        closing(sqlite3.connect(database)) as source,
        closing(sqlite3.connect(partial)) as target,
    ):
        source.backup(target)


def erase_from_backups(database: Path, chat_id: str) -> list[Path]:
    """Take a chat out of every backup. Returns the files that may still hold its text."""
    backups = sorted(database.parent.glob(f"{glob.escape(database.name)}.format-*.bak"))
    unchanged = [backup for backup in backups if not _erase(backup, chat_id)]
    return unchanged + remove_partials(database.parent)


def _erase(backup: Path, chat_id: str) -> bool:
    """Delete a chat from one backup. Returns whether its text is gone."""
    uri = f"{sqlite_uri(backup.absolute())}?mode=rw"
    try:
        with closing(sqlite3.connect(uri, timeout=_BUSY_S, uri=True)) as connection:
            connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
            if not connection.execute("SELECT 1 FROM chats WHERE id = ?", [chat_id]).fetchall():
                return True
            with connection:
                connection.execute("DELETE FROM chats WHERE id = ?", [chat_id])
                # Each format has its own indexes, in which words are only marked as deleted.
                for (index,) in connection.execute(_FTS_TABLES).fetchall():
                    connection.execute(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
            (busy, _, _) = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            return not busy
    except sqlite3.Error:
        return False
