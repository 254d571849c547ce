"""Piped input, as a part of the message or as an attachment."""

import os
import select
import sys
from contextlib import suppress
from typing import NamedTuple

from ctxchat.core.decoding import decode_text
from ctxchat.core.display import byte_size
from ctxchat.core.errors import DraftTooLarge, UsageError
from ctxchat.core.limits import MAX_ATTACHMENT_BYTES, MAX_DRAFT_BYTES
from ctxchat.core.streams import has_piped_input
from ctxchat.transfer.attachments.sources import STDIN_PATHS

PASSAGES_ADVICE = (
    'To send only the relevant parts of the piped text, use: --attach - --passages "QUESTION".'
)


class Input(NamedTuple):
    """What a command was given besides TEXT."""

    attach: tuple[str, ...]
    piped_text: str = ""
    piped_file: bytes | None = None
    """What `-` stands for in `attach`."""


def read_input(attach: tuple[str, ...], *, has_text: bool, passages: bool) -> Input:
    """Piped input follows TEXT, unless it is attached or is all that `--passages` can mean."""
    if attaches_stdin(attach):
        return Input(attach, piped_file=read_piped_file())
    if passages and has_text and not attach:
        data = _read(MAX_ATTACHMENT_BYTES, expected=False)
        return Input(("-",), piped_file=data) if data.strip() else Input(())
    data = _read(MAX_DRAFT_BYTES, expected=not has_text)
    text = decode_text(data, "The piped input")
    return Input(attach, piped_text=text.removesuffix("\n").removesuffix("\r"))


def attaches_stdin(attach: tuple[str, ...]) -> bool:
    return any(path in STDIN_PATHS for path in attach)


def read_piped_file() -> bytes:
    data = _read(MAX_ATTACHMENT_BYTES, expected=True)
    if not data:
        raise UsageError("--attach - takes piped input, and there is none.", "Pipe something in.")
    return data


def _read(limit: int, *, expected: bool) -> bytes:
    """Standard input, unless it is a terminal. A long wait is explained unless it is `expected`."""
    if not has_piped_input():
        return b""
    if not expected and os.name == "posix":
        with suppress(OSError):
            if not select.select([sys.stdin], [], [], 3)[0]:
                print("ctxchat: waiting for piped input; add </dev/null if none.", file=sys.stderr)
    data = sys.stdin.buffer.read(limit + 1)
    if len(data) > limit:
        raise DraftTooLarge(
            f"The piped input is over the limit of {byte_size(limit)}. Send a part of it."
        )
    return data
