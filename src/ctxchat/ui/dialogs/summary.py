"""The summary, to read, edit, redo or revert."""

from typing import ClassVar, Literal

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.widgets.fields import TextBox

SummaryAction = Literal["edit", "redo", "revert"]


class SummaryDialog(Dialog[tuple[SummaryAction, str]]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "finish('edit')", priority=True),
        Binding("ctrl+r", "finish('redo')", priority=True),
        Binding("ctrl+b", "finish('revert')", priority=True),
    ]

    def __init__(self, title: str, about: str, text: str) -> None:
        super().__init__(title, "^S saves · ^R redoes · ^B reverts · Esc closes", about)
        self._text = text

    def body(self) -> ComposeResult:
        yield TextBox(self._text)

    def action_finish(self, action: SummaryAction) -> None:
        text = self.query_one(TextBox).value
        if action == "edit" and not text.strip():
            self.show_error("A summary cannot be empty. /unfold takes it back instead.")
        else:
            self.close(None if action == "edit" and text == self._text else (action, text))
