"""The result and the size limits that all document converters share."""

import io
import zipfile
from collections import Counter
from typing import NamedTuple

from ctxchat.core.errors import CtxchatError

MAX_UNPACKED_BYTES = 100_000_000

PICTURE_DATA = r"data:image/[\w.+-]+;base64,[\w+/=]+"
"""The pattern of a picture that is embedded in text."""


class TooMuchText(CtxchatError):
    """A document's text passes the size limit."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} holds too much text.", "Attach a part of it.")


class Converted(NamedTuple):
    """A document's text, and a count of what the conversion left out."""

    text: str
    """As Markdown."""
    left_out: Counter[str]
    """How many of each thing are not in the text, by a singular noun such as "picture"."""


def check_unpacked_size(data: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise TooMuchText(name)


def xml_parts(data: bytes, name: str, max_bytes: int = MAX_UNPACKED_BYTES) -> dict[str, bytes]:
    """The XML files in an office document's zip, by their paths."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))]
        if sum(part.file_size for part in parts) > max_bytes:
            raise TooMuchText(name)
        return {part.filename: archive.read(part) for part in parts}


def picture_mark(description: str = "") -> str:
    """The placeholder that tells the model where a picture was."""
    words = " ".join(description.split())
    return f"[picture: {words}]" if words else "[picture]"
