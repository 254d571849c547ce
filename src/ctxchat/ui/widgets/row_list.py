"""A list of any length with a cursor. Only the rows in view are drawn."""

from collections.abc import Callable
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView

from ctxchat.ui.text.lines import Line, shaded
from ctxchat.ui.text.palette import Palette
from ctxchat.ui.widgets.line_widget import LineWidget

DrawRow = Callable[[int, Palette, int], Line]


class RowList(LineWidget, ScrollView, can_focus=True):
    ALLOW_SELECT = False
    FOCUS_ON_CLICK = False
    DEFAULT_CSS = "RowList { overflow-x: hidden; scrollbar-size-vertical: 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("pageup", "move(-10)"),
        Binding("pagedown", "move(10)"),
        Binding("home", "move(-1000000000)"),
        Binding("end", "move(1000000000)"),
        Binding("enter", "choose"),
    ]

    class Chosen(Message):
        def __init__(self, rows: "RowList", index: int) -> None:
            super().__init__()
            self.rows, self.index = rows, index

    class Moved(Message):
        pass

    def __init__(self, *, id: str | None = None, log: bool = False) -> None:
        """A `log` keeps its end in view, and has a cursor only while it has the focus."""
        super().__init__(id=id)
        self.count = self.cursor = 0
        self._log = log
        self._draw: DrawRow = lambda index, palette, width: []

    def show(self, count: int, draw: DrawRow, cursor: int | None = None) -> None:
        at_end = self.scroll_y >= self.max_scroll_y
        self.count, self._draw = count, draw
        self.virtual_size = Size(0, count)
        if self._log and at_end and not self.has_focus:
            self._follow()
        elif cursor is not None or self.cursor >= count:
            self._place(self.cursor if cursor is None else cursor)
        self.redraw()

    def action_move(self, by: int) -> None:
        self._place(self.cursor + by)
        self.post_message(self.Moved())

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen(self, self.cursor))

    def on_resize(self) -> None:
        if self._log and not self.has_focus:
            self._follow()
        else:
            self._place(self.cursor)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and (index := offset.y + self.scroll_offset.y) < self.count:
            self._place(index)
            self.action_choose()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        self.vertical_scrollbar.position = new_value
        self.redraw()

    def rows_in_view(self, palette: Palette) -> list[Line]:
        first, (width, height) = self.scroll_offset.y, self.scrollable_content_region.size
        cursor, rows = self.cursor if self.has_focus or not self._log else None, []
        for index in range(first, min(first + height, self.count)):
            mark = ("›" if index == cursor else " ") + " " * (not self._log)
            line = [
                Segment(mark, palette.primary),
                *self._draw(index, palette, width - len(mark) - 1),
            ]
            rows.append(shaded(palette.chosen, line, width) if index == cursor else line)
        return rows

    def _follow(self) -> None:
        self.cursor = max(self.count - 1, 0)
        self.scroll_to(y=self.max_scroll_y, animate=False, force=True)

    def _place(self, index: int) -> None:
        self.cursor = max(min(index, self.count - 1), 0)
        if self.size.height:
            self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, force=True)
        self.redraw()
