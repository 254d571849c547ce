"""Markdown as terminal lines. What it does not format, such as HTML, is shown as typed."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style

from ctxchat.ui.text.code import code_lines
from ctxchat.ui.text.lines import Line, cells, hang, paragraph, wrap
from ctxchat.ui.text.markdown_chunks import MarkdownChunk
from ctxchat.ui.text.palette import BOLD, ITALIC, Palette

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode as Node

DEEPEST = 12
"""A chunk nested more deeply is shown plain, since the parser would drop text or overflow."""

_EMPHASIS = {"strong": BOLD, "em": ITALIC, "s": Style(strike=True), "link": Style(underline=True)}


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": DEEPEST * 2})
    return parser.enable(["table", "strikethrough"]).disable(["reference", "entity", "image"])


@lru_cache(256)
def render(chunk: MarkdownChunk, palette: Palette, width: int) -> list[Line]:
    from markdown_it.tree import SyntaxTreeNode

    tokens = _parser().parse(chunk.fence + chunk.text)
    if any(each.level > DEEPEST for token in tokens for each in (token, *(token.children or ()))):
        lines = paragraph(chunk.text.rstrip(), None, width)
    else:
        if chunk.fence and tokens:
            tokens[0].meta["continued"] = True
        lines = _blocks(SyntaxTreeNode(tokens).children, palette, width)
    return [[], *lines] if chunk.gap else lines


def code_blocks(text: str) -> list[tuple[str, str]]:
    """The language and the exact text of each block of code."""
    tokens = _parser().parse(text)
    return [(t.info.strip(), t.content) for t in tokens if t.type in ("fence", "code_block")]


def _blocks(
    nodes: Sequence["Node"], palette: Palette, width: int, *, tight: bool = False
) -> list[Line]:
    lines: list[Line] = []
    for node in nodes:
        if lines and not tight:
            lines.append([])
        lines += _block(node, palette, width)
    return lines


def _block(node: "Node", palette: Palette, width: int) -> list[Line]:
    match node.type:
        case "heading":
            return wrap(_inline(node, palette, palette.primary + BOLD), width)
        case "fence" | "code_block":
            language = (node.info.split() or [""])[0]
            label = "" if node.meta.get("continued") else language
            return code_lines(node.content, language, label, palette, width)
        case "blockquote":
            bar = Segment("▎ ", palette.muted)
            return hang(bar, bar, _blocks(node.children, palette, width - 2) or [[]])
        case "bullet_list" | "ordered_list":
            return [line for item in node.children for line in _item(item, palette, width)]
        case "table":
            return _table(node, palette, width)
        case "hr":
            return [[Segment("─" * width, palette.faint)]]
    return wrap(_inline(node, palette, Style.null()), width)


def _item(item: "Node", palette: Palette, width: int) -> list[Line]:
    mark = f"{item.info}{item.markup} " if item.info else "• "
    lines = _blocks(item.children, palette, width - len(mark), tight=True) or [[]]
    return hang(Segment(mark, palette.primary), Segment(" " * len(mark)), lines)


def _inline(parent: "Node", palette: Palette, style: Style) -> Iterator[Segment]:
    for node in parent.children:
        if node.type in ("softbreak", "hardbreak"):
            yield Segment("\n")
        elif node.type == "code_inline":
            yield Segment(node.content, style + palette.secondary + palette.raised)
        elif node.type == "text":
            yield Segment(node.content, style)
        elif node.markup == "__":
            # Far more often a name, such as __init__, than emphasis.
            yield from (Segment("__", style), *_inline(node, palette, style), Segment("__", style))
        else:
            yield from _inline(node, palette, style + _EMPHASIS.get(node.type))
            if node.type == "link" and node.markup != "autolink":
                yield Segment(f" ({node.attrs['href']})", palette.muted)


def _table(table: "Node", palette: Palette, width: int) -> list[Line]:
    rows = [
        [
            list(_inline(cell, palette, BOLD if cell.type == "th" else Style()))
            for cell in row.children
        ]
        for section in table.children
        for row in section.children
    ]
    widths = [max(2, *map(cells, column)) for column in zip(*rows, strict=True)]
    room = width - 3 * (len(widths) - 1)
    if room < 4 * len(widths):
        bar = Segment(" │ ", palette.faint)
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
                line += [Segment(" │ ", palette.faint), *text]
            lines.append(line[1:])
        if row is rows[0]:
            lines.append([Segment("─┼─".join("─" * each for each in widths), palette.faint)])
    return lines
