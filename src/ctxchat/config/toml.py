"""Reading a TOML file that a person wrote: the config, a theme or a scenario."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ctxchat.core.decoding import decode_text, with_unix_line_ends
from ctxchat.core.display import byte_size
from ctxchat.core.errors import CtxchatError, SettingError, UsageError
from ctxchat.core.limits import MAX_DRAFT_BYTES


def read_text(path: Path) -> str:
    """The file's text, with `\\n` for every kind of line end."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_DRAFT_BYTES + 1)
        if len(data) > MAX_DRAFT_BYTES:
            raise UsageError(f"{path} is over {byte_size(MAX_DRAFT_BYTES)}.", "Use a part of it.")
        # DOS tools end a file with Ctrl+Z.
        return with_unix_line_ends(_decode(data, path)).rstrip("\x1a")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from error
    except CtxchatError as error:
        raise UsageError(error.problem, error.advice) from error


def _decode(data: bytes, path: Path) -> str:
    """TOML is UTF-8 by its specification, so a launch need not import the encoding detector."""
    if b"\0" not in data:  # UTF-16 and binary data can be valid UTF-8 too.
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    return decode_text(data, str(path))


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise UsageError(f"{path} is nested too deeply to be read.") from error
    except ValueError as error:
        cause = str(error).replace("end of document", f"line {len(text.splitlines())}, the end")
        raise UsageError(f"{path} is not valid TOML: {cause}.") from error


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), path)


@contextmanager
def faults_in(path: Path) -> Iterator[None]:
    """Put the file's name before an error about one of its keys."""
    try:
        yield
    except SettingError as error:
        raise UsageError(f"{path}: {error.problem}", error.advice) from None
