"""Markdown as terminal lines. What it does not format, such as HTML, is shown as typed."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style

from ctxchat.ui.text.code import code_lines
from ctxchat.ui.text.ink import BOLD, ITALIC, Ink
from ctxchat.ui.text.lines import Line, cells, hang, paragraph, wrap
from ctxchat.ui.text.pieces import Piece

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode as Node

DEEPEST = 12
"""A piece nested more deeply is shown plain, since the parser would drop text or overflow."""

_EMPHASIS = {"strong": BOLD, "em": ITALIC, "s": Style(strike=True), "link": Style(underline=True)}


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": DEEPEST * 2})
    return parser.enable(["table", "strikethrough"]).disable(["reference", "entity", "image"])


def render(piece: Piece, ink: Ink, width: int) -> list[Line]:
    from markdown_it.tree import SyntaxTreeNode

    tokens = _parser().parse(piece.opener + piece.text)
    if any(each.level > DEEPEST for token in tokens for each in (token, *(token.children or ()))):
        lines = paragraph(piece.text.rstrip(), None, width)
    else:
        if piece.opener and tokens:
            tokens[0].meta["continued"] = True
        lines = _blocks(SyntaxTreeNode(tokens).children, ink, width)
    return [[], *lines] if piece.gap else lines


def code_blocks(text: str) -> list[tuple[str, str]]:
    """The language and the exact text of each block of code."""
    tokens = _parser().parse(text)
    return [(t.info.strip(), t.content) for t in tokens if t.type in ("fence", "code_block")]


def _blocks(nodes: Sequence["Node"], ink: Ink, width: int, *, tight: bool = False) -> list[Line]:
    lines: list[Line] = []
    for node in nodes:
        if lines and not tight:
            lines.append([])
        lines += _block(node, ink, width)
    return lines


def _block(node: "Node", ink: Ink, width: int) -> list[Line]:
    match node.type:
        case "heading":
            return wrap(_inline(node, ink, ink.primary + BOLD), width)
        case "fence" | "code_block":
            language = (node.info.split() or [""])[0]
            label = "" if node.meta.get("continued") else language
            return code_lines(node.content, language, label, ink, width)
        case "blockquote":
            bar = Segment("▎ ", ink.muted)
            return hang(bar, bar, _blocks(node.children, ink, width - 2) or [[]])
        case "bullet_list" | "ordered_list":
            return [line for item in node.children for line in _item(item, ink, width)]
        case "table":
            return _table(node, ink, width)
        case "hr":
            return [[Segment("─" * width, ink.faint)]]
    return wrap(_inline(node, ink, Style.null()), width)


def _item(item: "Node", ink: Ink, width: int) -> list[Line]:
    mark = f"{item.info}{item.markup} " if item.info else "• "
    lines = _blocks(item.children, ink, width - len(mark), tight=True) or [[]]
    return hang(Segment(mark, ink.primary), Segment(" " * len(mark)), lines)


def _inline(parent: "Node", ink: Ink, style: Style) -> Iterator[Segment]:
    for node in parent.children:
        if node.type in ("softbreak", "hardbreak"):
            yield Segment("\n")
        elif node.type == "code_inline":
            yield Segment(node.content, style + ink.secondary + ink.raised)
        elif node.type == "text":
            yield Segment(node.content, style)
        elif node.markup == "__":
            # Far more often a name, such as __init__, than emphasis.
            yield from (Segment("__", style), *_inline(node, ink, style), Segment("__", style))
        else:
            yield from _inline(node, ink, style + _EMPHASIS.get(node.type))
            if node.type == "link" and node.markup != "autolink":
                yield Segment(f" ({node.attrs['href']})", ink.muted)


def _table(table: "Node", ink: Ink, width: int) -> list[Line]:
    rows = [
        [list(_inline(cell, ink, BOLD if cell.type == "th" else Style())) for cell in row.children]
        for section in table.children
        for row in section.children
    ]
    widths = [max(2, *map(cells, column)) for column in zip(*rows, strict=True)]
    room = width - 3 * (len(widths) - 1)
    if room < 4 * len(widths):
        bar = Segment(" │ ", ink.faint)
        return [x for row in rows for x in wrap([s for cell in row for s in (bar, *cell)], width)]
    cap = next(cap for cap in range(room, 0, -1) if sum(min(w, cap) for w in widths) <= room)
    widths = [min(each, cap) for each in widths]
    lines: list[Line] = []
    for row in rows:
        wrapped = [wrap(cell, each) for cell, each in zip(row, widths, strict=True)]
        for number in range(max(map(len, wrapped))):
            line: Line = []
            for cell, each in zip(wrapped, widths, strict=True):
                text = Segment.adjust_line_length(cell[number] if number < len(cell) else [], each)
                line += [Segment(" │ ", ink.faint), *text]
            lines.append(line[1:])
        if row is rows[0]:
            lines.append([Segment("─┼─".join("─" * each for each in widths), ink.faint)])
    return lines
