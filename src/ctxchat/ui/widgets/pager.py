"""Scrolling text of any length.

The text is a list of items, each made of parts that are quick to draw. The view is anchored to a
line of one part, or to the end, so nothing out of view is ever measured.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.selection import Selection
from textual.strip import Strip

from ctxchat.ui.text.lines import Line, cells
from ctxchat.ui.text.palette import Palette
from ctxchat.ui.widgets.line_view import Draw, LineWidget


class LinePosition(NamedTuple):
    item: int
    part: int = 0
    line: int = 0


class Pager(LineWidget, can_focus=True):
    FOCUS_ON_CLICK = False
    GUTTER = 0
    """Cells at the left that a mouse selection leaves out."""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "scroll_lines(-1)"),
        Binding("down", "scroll_lines(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("home", "jump(0)"),
        Binding("end", "jump(1)"),
    ]

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.top: LinePosition | None = None
        """The first line in view, or `None` to keep the end in view."""
        self._frame: list[tuple[LinePosition, Line]] = []
        self._frame_for: tuple[Palette, int, int] | None = None
        self._known_parts: dict[int, Sequence[Draw]] = {}
        self._scrolled = 0
        self._seen: dict[int, str] = {}
        """The lines shown since a mouse selection began, by their distance scrolled."""
        self._end_held_still = self._painting = False

    def item_count(self) -> int:
        raise NotImplementedError

    def parts_of(self, item: int) -> Sequence[Draw]:
        raise NotImplementedError

    def gutter_of(self, position: LinePosition, palette: Palette) -> Line:
        return []

    @property
    def frame(self) -> list[tuple[LinePosition, Line]]:
        """The lines in view."""
        key = (self.palette, *self.size)
        if key != self._frame_for:
            height = self.size.height
            lines = list(islice(self._forward(self.top), height + 1)) if self.top else []
            if len(lines) <= height and not (self._end_held_still and lines):
                self.top, lines = None, list(islice(self._backward(None), height))[::-1]
            self._frame, self._frame_for = lines[:height], key
        return self._frame

    def shows_whole(self, item: int) -> bool:
        """Whether all of an item is in view. Nothing is, while the pager is hidden."""
        shown = [position for position, _ in self.frame]
        return LinePosition(item) in shown and (self.top is None or shown[-1].item > item)

    def redraw(self) -> None:
        self._frame_for = None
        self._known_parts.clear()
        super().redraw()

    def go_to(self, position: LinePosition | None) -> None:
        self.top, self._end_held_still = position, False
        self.redraw()

    def action_scroll_lines(self, by: int) -> None:
        if not self.frame or (by > 0 and not self.top):
            return
        first = self.frame[0][0]
        if by > 0:
            room = len(list(islice(self._forward(first), by + self.size.height))) - self.size.height
            passed = list(islice(self._forward(first), 1, 1 + max(room, 0)))
        else:
            passed = list(islice(self._backward(first), -by))
        if passed:
            self._scrolled += len(passed) if by > 0 else -len(passed)
            self.go_to(passed[-1][0])

    def action_page(self, by: int) -> None:
        self.action_scroll_lines(by * max(self.size.height - 2, 1))

    def action_jump(self, share: float) -> None:
        item, within = divmod(max(share, 0) * self.item_count(), 1)
        if item >= self.item_count():
            self.go_to(None)
        else:
            self.go_to(LinePosition(int(item), int(within * len(self._parts(int(item))))))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.action_scroll_lines(-3)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.action_scroll_lines(3)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if "@click" in event.style.meta or offset is None or self.text_selection:
            return
        if offset.x == self.size.width - 1:
            self.action_jump(offset.y / max(self.size.height - 1, 1))
        elif offset.y < len(self.frame):
            self.clicked(self.frame[offset.y][0])

    def clicked(self, position: LinePosition) -> None:
        pass

    def selection_updated(self, selection: Selection | None) -> None:
        if selection and not self.top and self.frame:
            # New text must not move the lines under the mouse.
            self.top, self._end_held_still = self.frame[0][0], True
        elif not selection:
            self._seen.clear()
            self.top, self._end_held_still = None if self._end_held_still else self.top, False
        self.redraw()

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        spans = ((self._seen[y], selection.get_span(y)) for y in sorted(self._seen))
        picked = (text[span[0] : None if span[1] < 0 else span[1]] for text, span in spans if span)
        return "\n".join(line.rstrip() for line in picked), "\n"

    def rows_in_view(self, palette: Palette) -> list[Line]:
        rows, thumb, selection = [], self._thumb(), self.text_selection
        width, edge = self._text_width, [Segment(" ▐", palette.faint)]
        for y, (position, line) in enumerate(self.frame):
            if selection:
                line = self._selected(line, selection, y + self._scrolled)
            gutter = Segment.adjust_line_length(self.gutter_of(position, palette), self.GUTTER)
            rows.append([*gutter, *Segment.adjust_line_length(line, width), *edge * (y in thumb)])
        return rows

    def render_lines(self, crop: Region) -> list[Strip]:
        self._painting = True
        try:
            return super().render_lines(crop)
        finally:
            self._painting = False

    def render_line(self, y: int) -> Strip:
        strip = super().render_line(y)
        if self._painting:
            return strip
        # Textual is asking what is under the mouse.
        gutter, text = strip.crop(0, self.GUTTER), strip.crop(self.GUTTER)
        return Strip.join([gutter, text.apply_offsets(0, y + self._scrolled)])

    @property
    def _text_width(self) -> int:
        return max(self.size.width - self.GUTTER - 2, 8)

    def _selected(self, line: Line, selection: Selection, y: int) -> Line:
        plain = self._seen[y] = "".join(segment.text for segment in line)
        if not (span := selection.get_span(y)):
            return line
        start, end = (cells([Segment(plain[: None if at < 0 else at])]) for at in span)
        if start >= end:
            return line
        before, within, after = [*Segment.divide(line, [start, end, cells(line)]), [], []][:3]
        return [*before, *Segment.apply_style(within, post_style=Style(reverse=True)), *after]

    def _thumb(self) -> range:
        """The rows of the scrollbar's thumb. It goes by items and parts, not by their heights."""
        frame, height = self.frame, self.size.height
        if not frame or (not self.top and frame[0][0] == LinePosition(0)):
            return range(0)
        first, last = (
            (position.item + position.part / len(self._parts(position.item))) / self.item_count()
            for position in (frame[0][0], frame[-1][0])
        )
        size = min(max(round((last - first) * height), 1), height - 1)
        start = min(int(first * height), height - size) if self.top else height - size
        return range(start, start + size)

    def _parts(self, item: int) -> Sequence[Draw]:
        if item not in self._known_parts:
            self._known_parts[item] = self.parts_of(item)
        return self._known_parts[item]

    def _lines(self, item: int, part: int) -> list[tuple[LinePosition, Line]]:
        lines = self._parts(item)[part](self.palette, self._text_width)
        return [(LinePosition(item, part, number), line) for number, line in enumerate(lines)]

    def _forward(self, start: LinePosition) -> Iterator[tuple[LinePosition, Line]]:
        for item in range(start.item, self.item_count()):
            for part in range(start.part if item == start.item else 0, len(self._parts(item))):
                yield from (found for found in self._lines(item, part) if found[0] >= start)

    def _backward(self, end: LinePosition | None) -> Iterator[tuple[LinePosition, Line]]:
        """The lines before `end`, the nearest first."""
        for item in reversed(range(end.item + 1 if end else self.item_count())):
            parts = end.part + 1 if end and item == end.item else len(self._parts(item))
            for part in reversed(range(parts)):
                lines = reversed(self._lines(item, part))
                yield from (found for found in lines if not end or found[0] < end)
