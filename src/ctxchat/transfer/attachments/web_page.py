"""The text and code of an HTML page, as Markdown."""

import codecs
import re
import textwrap
import warnings
from collections import Counter
from typing import Any

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from bs4.dammit import EncodingDetector
from bs4.element import ProcessingInstruction
from markdownify import MarkdownConverter

from ctxchat.core.display import fenced
from ctxchat.transfer.attachments.conversion import Converted, picture_mark

_LEFT_OUT = {
    "script": "script",
    "style": "style sheet",
    "template": "template",
    "nav": "navigation menu",
    **dict.fromkeys(["img", "svg", "canvas"], "picture"),
    **dict.fromkeys(["iframe", "object", "embed", "video", "audio"], "embedded object"),
}
# The library would run the text of these into that of their neighbours.
_BLOCKS = [
    *("address", "aside", "details", "fieldset", "figure", "footer", "form", "header", "legend"),
    *("main", "summary", "center", "button", "option", "textarea"),
]
_WIDEST_CELL = 1000  # In columns, as in a browser.
# Browsers read these labels as wider encodings, and pages rely on that.
_WIDER = {"iso8859-1": "cp1252", "ascii": "cp1252", "gb2312": "gb18030", "gbk": "gb18030"}
_WIDER |= {"shift_jis": "cp932", "euc_kr": "cp949", "big5": "cp950"}

# The warnings that markup looks like XML or like a file's name would be printed over the app.
warnings.filterwarnings("ignore", category=UnusualUsageWarning)


def declared_encoding(data: bytes) -> str | None:
    """The legacy encoding that a page's `<meta>` names, if Python knows it."""
    label = EncodingDetector.find_declared_encoding(data, is_html=True)
    try:
        name = codecs.lookup(label or "utf-8").name
    except (LookupError, ValueError):
        return None
    return None if name.startswith("utf") else _WIDER.get(name, name)


