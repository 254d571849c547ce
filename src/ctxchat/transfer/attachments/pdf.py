"""The text of a PDF."""

import logging
import re
import threading
from collections import Counter
from collections.abc import Iterator

import pypdfium2 as pdfium

from ctxchat.core.errors import CtxchatError
from ctxchat.transfer.attachments.conversion import Converted, TooMuchText
from ctxchat.transfer.attachments.pdf_annotations import annotation_lines

_PDFIUM_LOCK = threading.Lock()  # The library is not thread-safe, even across documents.

# A font without a map to Unicode gives its glyphs' numbers, and that of a space is a control code.
_UNMAPPED = re.compile("[\x00-\x08\x0b\x0e-\x1f]")
_MAX_UNMAPPED_SHARE = 0.1
_UNREADABLE = "unreadable character"

# Its warnings about unusual forms would be printed over the app.
logging.getLogger("pypdfium2").setLevel(logging.CRITICAL)


def pdf_text(data: bytes, name: str, max_characters: int) -> Converted:
    """All pages, each with its form's values and its comments, and its number if there are more."""
    pages, size, left_out = [], 0, Counter[str]()
    try:
        with _PDFIUM_LOCK, pdfium.PdfDocument(data) as document:
            for page in _page_texts(document, left_out):
                pages.append(page)
                if (size := size + len(page)) > max_characters:
                    raise TooMuchText(name)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            advice = "Save or print a copy without the protection."
            raise CtxchatError(f"{name} is encrypted.", advice) from error
        raise CtxchatError(f"{name} is a damaged PDF.", "Save or download it again.") from error
    if not any(pages):
        raise CtxchatError(
            f"{name} holds no text, so it is probably a scan.",
            "Run OCR on it, or attach its pages as pictures to a model with vision.",
        )
    marked = (
        f"[page {n}]\n{page}" if page else f"[page {n} has no text]"
        for n, page in enumerate(pages, 1)
    )
    text, replaced = _UNMAPPED.subn("\ufffd", "\n\n".join(marked) if pages[1:] else pages[0])
    left_out[_UNREADABLE] += replaced
    if left_out[_UNREADABLE] > sum(map(len, pages)) * _MAX_UNMAPPED_SHARE:
        raise CtxchatError(
            f"{name} has fonts that do not say which letters they draw, so its text is gibberish.",
            "Run OCR on it, or attach its pages as pictures to a model with vision.",
        )
    return Converted(text, left_out)


def _page_texts(document: pdfium.PdfDocument, left_out: Counter[str]) -> Iterator[str]:
    document.init_forms()
    left_out["embedded file"] = document.count_attachments()
    for number in range(len(document)):
        page = document[number]
        left_out["picture"] += sum(1 for _ in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
        printed = page.get_textpage()
        text = printed.get_text_range(errors="replace")
        # PDFium drops some control codes itself. It counts in UTF-16 units.
        left_out[_UNREADABLE] += max(printed.count_chars() - len(text.encode("utf-16-le")) // 2, 0)
        # U+FFFE is its mark for a hyphen at the end of a line.
        text = text.replace("\ufffe", "-\n").strip()
        yield "\n".join([text, *annotation_lines(document.formenv, page, printed)]).strip()
        page.close()
