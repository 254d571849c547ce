"""The frame that every dialog shares, and the simplest: a choice, a question, an edit, a wait."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen

from ctxchat.core.display import one_line
from ctxchat.core.errors import CtxchatError
from ctxchat.ui.text.lines import paragraph
from ctxchat.ui.widgets.debouncer import start
from ctxchat.ui.widgets.fields import Field, TextBox
from ctxchat.ui.widgets.line_view import LineView, prose
from ctxchat.ui.widgets.options import Option, Options
from ctxchat.ui.widgets.status import ShowNotice

T = TypeVar("T")


class Dialog(ModalScreen[T | None], Generic[T]):
    """A box with some text `about` its subject, a body, and a line for errors. Esc gives `None`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", priority=True)]

    def __init__(
        self, title: str, hint: str = "Enter chooses · Esc closes", about: str = ""
    ) -> None:
        super().__init__()
        self.heading, self.about = title, about
        self.fault = LineView(id="fault")
        self.box = Vertical(classes="box")
        self.box.border_title = Content(one_line(title, 70))
        self.box.border_subtitle = Content(hint)

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with self.box:
            if self.about:
                yield LineView(prose(self.about), classes="about")
            yield from self.body()
            yield self.fault

    def action_close(self) -> None:
        self.close()

    def close(self, result: T | None = None) -> None:
        if self.is_active:
            self.dismiss(result)

    def show_error(self, text: str) -> None:
        self.fault.show(
            lambda palette, width: paragraph(text, palette.error, width)[:3] if text else []
        )

    def on_show_notice(self, event: ShowNotice) -> None:
        self.show_error(event.text)


class Choose(Dialog[T]):
    """A few options, each chosen by its key or else its number. The first is the default."""

    def __init__(self, title: str, text: str, options: Sequence[Option[T]]) -> None:
        super().__init__(title, about=text)
        self.options = [replace(o, key=o.key or str(n)) for n, o in enumerate(options, 1)]

    def body(self) -> ComposeResult:
        yield Options()

    def on_mount(self) -> None:
        self.query_one(Options).show(self.options)

    def on_key(self, event: events.Key) -> None:
        for option in self.options:
            if option.key == event.key:
                event.stop()
                self.close(option.value)

    def on_option_list_option_selected(self, event: Options.OptionSelected) -> None:
        self.close(self.options[event.option_index].value)


class Ask(Dialog[str]):
    """Asks for one line of text."""

    def __init__(
        self, title: str, text: str = "", value: str = "", *, may_be_blank: bool = False
    ) -> None:
        super().__init__(title, "Enter accepts · Esc closes", text)
        self._value, self._may_be_blank = value, may_be_blank

    def body(self) -> ComposeResult:
        yield Field(self._value)

    def on_input_submitted(self, event: Field.Submitted) -> None:
        text = event.value.strip()
        self.close(text if text or self._may_be_blank else None)


class Edit(Dialog[str]):
    """Edits a text of several lines."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "save", priority=True)]

    def __init__(self, title: str, text: str) -> None:
        super().__init__(title, "^S saves · Esc closes")
        self._text = text

    def body(self) -> ComposeResult:
        yield TextBox(self._text)

    def action_save(self) -> None:
        self.close(self.query_one(TextBox).value.strip())


class Working(Dialog[T | CtxchatError], Generic[T]):
    """Does its `work`, and closes with the result or the error. Closing it cancels the work."""

    async def work(self) -> T:
        raise NotImplementedError

    def on_mount(self) -> None:
        start(self, self._run)

    async def _run(self) -> None:
        try:
            self.close(await self.work())
        except CtxchatError as error:
            self.close(error)


def confirm(title: str, text: str, doing: str) -> Choose[bool]:
    """A yes-or-no question about something that cannot be undone, so Enter declines."""
    return Choose(
        title, text, [Option(False, "No, leave it", key="n"), Option(True, doing, key="y")]
    )
