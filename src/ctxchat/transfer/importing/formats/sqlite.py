"""Another program's SQLite file, opened so that nothing in it or beside it changes."""

import sqlite3
from pathlib import Path

from ctxchat.core.paths import sqlite_uri
from ctxchat.transfer.importing.formats.values import JsonObject

MAGIC = b"SQLite format 3\0"


class ForeignDatabase:
    def __init__(self, path: Path) -> None:
        path = path.resolve()
        with path.open("rb") as file:
            uses_log = file.read(19)[18:] == b"\2"
        # Even a read-only connection would create the log's files, unless told it has no need to.
        at_rest = uses_log and not path.with_name(f"{path.name}-wal").exists()
        uri = f"{sqlite_uri(path)}?mode=ro&immutable={at_rest:d}"
        self._connection = sqlite3.connect(uri, uri=True)
        self._connection.text_factory = lambda data: data.decode(errors="replace")

    def tables(self) -> frozenset[str]:
        rows = self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
        return frozenset(row["name"] for row in rows)

    def rows(self, sql: str, *parameters: object) -> list[JsonObject]:
        cursor = self._connection.execute(sql, parameters)
        names = [column[0].lower() for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def close(self) -> None:
        self._connection.close()
