"""The Chart tab: each turn's prompt tokens, and where its time went.

plotext 6.1 was measured in its place, on 36 turns in 44 columns. It took 330 ms to import and 51 ms
for one of the two plots, against 5 ms here for both. It also rounds to whole cells, which hid the
tokens sent in 34 of the 36 turns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from rich.segment import Segment
from rich.style import Style

from ctxchat.core.display import duration
from ctxchat.core.records import Message, Usage
from ctxchat.ui.text.lines import Line, paragraph, spread, wrap
from ctxchat.ui.text.palette import Palette

AXIS_CELLS = 8
_EIGHTHS = " ▁▂▃▄▅▆▇█"

Fill = tuple[str, Style]
"""The character and the colour that one part of a stacked bar is drawn with."""


@dataclass(frozen=True)
class Point:
    turn: int
    strategy: str
    usage: Usage

    @property
    def sent(self) -> int:
        return self.usage.prompt_tokens or self.usage.predicted or 0

    @property
    def seconds(self) -> list[float]:
        return [self.usage.load_s or 0, self.usage.read_s or 0, self.usage.write_s or 0]


def points_of(messages: Sequence[Message], turn_of: Sequence[int]) -> list[Point]:
    pairs = zip(messages, turn_of, strict=True)
    return [Point(turn, m.strategy or "", m.usage) for m, turn in pairs if m.usage]


def chart(
    points: Sequence[Point], window: int, height: int, palette: Palette, width: int
) -> list[Line]:
    if not points:
        return paragraph(
            "Each reply adds a column: its tokens, and its time.", palette.muted, width
        )
    room = max(width - AXIS_CELLS, 4)
    step = max(min(room // len(points), 4), 1)
    points = points[-(room // step) :]
    rows = max(min((height - 6) // 2, 10), 2)

    most = max(max(p.sent, p.usage.full_tokens or 0) for p in points) or 1
    top = max(most, window) if most > window / 2 else most
    fills = [("█", palette.primary), ("░", palette.muted)]
    stacks = [[p.sent, max((p.usage.full_tokens or 0) - p.sent, 0)] for p in points]
    mark = min(window * rows // top, rows - 1) if window <= top else None
    named = [*zip(fills, ["sent", "full"], strict=True)]
    named.append((("╌" if mark is not None else "↑", palette.warning), f"window {window:,}"))
    lines = _legend("tokens", named, palette, width)
    lines += _bars(stacks, fills, top, f"{top:,}", rows, step, mark, palette, room)
    lines += _axis(points, step, palette)

    fills = [("▒", palette.warning), ("█", palette.accent), ("░", palette.secondary)]
    longest = max(sum(p.seconds) for p in points) or 1
    named = [*zip(fills, ["load", "read", "write"], strict=True)]
    lines += [[], *_legend("time", named, palette, width)]
    times = [p.seconds for p in points]
    lines += _bars(times, fills, longest, duration(longest), rows, step, None, palette, room)
    return [*lines, _axis(points, step, palette)[0]]


def _legend(
    title: str, named: Sequence[tuple[Fill, str]], palette: Palette, width: int
) -> list[Line]:
    line = [Segment(f"{title:<{AXIS_CELLS - 2}}", palette.strong)]
    for (glyph, style), name in named:
        line += [Segment(f"  {glyph}\u00a0", style), Segment(name, palette.muted)]
    return wrap(line, width)


def _bars(
    stacks: Sequence[Sequence[float]],
    fills: Sequence[Fill],
    top: float,
    label: str,
    rows: int,
    step: int,
    marked_row: int | None,
    palette: Palette,
    room: int,
) -> list[Line]:
    lines = []
    for row in reversed(range(rows)):
        blank = Segment("╌", palette.warning) if row == marked_row else Segment(" ")
        line = [Segment(f"{label if row == rows - 1 else '':>{AXIS_CELLS - 1}}│", palette.muted)]
        for stack in stacks:
            cell = _cell([end * rows / top - row for end in accumulate(stack)], fills, row == 0)
            line += [cell or blank] * max(step - 1, 1) + [blank] * (step > 1)
        lines.append(line + [blank] * (room - step * len(stacks)))
    return lines


def _cell(ends: Sequence[float], fills: Sequence[Fill], lowest: bool) -> Segment | None:
    """The part that fills most of one cell. `ends` are the parts' tops, in cells above it."""
    filled = [min(max(end, 0), 1) for end in ends]
    shares = [high - low for low, high in zip([0, *filled], filled, strict=False)]
    if not filled[-1] or (filled[-1] < 1 / 16 and not lowest):
        return None
    # The lowest row shows a solid first part however small it is, so that savings show.
    first = lowest and shares[0] and fills[0][0] == "█"
    part = 0 if first else shares.index(max(shares))
    glyph, style = fills[part]
    height = shares[0] if first else filled[-1]
    if height < 1 and (glyph == "█" or height < 0.5):
        glyph = _EIGHTHS[max(round(height * 8), 1)]
    return Segment(glyph, style)


def _axis(points: Sequence[Point], step: int, palette: Palette) -> list[Line]:
    """The turns, then a mark where the strategy changed."""
    length = step * len(points)
    first, last = str(points[0].turn), str(points[-1].turn) if points[1:] else ""
    span = max(length - (step > 1), len(first) + len(last) + 1)
    turns = spread([Segment(first, palette.muted)], [Segment(last, palette.muted)], span)
    marks = ""
    for index, point in enumerate(points):
        if not index or point.strategy != points[index - 1].strategy:
            marks = f"{marks[: index * step]:<{index * step}}↑{point.strategy}"
    return [
        [Segment(f"{'turn':>{AXIS_CELLS - 1}} ", palette.muted), *turns],
        [Segment(" " * AXIS_CELLS), Segment(marks, palette.accent)],
    ]
