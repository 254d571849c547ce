"""A list that narrows as the user types."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from rich.cells import cell_len
from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ctxchat.core.errors import CtxchatError
from ctxchat.ui.debouncer import Debouncer
from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.text.lines import Line, fit, spread
from ctxchat.ui.text.palette import Palette
from ctxchat.ui.widgets.fields import Field
from ctxchat.ui.widgets.line_view import prose
from ctxchat.ui.widgets.row_list import RowList

T = TypeVar("T")


@dataclass(frozen=True)
class Item(Generic[T]):
    value: T
    label: str
    about: str = ""
    aside: str = ""
    """At the right edge."""
    warns: bool = False


Source = Callable[[str], Awaitable[Sequence[Item[T]]]]


def among(items: Sequence[Item[T]]) -> Source[T]:
    """The items that hold every word typed, those whose label does first."""

    async def matching(query: str) -> list[Item[T]]:
        words = query.casefold().split()
        found = [i for i in items if all(w in f"{i.label} {i.about}".casefold() for w in words)]
        return sorted(found, key=lambda i: not all(w in i.label.casefold() for w in words))

    return matching


class Picker(Dialog[T]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("pageup", "move(-10)"),
        Binding("pagedown", "move(10)"),
    ]

    def __init__(
        self,
        title: str,
        source: Source[T],
        *,
        searches: str = "",
        query: str = "",
        highlighted: Callable[[T], None] | None = None,
    ) -> None:
        """`searches` says what typing finds, if it does more than narrow the first list."""
        super().__init__(title)
        self._searches = bool(searches)
        self.items: Sequence[Item[T]] = ()
        self.field = Field(query, placeholder=searches or "Type to filter")
        self.rows = RowList()
        self.rows.can_focus = False
        self.finder = Debouncer(self, self._find, 0)
        self._source, self._highlighted = source, highlighted
        self._label_cells = self._other_cells = 0
        self._found_for: str | None = None
        self._entered = False

    def body(self) -> ComposeResult:
        yield from (self.field, self.rows)

    def on_mount(self) -> None:
        self.finder.wake()

    def on_input_changed(self) -> None:
        self.finder.wake()

    def on_input_submitted(self) -> None:
        # Enter may come before the results for what was typed.
        self._entered = self._found_for != self.field.value
        if not self._entered:
            self.rows.action_choose()

    def on_row_list_chosen(self, event: RowList.Chosen) -> None:
        if event.index < len(self.items):
            self.close(self.items[event.index].value)

    def on_row_list_moved(self) -> None:
        if self._highlighted and self.items and self.is_active:
            self._highlighted(self.items[self.rows.cursor].value)

    def action_move(self, by: int) -> None:
        self.rows.action_move(by)

    async def _find(self) -> None:
        query = self.field.value
        if query == self._found_for:
            return
        slow = self.set_timer(0.3, lambda: self.fault.show(prose("Searching…")))
        try:
            self.items = await self._source(query)
            self.complain(
                "" if self.items else "Nothing matches." if query else "There is none yet."
            )
        except CtxchatError as error:
            self.items = ()
            self.complain(str(error))
        slow.stop()
        if self._found_for is None and not self._searches:
            self.box.styles.height = min(len(self.items) + 6, 22)
        self._found_for = query
        described = [item for item in self.items if item.about]
        self._label_cells = max((cell_len(item.label) for item in described), default=0)
        self._other_cells = max(
            (cell_len(item.about + item.aside) for item in described), default=0
        )
        self.rows.show(len(self.items), self._row, cursor=0)
        self.on_row_list_moved()
        if self._entered:
            self.on_input_submitted()

    def _row(self, index: int, palette: Palette, width: int) -> Line:
        item = self.items[index]
        left = [Segment(item.label)]
        if item.about:
            label = fit(
                left, min(self._label_cells, max(width // 3, width - self._other_cells - 4))
            )
            left = [*label, Segment(f"  {item.about}", palette.muted)]
        return spread(
            left, [Segment(item.aside, palette.warning if item.warns else palette.muted)], width
        )
