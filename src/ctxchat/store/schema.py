"""The formats of a database, and migrating it from one to the next."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ctxchat.core.errors import StoreError
from ctxchat.store.backups import back_up


@dataclass(frozen=True)
class Schema:
    """One kind of database. A file's format is the number of migrations that it has had."""

    migrations: Sequence[Path]
    application_id: int = 0
    """Marks a file as this kind of database."""
    shrinks: bool = False
    """Whether the file gets smaller when rows are deleted."""

    @property
    def latest(self) -> int:
        return len(self.migrations)

    def format_of(self, connection: sqlite3.Connection, path: Path) -> int:
        """The file's format, or 0 if it is empty. Raises if it is newer or of another kind."""
        version, application_id, tables = connection.execute(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if version > self.latest:
            raise StoreError(
                f"{path} was written by a newer ctxchat (format {version}; this one reads up to "
                f"{self.latest}) and was left as it is. Upgrade ctxchat to open it."
            )
        if tables and (version == 0 or application_id != self.application_id):
            raise StoreError(f"{path} is not a ctxchat database. Move it away, then try again.")
        return int(version)

    def migrate(self, connection: sqlite3.Connection, back_up_from: Path | None = None) -> None:
        """Apply the missing migrations in one transaction, after a backup if given the file."""
        # A table that a migration drops must not leave its text in free pages.
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("BEGIN IMMEDIATE")
        with connection:
            # Read under the lock: another process may have just done the work.
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if back_up_from and 0 < version < self.latest:
                back_up(back_up_from, version)
            for number, migration in enumerate(self.migrations[version:], version + 1):
                for statement in _statements(migration.read_text(encoding="utf-8")):
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {number}")
            connection.execute(f"PRAGMA application_id = {self.application_id}")


def migrations_beside(module_file: str) -> list[Path]:
    """The numbered files in the `migrations` folder beside a module, in order."""
    return sorted(Path(module_file).with_name("migrations").glob("*.sql"))


CHATS = Schema(migrations_beside(__file__), application_id=int.from_bytes(b"ctxc"))


def _statements(script: str) -> Iterator[str]:
    # executescript would commit first, and so give up the lock.
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
