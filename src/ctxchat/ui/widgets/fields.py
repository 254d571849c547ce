"""Text fields that keep any text whole, and let none of it reach the terminal as a code."""

import re

from textual import events
from textual.widgets import Input, TextArea

from ctxchat.core.display import byte_size, counted, visible
from ctxchat.core.errors import CtxchatError
from ctxchat.core.limits import check_size
from ctxchat.ui.widgets.status import Say

EDITABLE_CHARACTERS = 20_000
EDITABLE_LINE = 5_000
_HELD = re.compile(r"⟦\d+: [^⟦⟧\n]*⟧")


class TextBox(TextArea):
    """Text that is too large to edit briskly, or has control codes, stands as one token."""

    def __init__(self, text: str = "", *, placeholder: str = "", id: str | None = None) -> None:
        self._held: dict[str, str] = {}
        super().__init__(
            self._editable(text), placeholder=placeholder, id=id, highlight_cursor_line=False
        )

    @property
    def value(self) -> str:
        text = self.text
        return _HELD.sub(lambda m: self._held.get(m[0], m[0]), text) if self._held else text

    def set_value(self, text: str) -> None:
        self.replace(self._editable(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def paste(self, text: str) -> None:
        text = re.sub("\r\n?", "\n", text) if "\r" in text else text
        try:
            check_size(self.value + text)
        except CtxchatError as error:
            self.post_message(Say(f"Nothing was pasted. {error}", "error"))
            return
        edit = self.replace(self._editable(text), *self.selection)
        self.move_cursor(edit.end_location)

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        self.paste(event.text)

    def action_paste(self) -> None:
        self.paste(self.app.clipboard)

    def action_delete_left(self) -> None:
        """Deletes a whole token, or a whole character as the eye sees it."""
        row, column = self.cursor_location
        before = self.document[row][:column]
        if not (before and self.selection.is_empty) or before[-1].isascii():
            super().action_delete_left()
            return
        import regex

        last = next((t for t in self._held if before.endswith(t)), None)
        last = last or regex.findall(r"\X", before[-64:])[-1]
        self.delete((row, column - len(last)), (row, column), maintain_selection_offset=False)

    def _editable(self, text: str) -> str:
        small = len(text) <= EDITABLE_CHARACTERS
        if small and max(map(len, text.split("\n"))) <= EDITABLE_LINE and _is_plain(text):
            return text
        size = f"{byte_size(len(text.encode()))}, {counted(text.count(chr(10)) + 1, 'line')}"
        codes = " with control codes" if small and not _is_plain(text) else ""
        token = f"⟦{len(self._held) + 1}: {size}{codes}⟧"
        self._held[token] = text
        return token


class Field(Input):
    """One line."""

    def __init__(self, value: str = "", *, placeholder: str = "", id: str | None = None) -> None:
        super().__init__(_flat(value), placeholder, id=id, compact=True)

    def replace(self, text: str, start: int, end: int) -> None:
        super().replace(_flat(text), start, end)


def _is_plain(text: str) -> bool:
    # A TextArea would turn the last two into newlines.
    return visible(text) == text and "\u2028" not in text and "\u2029" not in text


def _flat(text: str) -> str:
    return visible(text[:2000]).replace("\n", " ").replace("\t", " ")
