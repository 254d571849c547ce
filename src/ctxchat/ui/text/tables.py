"""Markdown tables. CommonMark parsers drop the cells that a row has too many, so these are ours."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style

from ctxchat.ui.text.inline import CODE, FORMULA, inline_segments
from ctxchat.ui.text.lines import Line, cells, wrap
from ctxchat.ui.text.literal_lines import VERBATIM, unmarked
from ctxchat.ui.text.palette import BOLD, Palette

if TYPE_CHECKING:
    from markdown_it.rules_block import StateBlock

_UNDER_HEADER = re.compile(r"(?=.*\|)(?=.*--|\|)\|? *+:?-++:? *+(?:\| *+:?-++:? *+)*+\|?")
_PIPE = re.compile(rf"{CODE}|{FORMULA}|\\\||(?P<pipe>\|)")


def table_rule(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
    """A block rule for markdown-it. Its one token holds the header and the rows, as written."""

    def row(number: int) -> str:
        if number >= end or state.sCount[number] < state.blkIndent:
            return ""
        text = state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]
        return unmarked(text).strip() if "|" in text and VERBATIM not in text else ""

    if not (row(start) and _UNDER_HEADER.fullmatch(row(start + 1))):
        return False
    if not silent:
        rows, state.line = [row(start)], start + 2
        while text := row(state.line):
            rows.append(text)
            state.line += 1
        state.push("table", "table", 0).content = "\n".join(rows)
    return True


def table_lines(source: str, palette: Palette, width: int) -> list[Line]:
    header, *body = source.split("\n")
    edges = header.startswith("|"), header.endswith("|")
    names = _cells_of(header, edges)
    rows = [
        [inline_segments(cell, palette, Style() if n else BOLD, in_cell=True) for cell in row]
        for n, row in enumerate([names, *(_cells_of(text, edges, len(names)) for text in body)])
    ]
    bar = Segment(" │ ", palette.faint)
    room = width - 3 * (len(names) - 1)
    if room < 4 * len(names):
        return [x for row in rows for x in wrap([s for cell in row for s in (bar, *cell)], width)]
    rows = [row + [[]] * (len(names) - len(row)) for row in rows]
    widths = [max(2, *map(_widest_line, column)) for column in zip(*rows, strict=True)]
    cap = next(cap for cap in range(room, 0, -1) if sum(min(w, cap) for w in widths) <= room)
    widths = [min(each, cap) for each in widths]
    lines = [line for row in rows[1:] for line in _row_lines(row, widths, bar)]
    rule = [Segment("─┼─".join("─" * each for each in widths), palette.faint)]
    return [*_row_lines(rows[0], widths, bar), rule, *lines]


def _cells_of(row: str, edges: tuple[bool, bool], columns: int | None = None) -> list[str]:
    """A row's cells. With more pipes than `columns` need, the others stay in the text."""
    pipes = [found.start() for found in _PIPE.finditer(row) if found["pipe"]]
    # Where every pipe is needed, none is in code or a formula, as in |$5|US$|.
    if columns and row.count("|") == columns - 1 + sum(edges) and "\\|" not in row:
        pipes = [found.start() for found in re.finditer(r"\|", row)]
    start, end = 0, len(row)
    if pipes and pipes[0] == 0 and (edges[0] or row.startswith("| ")):
        start = pipes.pop(0) + 1
    if pipes and pipes[-1] == end - 1 and (edges[1] or row.endswith(" |")):
        end = pipes.pop()
    spaced = [at for at in pipes if row[at - 1 : at + 2] == " | "]
    if columns is None:
        pipes = spaced if spaced and "||" not in row else pipes
    elif len(pipes) >= columns:
        pipes = (spaced if len(spaced) >= columns - 1 else pipes)[: columns - 1]
    spans = zip([start, *(at + 1 for at in pipes)], [*pipes, end], strict=True)
    # With no spaces around it, an escaped pipe may be a norm or a part of a pattern.
    return [row[first:last].strip().replace(" \\| ", " | ") for first, last in spans]


def _widest_line(cell: Line) -> int:
    return max(map(cells, wrap(cell, 10_000)))


def _row_lines(row: Sequence[Line], widths: Sequence[int], bar: Segment) -> list[Line]:
    wrapped = [wrap(cell, each) for cell, each in zip(row, widths, strict=True)]
    lines = []
    for number in range(max(map(len, wrapped))):
        line: Line = []
        for cell, each in zip(wrapped, widths, strict=True):
            text = cell[number] if number < len(cell) else []
            line += [bar, *Segment.adjust_line_length(text, each)]
        lines.append(line[1:])
    return lines
