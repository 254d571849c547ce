"""The Chart tab: each turn's prompt tokens, and where its time went.

plotext 6.1 was measured in its place, on 36 turns in 44 columns. It took 330 ms to import and 51 ms
for one of the two plots, against 5 ms here for both. It also rounds to whole cells, which hid the
tokens sent in 34 of the 36 turns.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from ctxchat.core.display import duration
from ctxchat.core.records import Message, Usage
from ctxchat.ui.text.lines import Line, hang, paragraph, wrap
from ctxchat.ui.text.palette import Palette

AXIS_CELLS = 8
WIDEST_BAR = 8
MAX_SWITCHES = 4
_EIGHTHS = " ▁▂▃▄▅▆▇█"

Fill = tuple[str, Style]
"""The character and the colour that one part of a stacked bar is drawn with."""


class Column(NamedTuple):
    """Where one point's bar starts, its width, and the space after it, in cells."""

    start: int
    bar: int
    gap: int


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


@dataclass(frozen=True)
class Series:
    """The points, and what the chart calls them."""

    points: Sequence[Point]
    budget: int | None = None
    unit: str = "turn"
    part: str = "sent"
    rest: str = "left out"
    """What stands on `part`, up to the tokens of the whole history."""


def chart(series: Series, window: int, height: int, palette: Palette, width: int) -> list[Line]:
    if not (points := series.points):
        return paragraph(
            "Each reply adds a column: its tokens, and its time.", palette.muted, width
        )
    room = max(width - AXIS_CELLS, 4)
    points = points[-room:]
    columns = _columns(len(points), room)
    axis = _axis(points, columns, series.unit, palette)
    switches = _switches(points, columns, series.unit, palette, width)

    most = max(max(p.sent, p.usage.full_tokens or 0) for p in points) or 1
    budget = series.budget or 0
    top = max(most, budget if most > budget / 4 else 0, window if most > window / 2 else 0)
    fills = [("█", palette.primary), ("░", palette.muted)]
    stacks = [[p.sent, max((p.usage.full_tokens or 0) - p.sent, 0)] for p in points]
    named = [*zip(fills, [series.part, series.rest], strict=True)]
    limits = [("limit", window, ("━", palette.warning)), ("budget", budget, ("╌", palette.success))]
    levels = {level: fill for _, level, fill in limits if level and level <= top}
    for name, level, fill in reversed(limits):
        if level and level <= top:
            named.append((fill, f"{name} {level:,}"))
        elif level:
            named.append((("↑", fill[1]), f"{name} {level:,}, above"))
    lines = _legend("tokens", named, palette, width)
    rows = max(min((height - len(lines) - len(switches) - 4) // 2, 10), 2)
    rules = {min(level * rows // top, rows - 1): fill for level, fill in levels.items()}
    lines += _bars(stacks, fills, top, f"{top:,}", rows, columns, rules, palette)
    lines += [axis, *switches]

    fills = [("▒", palette.warning), ("█", palette.accent), ("░", palette.secondary)]
    longest = max(sum(p.seconds) for p in points) or 1
    named = [*zip(fills, ["load", "read", "write"], strict=True)]
    lines += [[], *_legend("time", named, palette, width)]
    times = [p.seconds for p in points]
    lines += _bars(times, fills, longest, duration(longest), rows, columns, {}, palette)
    return [*lines, axis]


def _columns(count: int, room: int) -> list[Column]:
    """They share the whole width. Bars are equally wide, and the gaps take up what is over."""
    step = room // count
    bar = max(min(step - 1, WIDEST_BAR), 1)
    starts = [index * room // count for index in range(count + 1)]
    if step == 1:
        starts = [*range(count), room]
    return [Column(start, bar, stop - start - bar) for start, stop in pairwise(starts)]


def _legend(
    title: str, named: Sequence[tuple[Fill, str]], palette: Palette, width: int
) -> list[Line]:
    line = [Segment(f"{title:<{AXIS_CELLS - 2}}", palette.strong)]
    for (glyph, style), name in named:
        line += [
            Segment(f"  {glyph}\u00a0", style),
            Segment(name.replace(" ", "\u00a0"), palette.muted),
        ]
    return wrap(line, width)


def _bars(
    stacks: Sequence[Sequence[float]],
    fills: Sequence[Fill],
    top: float,
    label: str,
    rows: int,
    columns: Sequence[Column],
    rules: Mapping[int, Fill],
    palette: Palette,
) -> list[Line]:
    lines = []
    for row in reversed(range(rows)):
        blank = Segment(*rules[row]) if row in rules else Segment(" ")
        line = [Segment(f"{label if row == rows - 1 else '':>{AXIS_CELLS - 1}}│", palette.muted)]
        for stack, column in zip(stacks, columns, strict=True):
            cell = _cell([end * rows / top - row for end in accumulate(stack)], fills, row == 0)
            line += [cell or blank] * column.bar + [blank] * column.gap
        lines.append(line)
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


def _axis(points: Sequence[Point], columns: Sequence[Column], unit: str, palette: Palette) -> Line:
    """The number of every point that there is room for."""
    numbers, room = "", sum(columns[-1])
    for point, column in zip(points, columns, strict=True):
        label = str(point.turn)
        if (not numbers or len(numbers) < column.start) and column.start + len(label) <= room:
            numbers = f"{numbers:<{column.start}}{label}"
    return [Segment(f"{unit:>{AXIS_CELLS - 1}} {numbers}", palette.muted)]


def _switches(
    points: Sequence[Point], columns: Sequence[Column], unit: str, palette: Palette, width: int
) -> list[Line]:
    """An arrow where each strategy began. Names that would run together are listed below."""
    before = ["", *(point.strategy for point in points)]
    began = [
        (column.start, point)
        for point, column, last in zip(points, columns, before, strict=False)
        if point.strategy and point.strategy != last
    ]
    ends = [*(start - 1 for start, _ in began[1:]), sum(columns[-1])]
    roomy = all(at + 1 + len(p.strategy) <= end for (at, p), end in zip(began, ends, strict=False))
    arrows = ""
    for start, point in began:
        arrows = f"{arrows:<{start}}↑{point.strategy if roomy else ''}"
    names = [f"{p.strategy} from {unit} {p.turn}" for _, p in began[-MAX_SWITCHES:]]
    listed = ", ".join(name.replace(" ", "\u00a0") for name in names)
    lines = [[Segment(arrows, palette.accent)]] if began else []
    lines += [] if roomy else paragraph(listed, palette.accent, width - AXIS_CELLS)
    indent = Segment(" " * AXIS_CELLS)
    return hang(indent, indent, lines)