def page_text(html: str) -> Converted:
    # Python's own parser nests each `<p>`, `<li>` or `<td>` that has no end tag in the last.
    page = BeautifulSoup(html, "lxml")
    _keep_values(page)
    left_out = _leave_out(page)
    _simplify_layout(page)
    converter = _Markdown(
        heading_style="atx",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
    return Converted(converter.convert_soup(page).strip(), left_out)


def _leave_out(page: BeautifulSoup) -> Counter[str]:
    left_out = Counter[str]()
    for element in page(list(_LEFT_OUT)):
        if element.decomposed:
            continue
        left_out[noun := _LEFT_OUT[element.name]] += 1
        if element.name != "embed":  # The parser takes what follows one for its content.
            description = str(element.get("alt") or "")
            _replace(element, picture_mark(description) if noun == "picture" else "")
    for declaration in page(string=lambda text: isinstance(text, ProcessingInstruction)):
        declaration.extract()
    return left_out


def _keep_values(page: BeautifulSoup) -> None:
    """A formula's source and what is written in a form, which are not the page's plain text."""
    for formula in page("math"):
        source = formula.find("annotation", encoding="application/x-tex")
        if tex := source.get_text() if source else formula.get("alttext"):
            _replace(formula, f"${tex}$")
    for formula in page("script", type=re.compile("^math/tex")):
        _replace(formula, f"${formula.get_text()}$")
    for field in page("input"):
        if field.get("type") in ("checkbox", "radio"):
            _replace(field, "[x] " if field.has_attr("checked") else "[ ] ")
        elif field.get("value") and field.get("type") not in ("hidden", "password"):
            _replace(field, f" {field['value']} ")
    for option in page("option", selected=True):
        option.append(" (selected)")


def _replace(element: Tag, text: str) -> None:
    """In place, since taking an element out searches all of its siblings."""
    element.clear(decompose=True)
    element.name, element.string = "span", text


def _simplify_layout(page: BeautifulSoup) -> None:
    for element in page(_BLOCKS):
        element.name = "div"
    for table in page("table"):
        # A table that lays out a page or numbers lines of code would put all of it on one line.
        if table.find(["pre", "table", "h1", "h2"]):
            parts = table(["thead", "tbody", "tfoot", "tr", "th", "td"])
            for part in [table, *(each for each in parts if each.find_parent("table") is table)]:
                part.name = "div"
        elif table.find(rowspan=True):
            _mark_covered_columns(table)
    for cell in page(colspan=True):
        cell["colspan"] = str(_number(cell, "colspan"))
    for numbered in page("ol"):
        for number, item in enumerate(numbered("li", recursive=False), _number(numbered, "start")):
            item["data-bullet"] = f"{number}."


def _mark_covered_columns(table: Tag) -> None:
    """Count, for each cell, the columns before it that a cell from a row above reaches into."""
    covered_until: dict[int, int] = {}
    for number, row in enumerate(table("tr")):
        column = 0
        for cell in row(["td", "th"]):
            start = column
            while covered_until.get(column, 0) > number:
                column += 1
            cell["data-covered"] = str(column - start)
            for _ in range(_width(cell)):
                covered_until[column] = number + _number(cell, "rowspan")
                column += 1


def _width(cell: Tag) -> int:
    return min(max(_number(cell, "colspan"), 1), _WIDEST_CELL)


def _number(element: Tag, attribute: str, default: int = 1) -> int:
    value = str(element.get(attribute))
    return int(value) if value.isdecimal() and len(value) < 10 else default


class _Markdown(MarkdownConverter):
    """The library calls `convert_TAG` with an element and its content as Markdown."""

    def convert_title(self, element: Tag, text: str, **_: Any) -> str:
        return f"\n\nTitle: {text.strip()}\n\n" if text.strip() else ""

    def convert_a(self, element: Tag, text: str, parent_tags: set[str]) -> str:
        """Only an address that means something away from the page is worth its tokens."""
        address = str(element.get("href", ""))
        is_whole = address.startswith(("http://", "https://", "mailto:"))
        if "_noformat" in parent_tags or not is_whole or text.strip() in ("", address):
            return text
        return f"[{text}]({address})"

    def convert_li(self, element: Tag, text: str, **_: Any) -> str:
        """The library's own counts the items before each one: 1.7 s for a list of 3,000."""
        bullet = f"{element.get('data-bullet', '-')} "
        return bullet + textwrap.indent(text.strip(), " " * len(bullet)).lstrip() + "\n"

    def convert_pre(self, element: Tag, text: str, **_: Any) -> str:
        classes = [name for tag in (element, element.code) if tag for name in _classes(tag)]
        language = re.search(r"\blang(?:uage)?-([\w+#]+)", " ".join(classes))
        # Highlighters put each line in a `<div>`, from which `text` has lost its indentation.
        for line in element(["br", "div", "p"]):
            if not line.get_text().endswith("\n") and not line.find(["br", "div", "p"]):
                line.insert_after("\n")
        code = element.get_text().strip("\n")
        return f"\n\n{fenced(code, language[1] if language else '')}\n\n" if code.strip() else ""

    def convert_td(self, element: Tag, text: str, **_: Any) -> str:
        """A pipe in a cell would move the cells after it to other columns."""
        cell = text.strip().replace("\n", " ").replace("|", "\\|")
        covered = _number(element, "data-covered", default=0)
        return " |" * covered + f" {cell}" + " |" * _width(element)

    convert_th = convert_td

    def convert_sup(self, element: Tag, text: str, **_: Any) -> str:
        """Without a mark, ten squared would read as 102. A footnote's `[1]` needs none."""
        if not text.strip() or text.startswith("["):
            return text
        return f"^{text}" if text.isalnum() else f"^({text})"

    def convert_rt(self, element: Tag, text: str, **_: Any) -> str:
        """The reading that stands above a Chinese or Japanese word."""
        return f"({text})"

    def convert_rp(self, element: Tag, text: str, **_: Any) -> str:
        return ""

    def convert_sub(self, element: Tag, text: str, **_: Any) -> str:
        return f"_{text}" if text.strip() else text


def _classes(tag: Tag) -> list[str]:
    return [str(name) for name in tag.get_attribute_list("class")]
