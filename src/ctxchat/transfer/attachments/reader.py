"""Turning a file into something that can go in a request."""

import base64
import codecs
import re
import stat
from pathlib import Path
from typing import NamedTuple

from ctxchat.core.decoding import decode
from ctxchat.core.display import byte_size
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.records import Attachment

MAX_ATTACHMENT_BYTES = 20_000_000

_PICTURE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|RIFF....WEBP", re.DOTALL)
_OTHER_PICTURE = re.compile(rb"GIF8[79]a|II\*\0|MM\0\*|BM....\0{4}|....ftyp(hei|avif)", re.DOTALL)


class Reading(NamedTuple):
    file: Attachment
    encoding: str = ""
    """That of a text which was not read as UTF-8."""


class Unusable(CtxchatError):
    """A file holds nothing that can be sent."""

    def __init__(self, kind: str, problem: str, advice: str = "") -> None:
        super().__init__(problem, advice)
        self.kind = kind
        """What it is instead, in a word or two."""


def read_file(
    path: Path,
    name: str,
    *,
    vision: bool,
    encoding: str | None = None,
    unless_utf8: str | None = None,
) -> Reading:
    """Read text, a PDF's text or, for a model with `vision`, a picture. The content decides.

    Text is read in `encoding`, or in `unless_utf8` if it is not UTF-8, or else in the likeliest.
    """
    data = _read(path, name)
    if picture := as_picture(name, data):
        if not vision:
            raise Unusable(
                "a picture",
                f"{name} is a picture, and this model cannot see pictures.",
                "Switch to a model with vision, such as gemma3:4b.",
            )
        return Reading(picture)
    if _OTHER_PICTURE.match(data):
        problem = f"{name} is a kind of picture that is not read."
        raise Unusable("a picture", problem, "Save it as PNG or JPEG.")
    if data.startswith(b"PK\x03\x04"):
        raise Unusable(
            "binary",
            f"{name} is a binary file: a zip archive or an office document.",
            "Unpack it, or save it as text or PDF.",
        )
    if data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-"):
        from ctxchat.transfer.attachments.pdf import pdf_text

        text, taken = pdf_text(data, name, MAX_ATTACHMENT_BYTES), ""
    else:
        is_utf8 = not unless_utf8 or data.decode(errors="ignore").encode() == data
        text, taken = _text(data, name, encoding if is_utf8 else unless_utf8)
    if not text.strip():
        raise Unusable("empty", f"{name} is empty, so there is nothing to attach.")
    return Reading(Attachment(name, "text", re.sub("\r+\n|\r", "\n", text)), taken)


def _text(data: bytes, name: str, encoding: str | None) -> tuple[str, str]:
    kind = f"binary, or not {encoding}" if encoding else "binary, or an unknown encoding"
    try:
        text, taken = decode(data, name, encoding)
    except UsageError:
        raise
    except CtxchatError as error:
        advice = "If it is text, name its encoding with --encoding."
        raise Unusable(kind, error.problem, advice) from error
    if encoding and "\0" in text:
        raise Unusable(kind, f"{name} is binary data, or not {encoding} text.")
    taken = codecs.lookup(taken).name
    return text, "" if taken == "utf-8" else taken


def as_picture(name: str, data: bytes) -> Attachment | None:
    """`data` as an attachment, if it is a PNG, JPEG or WebP."""
    if not _PICTURE.match(data):
        return None
    return Attachment(name, "image", base64.b64encode(data).decode())


def _read(path: Path, name: str) -> bytes:
    try:
        status = path.stat()
        # Opening a pipe would wait for a writer, perhaps for ever.
        if not stat.S_ISREG(status.st_mode):
            raise CtxchatError(f"{name} is a device or a pipe. Save its content to a file first.")
        with path.open("rb") as file:
            data = file.read(MAX_ATTACHMENT_BYTES + 1)
    except FileNotFoundError as error:
        raise CtxchatError(f"There is no file {path}. Check the path.") from error
    except OSError as error:
        raise CtxchatError(f"Cannot read {path}: {error.strerror or error}.") from error
    except ValueError as error:
        raise CtxchatError(f"{path} is not a usable path: {error}") from error
    if len(data) > MAX_ATTACHMENT_BYTES:
        size = byte_size(max(status.st_size, len(data)))
        raise CtxchatError(
            f"{name} is {size}, over the 20 MB limit for an attachment.", "Attach a part of it."
        )
    return data
