"""Lines of styled text. Nothing here parses markup, and control codes come out as marks."""

import re
from collections.abc import Iterable, Iterator

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style

from ctxchat.core.display import visible

Line = list[Segment]

_WIDE = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"
_CLOSING = "，。、；：！？）】」』》”’…\u3099\u309a"
# Chinese and Japanese break between any two characters, but not before a closing mark.
_WORD = re.compile(f"(?:[（【「『《“]?[{_WIDE}]|[^ {_WIDE}]+)[{_CLOSING}]* *| +")


def wrap(segments: Iterable[Segment], width: int) -> list[Line]:
    """Break at newlines and between words. No character is left out but the newlines."""
    rows: list[Line] = [[]]
    for text, style, _ in segments:
        for number, part in enumerate(visible(text).split("\n")):
            if number:
                rows.append([])
            if part:
                rows[-1].append(Segment(part.replace("\t", "    "), style))
    return [line for row in rows for line in _wrapped(row, max(width, 2))]


def paragraph(text: str, style: Style | None, width: int) -> list[Line]:
    return wrap([Segment(text, style)], width)


def fit(segments: Iterable[Segment], width: int) -> Line:
    """One line of exactly `width` cells, ending in an ellipsis if it was longer."""
    line = [
        Segment(visible(s.text).replace("\n", " ").replace("\t", " "), s.style) for s in segments
    ]
    if cells(line) > width > 0:
        line = Segment.adjust_line_length(line, width - 1)
        return [*line, Segment("…", line[-1].style if line else None)]
    return Segment.adjust_line_length(line, max(width, 0))


def spread(left: Line, right: Line, width: int) -> Line:
    """One line with `right` at its far edge. If both do not fit, `left` is shortened."""
    right = fit(right, min(cells(fit(right, cells(right))), width))
    return [*fit(left, width - cells(right) - 1), Segment(" "), *right]


def hang(first: Segment, rest: Segment, lines: Iterable[Line]) -> list[Line]:
    """A hanging indent: `first` goes before the first line, and `rest` before the others."""
    return [[rest if number else first, *line] for number, line in enumerate(lines)]


def shaded(background: Style, line: Line, width: int) -> Line:
    return list(Segment.apply_style(Segment.adjust_line_length(line, width), background))


def joined(parts: Iterable[Segment], style: Style) -> Line:
    line: Line = []
    for part in parts:
        if part.text:
            line += [Segment(" · ", style), part] if line else [part]
    return line


def cells(line: Iterable[Segment]) -> int:
    return sum(segment.cell_length for segment in line)


def clickable(style: Style, action: str) -> Style:
    """A style whose text runs `action` on a click: its name, then any argument after a space."""
    return style + Style.from_meta({"@click": f"screen.clicked({action!r})"})


def chunks(text: str, size: int = 2000) -> list[str]:
    """Split a text into parts that are each quick to wrap, at a newline where there is one."""
    parts, start = [], 0
    while len(text) - start > size:
        if (end := text.rfind("\n", start, start + size)) >= 0:
            parts.append(text[start:end].removesuffix("\r"))
            start = end + 1
        else:
            end = text.rfind(" ", start + size // 2, start + size) + 1 or start + size
            parts.append(text[start:end])
            start = end
    return [*parts, text[start:]]


def _wrapped(row: Line, width: int) -> Iterator[Line]:
    plain = "".join(segment.text for segment in row)
    if cell_len(plain) <= width:
        yield row
        return
    rest = row[::-1]
    for length in _lengths(plain, width):
        line = []
        while length:
            text, style, _ = rest.pop()
            if len(text) > length:
                rest.append(Segment(text[length:], style))
            line.append(Segment(text[:length], style))
            length -= len(line[-1].text)
        yield line


def _lengths(plain: str, width: int) -> Iterator[int]:
    """How many characters each line takes. Spaces at its end may hang over the edge."""
    length = used = 0
    for word in _WORD.findall(plain):
        size = cell_len(word.rstrip(" "))
        for part in chop_cells(word, width) if size > width else [word]:
            if length and used + cell_len(part.rstrip(" ")) > width:
                yield length
                length = used = 0
            length += len(part)
            used += cell_len(part)
    yield length
