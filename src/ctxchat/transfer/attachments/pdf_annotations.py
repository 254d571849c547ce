"""A PDF page's form values and comments, which are not part of its text."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

_MAX_LABEL_CHARACTERS = 60
_NOT_COMMENTS = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)


def annotation_lines(form: Any, page: pdfium.PdfPage, printed: pdfium.PdfTextPage) -> Iterator[str]:
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, number)
        try:
            kind = raw.FPDFAnnot_GetSubtype(annotation)
            if kind == raw.FPDF_ANNOT_WIDGET:
                if value := _value(form, annotation):
                    yield f"[{_label(form, annotation, printed)}: {value}]"
            elif kind not in _NOT_COMMENTS and (comment := _entry(annotation, b"Contents")):
                yield f"[comment: {comment}]"
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _value(form: Any, field: Any) -> str:
    if not form:  # Merging PDFs keeps the fields, but often loses the form that lists them.
        return _entry(field, b"V")
    kind = raw.FPDFAnnot_GetFormFieldType(form, field)
    if kind == raw.FPDF_FORMFIELD_CHECKBOX:
        return "checked" if raw.FPDFAnnot_IsChecked(form, field) else "not checked"
    if kind == raw.FPDF_FORMFIELD_RADIOBUTTON and not raw.FPDFAnnot_IsChecked(form, field):
        return ""
    if raw.FPDFAnnot_GetFormFieldFlags(form, field) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    return _text(raw.FPDFAnnot_GetFormFieldValue, form, field)


def _label(form: Any, field: Any, printed: pdfium.PdfTextPage) -> str:
    """A field's name and the words to its left, since a name may be as opaque as `f1_01`."""
    name = _text(raw.FPDFAnnot_GetFormFieldAlternateName, form, field)
    name = name or _text(raw.FPDFAnnot_GetFormFieldName, form, field)
    name = name or _entry(field, b"T")
    raw.FPDFAnnot_GetRect(field, box := raw.FS_RECTF())
    left = printed.get_text_bounded(0, box.bottom, box.left, box.top, errors="replace")
    words = " ".join(left.split())[-_MAX_LABEL_CHARACTERS:]
    return f'form field "{name}"' + (f', after "{words}"' if words else "")


def _entry(annotation: Any, key: bytes) -> str:
    return _text(raw.FPDFAnnot_GetStringValue, annotation, key)


def _text(getter: Callable[..., int], *arguments: Any) -> str:
    """Call one of PDFium's functions that fill a buffer with UTF-16."""
    buffer = ctypes.create_string_buffer(size := getter(*arguments, None, 0))
    getter(*arguments, ctypes.cast(buffer, raw.FPDF_WIDESTRING), size)
    return buffer.raw.decode("utf-16-le", errors="replace").rstrip("\0").strip()
