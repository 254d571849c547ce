"""The text of a Word document, as Markdown."""

import io
import re
import zipfile
from collections import Counter

import mammoth

from ctxchat.core.limits import MAX_ATTACHMENT_BYTES
from ctxchat.transfer.attachments.conversion import Converted, TooMuchText, xml_parts
from ctxchat.transfer.attachments.web_page import page_text
from ctxchat.transfer.attachments.word_numbering import with_numbers

_STYLES = "\n".join(
    [
        "comment-reference => sup",
        "p[style-name='Title'] => h1:fresh",
        *(
            f"p[style-name='{name}'] => pre:separator('\\n')"
            for name in ("Code", "Source Code", "HTML Preformatted")
        ),
    ]
)
# What mammoth skips, by the element that holds it.
_SKIPPED = {
    "equation": rb"<m:oMath[ >]",
    "chart": rb"<c:chart ",
    "diagram": rb"<dgm:relIds ",
    "embedded object": rb"<(?:o:OLEObject|w:altChunk) ",
    "tracked deletion": rb"<w:del [^<>]*[^/<>]>",
}
# It also skips these elements with their text, so they become ones that it reads.
_REWRITTEN = {
    rb"</?w:(?:fldSimple|dir|bdo|ruby|rubyBase)(?: [^<>]*)?/?>": b"",
    rb'<w:(?:cr|br w:type="(?:page|column)") ?/>': b"<w:br/>",
    rb"<w:ptab [^<>]*/>": b"<w:tab/>",
}
# HTML drops the indentation of pasted code, so it travels as two of Unicode's noncharacters.
_INDENT = re.compile(r"(?:(?<=<p>)|(?<=<br />))(?:</?(?:strong|em)>|[ \t])+")
_HIDE_SPACE = str.maketrans(" \t", "\ufdd0\ufdd1")
_SHOW_SPACE = str.maketrans("\ufdd0\ufdd1", " \t")
_TEXT_RUN = re.compile(rb"<w:t(?: [^<>]*)?>([^<]*)")
_HEADER_OR_FOOTER = re.compile(r"word/(header|footer)\d*\.xml")


def word_text(data: bytes, name: str, max_text_bytes: int) -> Converted:
    """A document's text, with tables, footnotes and comments. Tracked changes are accepted."""
    parts = xml_parts(data, name, MAX_ATTACHMENT_BYTES)
    if _text_size(parts) > max_text_bytes:
        raise TooMuchText(name)
    html = mammoth.convert_to_html(
        _simplified(parts),
        style_map=_STYLES,
        include_embedded_style_map=False,
        convert_image=mammoth.images.img_element(lambda picture: {}),
    ).value
    html = html.replace("↑</a>", "</a>")  # The link back from each note.
    page = page_text(_INDENT.sub(lambda indent: indent[0].translate(_HIDE_SPACE), html))
    return Converted(page.text.translate(_SHOW_SPACE), page.left_out + _count_skipped(parts))


def _text_size(parts: dict[str, bytes]) -> int:
    """The bytes of text in the document, which are far quicker to count than to convert."""
    return sum(len(text) for xml in parts.values() for text in _TEXT_RUN.findall(xml))


def _simplified(parts: dict[str, bytes]) -> io.BytesIO:
    with zipfile.ZipFile(document := io.BytesIO(), "w") as archive:
        for name, xml in parts.items():
            for pattern, replacement in _REWRITTEN.items():
                xml = re.sub(pattern, replacement, xml)
            if name.startswith("word/document") and "word/numbering.xml" in parts:
                xml = with_numbers(xml, parts["word/numbering.xml"], parts.get("word/styles.xml"))
            archive.writestr(name, xml)
    return document


def _count_skipped(parts: dict[str, bytes]) -> Counter[str]:
    found = Counter[str]()
    for name, xml in parts.items():
        if margin := _HEADER_OR_FOOTER.fullmatch(name):
            found[f"page {margin[1]}"] += bool(re.search(rb"<w:t[ >]", xml))
        elif name.startswith("word/document"):
            found.update({noun: len(re.findall(tag, xml)) for noun, tag in _SKIPPED.items()})
    return found
