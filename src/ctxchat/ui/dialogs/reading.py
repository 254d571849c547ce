"""Dialogs that are only for reading."""

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalScroll

from ctxchat.ui.dialogs.dialog import Dialog
from ctxchat.ui.keys import key_label
from ctxchat.ui.widgets.line_view import Draw, LineView
from ctxchat.ui.widgets.text_view import TextView

_HINT = "↑↓ scroll · Esc closes"


class Page(Dialog[bool]):
    """Shows the lines that a function draws. It closes with `True` if `key` is pressed."""

    def __init__(self, title: str, draw: Draw, key: str = "", does: str = "") -> None:
        super().__init__(title, f"{key_label(key)} {does} · {_HINT}" if key else _HINT)
        self._draw, self._key = draw, key

    def on_key(self, event: events.Key) -> None:
        if event.key == self._key:
            event.stop()
            self.close(True)

    def body(self) -> ComposeResult:
        yield VerticalScroll(LineView(self._draw))


class Reader(Dialog[None]):
    """Shows a plain text of any length."""

    def __init__(self, title: str, text: str) -> None:
        super().__init__(title, _HINT)
        self._text = text

    def body(self) -> ComposeResult:
        yield TextView(lambda text, palette: [Segment(text)])

    def on_mount(self) -> None:
        view = self.query_one(TextView)
        view.show(self._text)
        view.action_jump(0)
