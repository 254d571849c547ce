"""Markdown as terminal lines. Only what plainly is markup is removed; the rest shows as typed.

markdown-it finds the blocks. `literal_lines`, `inline` and `tables` hold the rules that differ.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from textwrap import indent
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style

from ctxchat.ui.text.code import code_lines
from ctxchat.ui.text.inline import inline_segments
from ctxchat.ui.text.lines import Line, hang, paragraph, wrap
from ctxchat.ui.text.literal_lines import VERBATIM, marked, unmarked
from ctxchat.ui.text.markdown_chunks import MarkdownChunk
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.text.tables import table_lines, table_rule

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode as Node

DEEPEST = 12
"""A chunk nested more deeply is shown plain, since the parser would drop text."""
NARROWEST = 4
"""So is one whose indents leave fewer cells than this."""

_WORD = re.compile(r"[^\W\d_]{2}|[\u2e80-\ud7af]")


class _NoRoom(Exception):
    """A block is nested too deeply to draw."""


@cache
def parser() -> "MarkdownIt":
    """It parses blocks only, and takes a text that is `marked`."""
    from markdown_it import MarkdownIt

    blocks = MarkdownIt("commonmark", {"html": False, "maxNesting": DEEPEST * 2})
    blocks.block.ruler.after("heading", "lossless_table", table_rule, {"alt": ["paragraph"]})
    return blocks.disable(["normalize", "inline", "reference", "lheading"])


@lru_cache(256)
def render(chunk: MarkdownChunk, palette: Palette, width: int) -> list[Line]:
    try:
        lines = _blocks(_parsed(chunk), palette, width)
    except _NoRoom:
        lines = paragraph(chunk.text.rstrip(), None, width)
    return [[], *lines] if chunk.gap else lines


def _parsed(chunk: MarkdownChunk) -> Sequence["Node"]:
    from markdown_it.tree import SyntaxTreeNode

    tokens = parser().parse(marked(chunk.text, chunk.inside, midline=chunk.midline))
    if any(token.level > DEEPEST for token in tokens):
        raise _NoRoom
    if chunk.inside.fence and tokens:
        tokens[0].meta["continued"] = True
    return SyntaxTreeNode(tokens).children


def _blocks(
    nodes: Sequence["Node"], palette: Palette, width: int, *, tight: bool = False
) -> list[Line]:
    if width < NARROWEST:
        raise _NoRoom
    lines: list[Line] = []
    # Beside lines that start with a plus, a dash is a minus: of a sum, or of a diff.
    signed = any(node.type == "bullet_list" and node.markup == "+" for node in nodes)
    for node in nodes:
        if lines and not tight:
            lines.append([])
        if node.type.endswith("_list"):
            lines += _list(node, palette, width, signed)
        else:
            lines += _block(node, palette, width)
    return lines


def _block(node: "Node", palette: Palette, width: int) -> list[Line]:
    match node.type:
        case "heading":
            return wrap(_text(node, palette, palette.primary + BOLD), width)
        case "code_block":  # Its indent stays, since it may go on from code that has no fence.
            return code_lines(indent(unmarked(node.content), "    "), "", "", palette, width)
        case "fence":
            info = unmarked(node.info).strip()
            label = "" if node.meta.get("continued") else info
            return code_lines(unmarked(node.content), info.partition(" ")[0], label, palette, width)
        case "blockquote":
            bar = Segment("▎ ", palette.muted)
            return hang(bar, bar, _blocks(node.children, palette, width - 2) or [[]])
        case "table":
            return table_lines(node.content, palette, width)
        case "hr":
            return [[Segment("─" * width, palette.faint)]]
    return wrap(_text(node, palette, Style.null()), width)


def _list(node: "Node", palette: Palette, width: int, signed: bool) -> list[Line]:
    """Numbers stay as written. So does a dash or a star that may be an operator, as in `- 2x`."""
    texts = ("".join(n.content for n in item.walk() if n.token) for item in node.children)
    bullets = node.type == "bullet_list" and not signed and all(map(_WORD.search, texts))
    lines = []
    for item in node.children:
        mark = "• " if bullets else f"{item.info}{item.markup} "
        inside = _blocks(item.children, palette, width - len(mark), tight=True) or [[]]
        lines += hang(Segment(mark, palette.primary), Segment(" " * len(mark)), inside)
    return lines


def _text(node: "Node", palette: Palette, style: Style) -> Iterator[Segment]:
    for number, line in enumerate(node.children[0].content.split("\n")):
        if number:
            yield Segment("\n")
        if VERBATIM in line:
            yield Segment(unmarked(line), style)
        else:
            yield from inline_segments(unmarked(line).rstrip(" "), palette, style)
