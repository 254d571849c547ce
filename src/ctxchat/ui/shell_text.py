"""Paths and commands as people write them for their platform's shell."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

WINDOWS = os.name == "nt"
MAX_ENTRIES = 5000


def words(text: str, *, windows: bool = WINDOWS) -> list[str]:
    """A command's words, without their quotes. Raises `ValueError` for an open quote."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if windows:
        # A backslash separates folders there, and an apostrophe is part of a name.
        lexer.escape, lexer.quotes = "", '"'
    return list(lexer)


def split_path(typed: str, *, windows: bool = WINDOWS) -> tuple[str, str, str]:
    """The folder with its closing separator, the start of a name, and the separator in use."""
    end = max(typed.rfind(separator) for separator in ("/\\" if windows else "/")) + 1
    folder = typed[:end]
    return folder, typed[end:], folder[-1:] or ("\\" if windows else "/")


def typed_path(text: str) -> Path:
    """As typed, or as a terminal writes a file that is dropped on it: quoted or escaped."""
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own raises for an unknown user)
    with suppress(ValueError):  # An open quote, which is then part of the name.
        if not os.path.lexists(path) and len(parts := words(text)) == 1:
            return path if parts[0] == text else typed_path(parts[0])
    return path


def paths(typed: str) -> Iterator[str]:
    """Completions. A folder that cannot be read has none."""
    folder, start, separator = split_path(typed)
    with suppress(OSError, ValueError), os.scandir(typed_path(folder or ".")) as entries:
        for entry in sorted(islice(entries, MAX_ENTRIES), key=lambda entry: entry.name.lower()):
            if entry.name.isprintable() and (start or not entry.name.startswith(".")):
                yield f"{folder}{entry.name}{separator if entry.is_dir() else ''}"
