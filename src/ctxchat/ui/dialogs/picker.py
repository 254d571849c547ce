"""A list that narrows as the user types."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ctxchat.core.errors import CtxchatError
from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.input_queue import input_held
from ctxchat.ui.widgets.debouncer import Debouncer
from ctxchat.ui.widgets.fields import Field
from ctxchat.ui.widgets.line_view import prose
from ctxchat.ui.widgets.options import Option, Options

T = TypeVar("T")
Search = Callable[[str], Awaitable[Sequence[Option[T]]]]


def among(items: Sequence[Option[T]]) -> Search[T]:
    """A search for the items that hold every word typed. Matches in the label come first."""

    async def matching(query: str) -> list[Option[T]]:
        words = query.casefold().split()
        found = [i for i in items if all(w in f"{i.label} {i.about}".casefold() for w in words)]
        return sorted(found, key=lambda i: not all(w in i.label.casefold() for w in words))

    return matching


class Picker(Dialog[T]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "in_list('cursor_up')"),
        Binding("down", "in_list('cursor_down')"),
        Binding("pageup", "in_list('page_up')"),
        Binding("pagedown", "in_list('page_down')"),
    ]

    def __init__(
        self,
        title: str,
        source: Search[T],
        *,
        searches: str = "",
        query: str = "",
        highlighted: Callable[[T], None] | None = None,
    ) -> None:
        """`searches` says what typing finds, if it does more than narrow the first list."""
        super().__init__(title)
        self.field = Field(query, placeholder=searches or "Type to filter")
        self.list = Options[T]()
        self.list.can_focus = False
        self.finder = Debouncer(self, self._find, 0)
        self._search, self._highlighted, self._only_narrows = source, highlighted, not searches
        self._found_for: str | None = None
        self._enter_waits = False

    def body(self) -> ComposeResult:
        yield from (self.field, self.list)

    def on_mount(self) -> None:
        self.finder.wake()

    def on_input_changed(self) -> None:
        self.finder.wake()

    def on_input_submitted(self) -> None:
        # Enter may come before the results for what was typed.
        self._enter_waits = self._found_for != self.field.value
        if not self._enter_waits:
            self.on_option_list_option_selected()

    def on_option_list_option_selected(self) -> None:
        if self.list.highlighted is not None:
            self.close(self.list.items[self.list.highlighted].value)

    def on_option_list_option_highlighted(self) -> None:
        if self._highlighted and self.list.highlighted is not None and self.is_active:
            self._highlighted(self.list.items[self.list.highlighted].value)

    async def action_in_list(self, action: str) -> None:
        """Move in the list, while the focus stays in the field."""
        await self.list.run_action(action)

    async def _find(self) -> None:
        query = self.field.value
        if query == self._found_for:
            return
        slow = self.set_timer(0.3, lambda: self.fault.show(prose("Searching…")))
        try:
            with input_held():
                items = await self._search(query)
            self.show_error("" if items else "Nothing matches." if query else "There is none yet.")
        except CtxchatError as error:
            items = ()
            self.show_error(str(error))
        slow.stop()
        if self._found_for is None and self._only_narrows:
            self.box.styles.height = min(len(items) + 6, 22)
        self._found_for = query
        self.list.show(items)
        if self._enter_waits:
            self.on_input_submitted()
