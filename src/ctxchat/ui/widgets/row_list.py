"""A list with a cursor, for rows that change on every key. Only those in view are drawn."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from rich.segment import Segment
from textual.binding import Binding, BindingType
from textual.message import Message

from ctxchat.ui.text.lines import Line, shaded
from ctxchat.ui.text.palette import Palette
from ctxchat.ui.widgets.line_view import Draw
from ctxchat.ui.widgets.pager import LinePosition, Pager

DrawRow = Callable[[int, Palette, int], Line]


class RowList(Pager):
    # Replacing 10,000 rows took 2 ms here, and 36 ms or more in Textual's OptionList.
    ALLOW_SELECT = False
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
        """The cursor is on another row."""

    def __init__(self, *, id: str | None = None, log: bool = False) -> None:
        """A `log` keeps its end in view, and has a cursor only while it has the focus."""
        super().__init__(id=id)
        self.count = self.cursor = 0
        self._is_log = log
        self._draw: DrawRow = lambda index, palette, width: []

    def show(self, count: int, draw: DrawRow, cursor: int | None = None) -> None:
        self.count, self._draw = count, draw
        self.redraw()
        if self._is_log and self.top is None and not self.has_focus:
            self.cursor = max(count - 1, 0)
        elif cursor is not None or self.cursor >= count:
            self._move_to(self.cursor if cursor is None else cursor)

    def action_move(self, by: int) -> None:
        self._move_to(self.cursor + by)

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen(self, self.cursor))

    def on_resize(self) -> None:
        if self._shows_cursor:
            self._move_to(self.cursor)

    def clicked(self, position: LinePosition) -> None:
        self._move_to(position.item)
        self.action_choose()

    def item_count(self) -> int:
        return self.count

    def parts_of(self, item: int) -> list[Draw]:
        return [partial(self._row_lines, item)]

    @property
    def _shows_cursor(self) -> bool:
        return self.has_focus or not self._is_log

    def _row_lines(self, index: int, palette: Palette, width: int) -> list[Line]:
        at_cursor = index == self.cursor and self._shows_cursor
        mark = ("›" if at_cursor else " ") + ("" if self._is_log else " ")
        line = [Segment(mark, palette.primary), *self._draw(index, palette, width - len(mark))]
        return [shaded(palette.chosen, line, width) if at_cursor else line]

    def _move_to(self, index: int) -> None:
        before, self.cursor = self.cursor, max(min(index, self.count - 1), 0)
        first = self.frame[0][0].item if self.frame else self.cursor
        first = min(max(first, self.cursor - self.size.height + 1), self.cursor)
        self.go_to(LinePosition(first))
        if self.cursor != before:
            self.post_message(self.Moved())
