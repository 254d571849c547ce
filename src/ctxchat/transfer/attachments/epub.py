"""The text of an EPUB book, as Markdown. A book is a zip of web pages, with a list of them."""

import io
import posixpath
import re
import zipfile
from collections import Counter
from urllib.parse import unquote

from bs4 import BeautifulSoup

from ctxchat.core.decoding import decode_text
from ctxchat.core.errors import CtxchatError
from ctxchat.transfer.attachments.conversion import Converted, TooMuchText, check_unpacked_size
from ctxchat.transfer.attachments.web_page import page_text

_HEAD = re.compile(r"<head\b.*?</head>", re.DOTALL)


# No library: EbookLib is AGPL, and the others are immature, or far larger than this module.
def epub_text(data: bytes, name: str, max_text_bytes: int) -> Converted:
    """The chapters in reading order."""
    check_unpacked_size(data, name)
    chapters, size, left_out = [], 0, Counter[str]()
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        encrypted = _encrypted(book)
        for path in _chapter_paths(book):
            if path in encrypted:
                raise CtxchatError(f"{name} is encrypted.", "Attach a copy without DRM.")
            # An HTML parser would take all that follows `<title/>` for the title.
            source = _HEAD.sub("", decode_text(book.read(path), name), count=1)
            chapter = page_text(source, is_xhtml=True)
            chapters.append(chapter.text)
            left_out += chapter.left_out
            if (size := size + len(chapter.text)) > max_text_bytes:
                raise TooMuchText(name)
    return Converted("\n\n".join(filter(None, chapters)), left_out)


def _chapter_paths(book: zipfile.ZipFile) -> list[str]:
    container = BeautifulSoup(book.read("META-INF/container.xml"), "xml")
    package_path = str(container("rootfile")[0]["full-path"])
    package, folder = BeautifulSoup(book.read(package_path), "xml"), posixpath.dirname(package_path)
    addresses = {item["id"]: unquote(str(item["href"])) for item in package("item")}
    paths = (posixpath.join(folder, addresses[each["idref"]]) for each in package("itemref"))
    return list(dict.fromkeys(map(posixpath.normpath, paths)))


def _encrypted(book: zipfile.ZipFile) -> set[str]:
    """The paths of encrypted files. Many books without DRM list their fonts here."""
    if "META-INF/encryption.xml" not in book.namelist():
        return set()
    listing = BeautifulSoup(book.read("META-INF/encryption.xml"), "xml")
    return {unquote(str(each["URI"])) for each in listing("CipherReference")}
