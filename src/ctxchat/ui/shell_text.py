"""Paths and commands as people write them for their platform's shell."""

import os
import shlex

WINDOWS = os.name == "nt"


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
