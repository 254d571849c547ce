"""Turning a file into something that can go in a request."""

import base64
import codecs
import io
import re
import stat
import zipfile
from collections import Counter
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from ctxchat.core.decoding import decode, with_unix_line_ends
from ctxchat.core.display import byte_size, counted
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.limits import MAX_ATTACHMENT_BYTES
from ctxchat.core.records import Attachment
from ctxchat.transfer.attachments.conversion import Converted, TooMuchText

_PICTURE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|RIFF....WEBP", re.DOTALL)
_OTHER_PICTURE = re.compile(rb"GIF8[79]a|II\*\0|MM\0\*|BM....\0{4}|....ftyp(hei|avif)", re.DOTALL)
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_PAGE_START = re.compile(
    r"(?:\s|<\?xml[^>]*>|<!--.*?-->)*+<(?:!doctype\s+html|html|head|body)\b", re.DOTALL | re.I
)
_PAGE_SUFFIXES = {".html", ".htm", ".xhtml"}
# The markup of a template is its code, so it is sent as it is.
_TEMPLATE_START = re.compile(r"\s*(?:\{[{%#]|<%|<\?php|---)")
_TEMPLATE_SUFFIXES = {
    *(".php", ".erb", ".ejs", ".jsp", ".cshtml", ".vue", ".svelte", ".astro", ".hbs", ".twig"),
    *(".j2", ".jinja", ".jinja2", ".njk", ".liquid", ".tmpl", ".tpl", ".gohtml", ".heex", ".md"),
}


class _Packed(Enum):
    """A kind of document that is an archive of parts."""

    WORD = "Word document"
    SLIDES = "presentation"
    BOOK = "EPUB book"
    SPREADSHEET = "spreadsheet"


# These match at the header of one of a zip's entries.
_ENTRY = rb"PK\x03\x04.{26}"
_SIGNS = {
    _Packed.WORD: _ENTRY + rb"word/document\d*\.xml",
    _Packed.SLIDES: _ENTRY + rb"ppt/presentation\.xml",
    _Packed.BOOK: _ENTRY + rb"(?:META-INF/container\.xml|mimetypeapplication/epub)",
    _Packed.SPREADSHEET: _ENTRY
    + rb"(?:xl/work|mimetypeapplication/vnd\.oasis\.opendocument\.spreadsheet)"
    + rb"|\A\xd0\xcf(?!.*(?:W\0o\0r\0d\0D\0o\0c|P\0o\0w\0e\0r\0P)).*W\0o\0r\0k\0b\0o\0o\0k",
}
"""The last is Excel's old format, unless the workbook is embedded in another kind of document."""


class LoadedFile(NamedTuple):
    """An attachment, and how its file was read."""

    file: Attachment
    encoding: str = ""
    """The text's encoding, unless it is UTF-8."""
    left_out: tuple[str, ...] = ()
    """What the file holds and its text does not, such as "2 pictures"."""
    has_source: bool = False
    """Whether the text was taken from markup or JSON that could be sent instead."""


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
    raw: bool = False,
    max_text_bytes: int = MAX_ATTACHMENT_BYTES,
    data: bytes | None = None,
) -> LoadedFile:
    """Read text, a document's text or, for a model with `vision`, a picture.

    A notebook or a web page gives its text and code, unless it is wanted `raw`. Text is read in
    `encoding`, or in `unless_utf8` if it is not UTF-8, or else in the likeliest one. `data` is
    the content, if that is already read.
    """
    if data is None:
        data = _read(path, name)
    if picture := as_picture(name, data):
        if not vision:
            raise Unusable(
                "a picture",
                f"{name} is a picture, and this model cannot see pictures.",
                "Switch to a model with vision, such as gemma3:4b.",
            )
        return LoadedFile(picture)
    if _OTHER_PICTURE.match(data):
        problem = f"{name} is a kind of picture that is not read."
        raise Unusable("a picture", problem, "Save it as PNG or JPEG.")
    try:
        document, taken, has_source = _document(data, name, max_text_bytes), "", False
        if document is None:
            suffix = path.suffix.lower()
            if unless_utf8 and data.decode(errors="ignore").encode() != data:
                encoding = unless_utf8
            text, taken = _text(data, name, encoding)
            converted = None if raw else _converted(text, name, suffix)
            document, has_source = converted or Converted(text, Counter()), bool(converted)
    except RecursionError:
        advice = f"Save it as text or PDF, or attach {name}:raw."
        raise Unusable("nested too deeply", f"{name} is nested too deeply.", advice) from None
    if not document.text.strip():
        raise Unusable("empty", f"{name} is empty, so there is nothing to attach.")
    if len(document.text.encode()) > max_text_bytes:
        raise TooMuchText(name)
    file = Attachment(name, "text", with_unix_line_ends(document.text))
    left_out = tuple(counted(count, noun) for noun, count in document.left_out.items() if count)
    return LoadedFile(file, taken, left_out, has_source)


