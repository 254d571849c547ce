"""What differs on Windows and with other builds of SQLite, as far as any machine can check it."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest

from ctxchat.core.errors import StoreError
from ctxchat.core.paths import sqlite_uri
from ctxchat.provision.models.names import local_path
from ctxchat.store.store import Store
from ctxchat.ui.commands.editor import editor_command
from ctxchat.ui.shell_text import split_path, words

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it imitates Windows on POSIX")


async def test_an_old_sqlite_is_refused_before_a_file_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"needs 3\.35 or later.*another Python"):
        await Store.open(tmp_path / "chats.db")
    assert not (tmp_path / "chats.db").exists()


@pytest.mark.parametrize("missing", ["FTS5", "JSON"])
async def test_a_missing_extension_is_named(monkeypatch, missing):
    class Lacking(sqlite3.Connection):
        def execute(self, sql, *parameters):
            return super().execute(sql.replace(missing.lower(), "absent"), *parameters)

    monkeypatch.setattr(sqlite3, "connect", Lacking)
    with pytest.raises(StoreError, match=f"without {missing}"):
        await Store.open(None)


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"C:\Users\Ann Lee\a.db"), "file:///C:/Users/Ann%20Lee/a.db"),
        (PureWindowsPath(r"\\server\share\a.db"), "file:////server/share/a.db"),
        (PurePosixPath("/home/é/50%?#.db"), "file:///home/%C3%A9/50%25%3F%23.db"),
    ],
)
def test_a_path_as_a_sqlite_uri(path, uri):
    assert sqlite_uri(path) == uri


@posix_only
def test_sqlite_opens_a_unc_path(tmp_path):
    unc = PureWindowsPath(f"/{tmp_path}/a.db")
    assert unc.drive.startswith("\\\\")
    with closing(sqlite3.connect(sqlite_uri(unc), uri=True)) as connection:
        connection.execute("CREATE TABLE t (x)")
    assert (tmp_path / "a.db").exists()


@pytest.mark.parametrize(
    ("text", "windows", "expected"),
    [
        (r'"C:\My Files\a.txt"', True, [r"C:\My Files\a.txt"]),
        (r"\\server\O'Brien\#1.txt", True, [r"\\server\O'Brien\#1.txt"]),
        ('"C:\\My Files\\"', True, ["C:\\My Files\\"]),
        (r'"C:\A B\ed.exe" -w --in="D:\c d"', True, [r"C:\A B\ed.exe", "-w", r"--in=D:\c d"]),
        (r"my\ file 'and #2'", False, ["my file", "and #2"]),
    ],
)
def test_quotes_are_removed_as_the_platform_would(text, windows, expected):
    assert words(text, windows=windows) == expected


@pytest.mark.parametrize(
    ("typed", "windows", "expected"),
    [
        (r"C:\Users\An", True, ("C:\\Users\\", "An", "\\")),
        (r"C:\Users/An", True, ("C:\\Users/", "An", "/")),
        ("no", True, ("", "no", "\\")),
        (r"docs/a\b", False, ("docs/", r"a\b", "/")),
        ("", False, ("", "", "/")),
    ],
)
def test_completion_follows_the_separator_that_was_typed(typed, windows, expected):
    assert split_path(typed, windows=windows) == expected


def test_a_models_path_may_be_pasted_with_its_quotes(tmp_path):
    file = tmp_path / "my model.gguf"
    assert local_path(f'"{file}"') == local_path(f"'{file}'") == file.resolve()


def test_the_editor_is_run_by_the_path_that_was_found(monkeypatch):
    script = r"C:\VS Code\bin\code.cmd"
    monkeypatch.setattr(shutil, "which", {"code": script, script: script}.get)
    assert editor_command("code --wait") == [script, "--wait"]
    assert editor_command(script) == [script]
    for named in ("absent --wait", " "):
        with pytest.raises(ValueError, match="no such program"):
            editor_command(named)


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_make_run_on_windows_calls_only_python_and_echo():
    command = [shutil.which("make"), "--dry-run", "run", "OS=Windows_NT", "VENV=absent"]
    recipe = subprocess.check_output(command, cwd=Path(__file__).parents[2], env={}, text=True)
    programs = {words(line, windows=True)[0] for line in recipe.splitlines()}
    assert programs == {"python", "echo", "absent/Scripts/python", "absent/Scripts/ctxchat"}
    assert "/dev/" not in recipe and "-c '" not in recipe
