"""The frame that every dialog shares, and the two simplest: a choice and a question."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen

from ctxchat.core.display import one_line
from ctxchat.ui.text.lines import Line, cells, fit, paragraph
from ctxchat.ui.text.palette import BOLD, Palette
from ctxchat.ui.widgets.fields import Field
from ctxchat.ui.widgets.line_view import LineView, prose
from ctxchat.ui.widgets.row_list import RowList
from ctxchat.ui.widgets.status import Say

T = TypeVar("T")


class Dialog(ModalScreen[T | None], Generic[T]):
    """Esc closes it with `None`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", priority=True)]

    def __init__(self, title: str, hint: str = "Enter chooses · Esc closes") -> None:
        super().__init__()
        self.heading = title
        self.fault = LineView(id="fault")
        self.box = Vertical(classes="box")
        self.box.border_title = Content(one_line(title, 70))
        self.box.border_subtitle = Content(hint)

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with self.box:
            yield from self.body()
            yield self.fault

    def close(self, result: T | None = None) -> None:
        if self.is_active:
            self.dismiss(result)

    def action_close(self) -> None:
        self.close()

    def complain(self, text: str) -> None:
        self.fault.show(
            lambda palette, width: paragraph(text, palette.error, width)[:3] if text else []
        )

    def on_say(self, event: Say) -> None:
        self.complain(event.text)


@dataclass(frozen=True)
class Option(Generic[T]):
    value: T
    label: str
    about: str = ""
    key: str = ""
    """Chooses it at once. Without one, its number does."""


class Choose(Dialog[T]):
    """A few options. The first is the default."""

    def __init__(self, title: str, text: str, options: Sequence[Option[T]]) -> None:
        super().__init__(title)
        self.text, self.options = text, options
        self._keys = [option.key or str(number) for number, option in enumerate(options, 1)]

    def body(self) -> ComposeResult:
        if self.text:
            yield LineView(prose(self.text), classes="about")
        rows = RowList()
        rows.styles.height = len(self.options)
        yield rows

    def on_mount(self) -> None:
        self.query_one(RowList).show(len(self.options), self._row)

    def on_key(self, event: events.Key) -> None:
        if event.key in self._keys:
            event.stop()
            self.close(self.options[self._keys.index(event.key)].value)

    def on_row_list_chosen(self, event: RowList.Chosen) -> None:
        self.close(self.options[event.index].value)

    def _row(self, index: int, palette: Palette, width: int) -> Line:
        option = self.options[index]
        column = max((cells([Segment(o.label)]) for o in self.options if o.about), default=0)
        label = [Segment(option.label)]
        label = fit(label, column + 2) if option.about else label
        key = Segment(f"{self._keys[index]}  ", palette.primary + BOLD)
        return fit([key, *label, Segment(option.about, palette.muted)], width)


class Ask(Dialog[str]):
    """One line of text."""

    def __init__(self, title: str, text: str = "", value: str = "") -> None:
        super().__init__(title, "Enter accepts · Esc closes")
        self._text, self._value = text, value

    def body(self) -> ComposeResult:
        if self._text:
            yield LineView(prose(self._text), classes="about")
        yield Field(self._value)

    def on_input_submitted(self, event: Field.Submitted) -> None:
        self.close(event.value.strip() or None)


def confirm(title: str, text: str, doing: str) -> Choose[bool]:
    """For what cannot be undone, so Enter declines."""
    return Choose(
        title, text, [Option(False, "No, leave it", key="n"), Option(True, doing, key="y")]
    )
