"""Text fields that keep any text whole, and let none of it reach the terminal as a code."""

import re
from typing import ClassVar

from textual import events
from textual.binding import Binding
from textual.geometry import Offset
from textual.widgets import Input, TextArea

from ctxchat.core.display import byte_size, counted, visible
from ctxchat.core.errors import CtxchatError
from ctxchat.core.limits import check_size
from ctxchat.ui.widgets.status import ShowNotice

EDITABLE_CHARACTERS = 20_000
EDITABLE_LINE = 5_000
_STAND_IN = re.compile(r"⟦\d+: [^⟦⟧\n]*⟧")
_SHIFT_BACKSPACE = Binding("shift+backspace", "delete_left", show=False)
"""The kitty protocol tells it from Backspace, though it is only pressed among capitals."""


class TextBox(TextArea):
    """A text area. Text too large to edit briskly, or with control codes, shows as a stand-in."""

    BINDINGS: ClassVar = [_SHIFT_BACKSPACE]

    def __init__(self, text: str = "", *, placeholder: str = "") -> None:
        self._stand_ins: dict[str, str] = {}
        super().__init__(self._editable(text), placeholder=placeholder, highlight_cursor_line=False)

    @property
    def value(self) -> str:
        return _STAND_IN.sub(lambda found: self._stand_ins.get(found[0], found[0]), self.text)

    def set_value(self, text: str) -> None:
        self.replace(self._editable(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def paste(self, text: str) -> None:
        text = re.sub("\r\n?", "\n", text)
        try:
            check_size(self.value + text)
        except CtxchatError as error:
            self.post_message(ShowNotice(f"Nothing was pasted. {error}", "error"))
            return
        edit = self.replace(self._editable(text), *self.selection)
        self.move_cursor(edit.end_location)

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        self.paste(event.text)

    def action_paste(self) -> None:
        self.paste(self.app.clipboard)

    def scroll_cursor_visible(self, center: bool = False, animate: bool = False) -> Offset:
        # An undo that removes the scrollbar calls this while the cursor is on a line that is gone.
        if self.cursor_location[0] >= self.document.line_count:
            return Offset(0, 0)
        return super().scroll_cursor_visible(center, animate)

    def action_delete_left(self) -> None:
        """Deletes a whole stand-in, or a whole character as the eye sees it."""
        row, column = self.cursor_location
        before = self.document[row][:column]
        if not (before and self.selection.is_empty) or before[-1].isascii():
            super().action_delete_left()
            return
        import regex

        last = next((t for t in self._stand_ins if before.endswith(t)), None)
        last = last or regex.findall(r"\X", before[-64:])[-1]
        self.delete((row, column - len(last)), (row, column), maintain_selection_offset=False)

    def _editable(self, text: str) -> str:
        small = len(text) <= EDITABLE_CHARACTERS
        if small and max(map(len, text.split("\n"))) <= EDITABLE_LINE and _is_plain(text):
            return text
        size = f"{byte_size(len(text.encode()))}, {counted(text.count(chr(10)) + 1, 'line')}"
        codes = " with control codes" if small and not _is_plain(text) else ""
        stand_in = f"⟦{len(self._stand_ins) + 1}: {size}{codes}⟧"
        self._stand_ins[stand_in] = text
        return stand_in


class Field(Input):
    """A field for one line of text."""

    BINDINGS: ClassVar = [_SHIFT_BACKSPACE]

    def __init__(self, value: str = "", *, placeholder: str = "", id: str | None = None) -> None:
        super().__init__(_flat(value), placeholder, id=id, compact=True)

    def replace(self, text: str, start: int, end: int) -> None:
        super().replace(_flat(text), start, end)


def _is_plain(text: str) -> bool:
    # A TextArea would turn the last two into newlines.
    return visible(text) == text and "\u2028" not in text and "\u2029" not in text


def _flat(text: str) -> str:
    return visible(text[:2000]).replace("\n", " ").replace("\t", " ")
