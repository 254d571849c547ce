"""The text of a PDF."""

import logging
import threading
from collections import Counter
from collections.abc import Iterator

import pypdfium2 as pdfium

from ctxchat.core.errors import CtxchatError
from ctxchat.transfer.attachments.conversion import Converted

_PDFIUM = threading.Lock()  # The library is not thread-safe, even across documents.

# Its warnings about unusual forms would be printed over the app.
logging.getLogger("pypdfium2").setLevel(logging.CRITICAL)


def pdf_text(data: bytes, name: str, max_characters: int) -> Converted:
    """All pages, with a form's values beside their labels. A page without text is marked."""
    pages, size, left_out = [], 0, Counter[str]()
    try:
        with _PDFIUM, pdfium.PdfDocument(data) as document:
            for page in _page_texts(document, left_out):
                pages.append(page)
                if (size := size + len(page)) > max_characters:
                    raise CtxchatError(f"{name} holds too much text.", "Attach a part of it.")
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
    marked = (page or f"[page {n} has no text]" for n, page in enumerate(pages, 1))
    return Converted("\n\n".join(marked), left_out)


def _page_texts(document: pdfium.PdfDocument, left_out: Counter[str]) -> Iterator[str]:
    document.init_forms()
    for number in range(len(document)):
        if document.formenv:
            # Form values become page text, which shows once the page is loaded again.
            page = document[number]
            pdfium.raw.FPDFPage_Flatten(page, pdfium.raw.FLAT_NORMALDISPLAY)
            page.close()
        page = document[number]
        left_out["picture"] += sum(1 for _ in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
        # U+FFFE is PDFium's mark for a hyphen at the end of a line.
        yield page.get_textpage().get_text_range(errors="replace").replace("\ufffe", "-\n").strip()
        page.close()
