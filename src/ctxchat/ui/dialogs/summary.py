"""The summary, to read, edit, redo or revert."""

from typing import ClassVar, Literal

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.widgets.fields import TextBox
from ctxchat.ui.widgets.line_view import LineView, prose

Verb = Literal["edit", "redo", "revert"]


class SummaryDialog(Dialog[tuple[Verb, str]]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "finish('edit')", priority=True),
        Binding("ctrl+r", "finish('redo')", priority=True),
        Binding("ctrl+b", "finish('revert')", priority=True),
    ]

    def __init__(self, title: str, about: str, text: str) -> None:
        super().__init__(title, "^S saves · ^R redoes · ^B reverts · Esc closes")
        self._about, self._text = about, text

    def body(self) -> ComposeResult:
        yield LineView(prose(self._about), classes="about")
        yield TextBox(self._text)

    def action_finish(self, verb: Verb) -> None:
        text = self.query_one(TextBox).value
        if verb == "edit" and not text.strip():
            self.complain("A summary cannot be empty. /unfold takes it back instead.")
        else:
            self.close(None if verb == "edit" and text == self._text else (verb, text))