def _document(data: bytes, name: str, max_text_bytes: int) -> Converted | None:
    """The text of a PDF, an office document or a book. `None` for any other file."""
    if data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-"):
        from ctxchat.transfer.attachments.pdf import pdf_text

        return pdf_text(data, name, max_text_bytes)
    if not data.startswith((b"PK\x03\x04", _OLD_OFFICE)):
        return None
    kind = _packed_kind(data)
    if kind is None and data.startswith(_OLD_OFFICE):
        problem = f"{name} is a binary file: an old office document, or one with a password."
        advice = "Save it as .docx, .xlsx, .pptx, text or PDF, without a password."
        raise Unusable("binary", problem, advice)
    if kind is None:
        problem = f"{name} is a binary file: a zip archive, or a kind of document that is not read."
        raise Unusable("binary", problem, "Unpack it, or save it as text or PDF.")
    try:
        return _packed_document(kind, data, name, max_text_bytes)
    except (CtxchatError, ImportError):
        raise
    except Exception as error:  # The libraries have no one error for a malformed part.
        problem = f"{name} is a damaged {kind.value}."
        raise CtxchatError(problem, "Save or download it again, without a password.") from error


def _packed_kind(data: bytes) -> _Packed | None:
    starts = [0] if data.startswith(_OLD_OFFICE) else _entry_offsets(data)
    for kind, sign in _SIGNS.items():
        pattern = re.compile(sign, re.DOTALL)
        if any(pattern.match(data, start) for start in starts):
            return kind
    return None


def _entry_offsets(data: bytes) -> list[int]:
    """Where a zip's own entries start, as opposed to those of a document that is embedded in it."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return [entry.header_offset for entry in archive.infolist()]
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        # A truncated zip has no index, but its headers still tell what it was.
        return [header.start() for header in re.finditer(rb"PK\x03\x04", data)]


def _packed_document(kind: _Packed, data: bytes, name: str, max_text_bytes: int) -> Converted:
    match kind:
        case _Packed.WORD:
            from ctxchat.transfer.attachments.word import word_text

            return word_text(data, name, max_text_bytes)
        case _Packed.SLIDES:
            from ctxchat.transfer.attachments.slides import slides_text

            return slides_text(data, name)
        case _Packed.BOOK:
            from ctxchat.transfer.attachments.epub import epub_text

            return epub_text(data, name, max_text_bytes)
        case _Packed.SPREADSHEET:
            from ctxchat.transfer.attachments.spreadsheet import spreadsheet_text

            return spreadsheet_text(data, name, max_text_bytes)


def _converted(text: str, name: str, suffix: str) -> Converted | None:
    """The text and code of a notebook or a web page. `None` for any other text."""
    if suffix == ".ipynb" or (text.lstrip().startswith("{") and '"cell_type"' in text):
        from ctxchat.transfer.attachments.notebook import notebook_text

        notebook = notebook_text(text)
        if notebook is None and suffix == ".ipynb" and text.strip():
            advice = f"To send it as it is, attach {name}:raw."
            raise Unusable("a damaged notebook", f"{name} is a damaged notebook.", advice)
        return notebook
    is_page = suffix in _PAGE_SUFFIXES or _PAGE_START.match(text)
    if not is_page or suffix in _TEMPLATE_SUFFIXES or _TEMPLATE_START.match(text):
        return None
    from ctxchat.transfer.attachments.web_page import page_text

    page = page_text(text, is_xhtml=suffix == ".xhtml")
    return page if page.text else None  # A page without text is a program.


def _text(data: bytes, name: str, encoding: str | None) -> tuple[str, str]:
    """The file's text, and its encoding unless that is UTF-8."""
    kind = f"binary, or not {encoding}" if encoding else "binary, or an unknown encoding"
    try:
        text, taken = decode(data, name, encoding)
    except UsageError:
        raise
    except CtxchatError as error:
        advice = "If it is text, name its encoding with --encoding."
        raise Unusable(kind, error.problem, advice) from error
    is_utf8 = text.encode() == data.removeprefix(codecs.BOM_UTF8)
    if encoding and "\0" in text and not is_utf8:
        raise Unusable(kind, f"{name} is binary data, or not {encoding} text.")
    return text, "" if is_utf8 else codecs.lookup(taken).name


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
