"""The text and code of an HTML page, as Markdown."""

import re
import textwrap
import warnings
from collections import Counter
from html import escape
from typing import Any

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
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
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_MAX_COLSPAN = 1000  # As in a browser.
_MAX_SPAN_GROWTH = 50
"""How many Markdown cells a table may have for each of its own, once merged cells are filled in."""

# The warnings that markup looks like XML or like a file's name would be printed over the app.
warnings.filterwarnings("ignore", category=UnusualUsageWarning)


def page_text(html: str, *, is_xhtml: bool = False) -> Converted:
    """A page's text, tables and code as Markdown."""
    if is_xhtml:  # Its CDATA sections are text, which an HTML parser would take for comments.
        html = _CDATA.sub(lambda section: escape(section[1], quote=False), html)
    # Python's own parser nests each `<p>`, `<li>` or `<td>` that has no end tag in the last.
    page = BeautifulSoup(html, "lxml")
    _keep_values(page)
    left_out = _leave_out(page)
    _simplify_layout(page, left_out)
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
    """Turn formulas and form values into text, so that the conversion keeps them."""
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
    """Replace an element with text. It is done in place, since removal searches all siblings."""
    element.clear(decompose=True)
    element.name, element.string = "span", text


def _simplify_layout(page: BeautifulSoup, left_out: Counter[str]) -> None:
    for element in page(_BLOCKS):
        element.name = "div"
    for cell in page(["td", "th"]):
        # A colspan counts only once `_lay_out_table` has accepted it.
        cell.attrs = {"rowspan": cell.get("rowspan") or "1", "width": cell.get("colspan") or "1"}
    for table in page("table"):
        # A table that lays out a page or numbers lines of code would put all of it on one line.
        if table.find(["pre", "table", "h1", "h2"]):
            parts = table(["thead", "tbody", "tfoot", "tr", "th", "td"])
            for part in [table, *(each for each in parts if each.find_parent("table") is table)]:
                part.name = "div"
        elif not _lay_out_table(table):
            left_out["table layout"] += 1
    for numbered in page("ol"):
        for number, item in enumerate(numbered("li", recursive=False), _number(numbered, "start")):
            item["data-bullet"] = f"{number}."


def _lay_out_table(table: Tag) -> bool:
    """Give each cell its width, and the number of columns before it that a row above covers.

    If merged cells would make the table far larger, this changes nothing and returns False.
    """
    room = _MAX_SPAN_GROWTH * len(table(["td", "th"]))
    covered_until: dict[int, int] = {}
    layout = []
    for number, row in enumerate(table("tr")):
        column = 0
        for cell in row(["td", "th"]):
            start = column
            while covered_until.get(column, 0) > number:
                column += 1
            covered = column - start
            width = min(max(_number(cell, "width"), 1), _MAX_COLSPAN)
            room -= covered + width
            if room < 0:
                return False
            layout.append((cell, covered, width))
            end_row = number + _number(cell, "rowspan")
            covered_until.update(dict.fromkeys(range(column, column + width), end_row))
            column += width
    for cell, covered, width in layout:
        cell["data-covered"], cell["colspan"] = str(covered), str(width)
    return True


def _number(element: Tag, attribute: str, default: int = 1) -> int:
    value = str(element.get(attribute))
    return int(value) if value.isdecimal() and len(value) < 10 else default


class _Markdown(MarkdownConverter):
    """The library calls `convert_TAG` with an element and its content as Markdown."""

    def convert_title(self, element: Tag, text: str, **_: Any) -> str:
        return f"\n\nTitle: {text.strip()}\n\n" if text.strip() else ""

    def convert_a(self, element: Tag, text: str, parent_tags: set[str]) -> str:
        """A link. Only an absolute address is kept."""
        address = str(element.get("href", ""))
        is_absolute = address.startswith(("http://", "https://", "mailto:"))
        if "_noformat" in parent_tags or not is_absolute or text.strip() in ("", address):
            return text
        return f"[{text}]({address})"

    def convert_li(self, element: Tag, text: str, **_: Any) -> str:
        """A list item. The library's version recounts the list: 1.7 s for 3,000 items."""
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
        """A table cell. Its pipes are escaped, or they would start new columns."""
        cell = text.strip().replace("\n", " ").replace("|", "\\|")
        covered = _number(element, "data-covered", default=0)
        return " |" * covered + f" {cell}" + " |" * _number(element, "colspan")

    convert_th = convert_td

    def convert_sup(self, element: Tag, text: str, **_: Any) -> str:
        """A superscript, marked so that ten squared does not read as 102."""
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
