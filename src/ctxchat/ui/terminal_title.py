"""The title of the terminal's window or tab."""

from typing import Any

from textual.app import App

from ctxchat.core.display import one_line
from ctxchat.ui.textual_internals import write_to_terminal

_SAVE, _RESTORE = "\x1b[22;0t", "\x1b[23;0t"
LONGEST = 80


class TerminalTitle:
    def __init__(self, app: App[Any]) -> None:
        self.text = ""
        self._app = app

    def show(self, text: str) -> None:
        text = "".join(filter(str.isprintable, one_line(text, LONGEST)))
        if text != self.text:
            write_to_terminal(self._app, f"{'' if self.text else _SAVE}\x1b]0;{text}\x07")
            self.text = text

    def restore(self) -> None:
        """A terminal that cannot restore its title is left with none, rather than a chat's name."""
        if self.text:
            write_to_terminal(self._app, f"\x1b]0;\x07{_RESTORE}")
            self.text = ""
