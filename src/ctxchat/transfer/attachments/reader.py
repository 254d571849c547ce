"""Turning a file into something that can go in a request."""

import base64
import re
import stat
from pathlib import Path

from ctxchat.core.decoding import decode_text
from ctxchat.core.display import byte_size, one_line
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Attachment

MAX_ATTACHMENT_BYTES = 20_000_000

_PICTURE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|RIFF....WEBP", re.DOTALL)
_OTHER_PICTURE = re.compile(rb"GIF8[79]a|II\*\0|MM\0\*|BM....\0{4}|....ftyp(hei|avif)", re.DOTALL)


def read_attachment(path: Path, *, vision: bool) -> Attachment:
    """Read text, a PDF's text or, for a model with `vision`, a picture. The content decides."""
    name = one_line(path.name or str(path), 255)
    data = _read(path, name)
    if picture := as_picture(name, data):
        if not vision:
            raise CtxchatError(
                f"{name} is a picture, and this model cannot see pictures. "
                "Switch to a model with vision, such as gemma3:4b."
            )
        return picture
    if _OTHER_PICTURE.match(data):
        raise CtxchatError(f"{name} is a kind of picture that is not read. Save it as PNG or JPEG.")
    if data.startswith(b"PK\x03\x04"):
        raise CtxchatError(
            f"{name} is a binary file: a zip archive or an office document. "
            "Unpack it, or save it as text or PDF."
        )
    if data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-"):
        from ctxchat.transfer.attachments.pdf import pdf_text

        text = pdf_text(data, name, MAX_ATTACHMENT_BYTES)
    else:
        text = decode_text(data, name)
    if not text.strip():
        raise CtxchatError(f"{name} is empty, so there is nothing to attach.")
    return Attachment(name, "text", re.sub("\r+\n|\r", "\n", text))


def as_picture(name: str, data: bytes) -> Attachment | None:
    """`data` as an attachment, if it is a PNG, JPEG or WebP."""
    if not _PICTURE.match(data):
        return None
    return Attachment(name, "image", base64.b64encode(data).decode())


def _read(path: Path, name: str) -> bytes:
    try:
        path = path.expanduser()
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise CtxchatError(f"{name} is a folder. Attach the files in it one at a time.")
        # Opening a pipe would wait for a writer, perhaps for ever.
        if not stat.S_ISREG(status.st_mode):
            raise CtxchatError(f"{name} is a device or a pipe. Save its content to a file first.")
        with path.open("rb") as file:
            data = file.read(MAX_ATTACHMENT_BYTES + 1)
    except FileNotFoundError as error:
        raise CtxchatError(f"There is no file {path}. Check the path.") from error
    except OSError as error:
        raise CtxchatError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (RuntimeError, ValueError) as error:
        raise CtxchatError(f"{path} is not a usable path: {error}") from error
    if len(data) > MAX_ATTACHMENT_BYTES:
        size = byte_size(max(status.st_size, len(data)))
        raise CtxchatError(
            f"{name} is {size}, over the 20 MB limit for an attachment.", "Attach a part of it."
        )
    return data
