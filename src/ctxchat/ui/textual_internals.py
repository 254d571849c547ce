"""All that depends on Textual's private names, which is mostly repairs to terminal input.

pyproject.toml bounds Textual's version for this module's sake. Before raising the bound, run
tests/ui/test_textual_internals.py and tests/ui/test_terminal.py.
"""

import codecs
import os
import re
import signal
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from textual import constants, events
from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser
from textual.app import App
from textual.css.query import NoMatches
from textual.message import Message
from textual.widget import Widget

_ESC = "\x1b"
_LONGEST_SEQUENCE = 32
# A kitty key report is `ESC [ key ; modifiers ; code point : code point ... u`.
# `ESC [ 48 ; rows ;` looks the same, but begins a report of the window's size.
_KITTY_TEXT = re.compile(r"(\x1b\[(?!48;\d)\d*;[\d:]*;)\d+:")
_UNPRINTABLE_TEXT = ("Zs", "Cf", "Co", "Cn")
"""Unicode categories that fail `str.isprintable` but are typed on purpose: other spaces, joiners,
private-use characters, and those that are newer than Python's tables."""
_COMMITTING_KEYS = ("enter", "tab", "escape")
"""Textual names a key report after these keys even when it carries an input method's text."""
_MODIFIED_ENTER = {"\x1b\r": "alt+enter", "\x1b[27;2;13~": "shift+enter"}
_REPLACEMENT = "\ufffd"


class InputParser(XTermParser):
    """Textual's parser of terminal input, with five ways of losing text repaired.

    - It reads escape codes inside a paste as keys, so pastes are collected here.
    - It gives up on a long sequence, so an input method's text is passed on by the character.
    - It takes text that Enter committed for Enter, and raises on a code point that is none.
    - Its text fields ignore keys that are not printable, so those that are text become pastes.
    - Without the kitty protocol, it takes Alt+Enter for Enter, and does not know Shift+Enter.
    """

    def __init__(self, debug: bool = False) -> None:
        super().__init__(debug)
        self._sequence = ""
        """The input since the last ESC, while it is short enough to be one sequence."""
        self._paste: list[str] | None = None

    def feed(self, data: str) -> Iterator[Message]:
        if not data:  # The end of input.
            yield from super().feed(data)
        for character in data:
            if self._paste is None:
                yield from self._read_typed(character)
            else:
                yield from self._read_pasted(character, self._paste)

    def _parse_extended_key(self, sequence: str) -> list[events.Key] | None:  # type: ignore[override]
        try:
            keys = super()._parse_extended_key(sequence)
        except (ValueError, OverflowError):
            return [events.Key(_REPLACEMENT, _REPLACEMENT)]
        return keys and [_as_text(key) for key in keys]

    def _sequence_to_key_events(self, sequence: str, alt: bool = False) -> Iterable[events.Key]:
        if key := _MODIFIED_ENTER.get(_ESC + sequence if alt else sequence):
            return [events.Key(key, None)]
        return super()._sequence_to_key_events(sequence, alt)

    def _read_typed(self, character: str) -> Iterator[Message]:
        if character == _ESC:
            self._sequence = _ESC
        elif 0 < len(self._sequence) < _LONGEST_SEQUENCE:
            self._sequence += character
        if self._sequence == BRACKETED_PASTE_START:
            self._sequence, self._paste = "", []
            # Textual has read the start of a paste. Close that one, and drop its empty event.
            list(super().feed(character + BRACKETED_PASTE_END))
        elif report := _KITTY_TEXT.fullmatch(self._sequence):
            # End this key report at the colon, and open another for the next code point.
            self._sequence = report[1]
            yield from map(_unprintable_as_paste, super().feed("u" + self._sequence))
        else:
            yield from map(_unprintable_as_paste, super().feed(character))

    def _read_pasted(self, character: str, paste: list[str]) -> Iterator[Message]:
        paste.append(character)
        marker = len(BRACKETED_PASTE_END)
        if character == "~" and "".join(paste[-marker:]) == BRACKETED_PASTE_END:
            self._paste = None
            yield events.Paste("".join(paste[:-marker]).replace("\x00", ""))


def _as_text(key: events.Key) -> events.Key:
    if not key.character:
        return key
    category = unicodedata.category(key.character[0])
    if category == "Cs":  # Half of a surrogate pair, which cannot be stored or sent.
        return events.Key(_REPLACEMENT, _REPLACEMENT)
    if category != "Cc" and key.key.rpartition("+")[2] in _COMMITTING_KEYS:
        return events.Key(key.character, key.character)
    return key


def _unprintable_as_paste(message: Message) -> Message:
    typed = message.character if isinstance(message, events.Key) else None
    if typed and not typed.isprintable() and unicodedata.category(typed[0]) in _UNPRINTABLE_TEXT:
        return events.Paste(typed)
    return message


def repair_terminal_input() -> None:
    """Make Textual's driver use `InputParser` and `_InputDecoder`."""
    if sys.platform == "win32":
        from textual.drivers import win32

        vars(win32).update(XTermParser=InputParser)
    else:
        from textual.drivers import linux_driver

        vars(linux_driver).update(
            XTermParser=InputParser, getincrementaldecoder=lambda _encoding: _InputDecoder
        )


def use_kitty_keyboard(wanted: bool | None) -> None:
    """By default it is off in iTerm2, which is reported to lose an input method's text under it."""
    # iTerm2 sets LC_TERMINAL too, which passes through SSH and tmux.
    iterm = os.getenv("TERM_PROGRAM") == "iTerm.app" or os.getenv("LC_TERMINAL") == "iTerm2"
    if wanted is not None or iterm:
        vars(constants).update(DISABLE_KITTY_KEY=not wanted)


class _InputDecoder:
    """Reads a byte that is not UTF-8 as U+FFFD, and ends the app if the terminal has gone."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def decode(self, data: bytes, final: bool = False) -> str:
        if not data:
            # No hang-up signal came, as under `setsid`. Textual would read forever, and cannot
            # shut down once its output has failed. So end as that signal would have.
            os._exit(128 + signal.SIGHUP)
        return self._decoder.decode(data, final)


class CleanExitApp(App[None], inherit_bindings=False):
    """An app that may end while a screen is opening.

    Textual then mounts none of the screen's widgets, but still calls the handlers that query them.
    """

    def _handle_exception(self, error: Exception) -> None:
        if not (isinstance(error, NoMatches) and (self._exit or not self._running)):
            super()._handle_exception(error)


def bind_with_priority(app: App[Any], key: str, action: str) -> None:
    """Bind a key ahead of every screen and widget, which `App.bind` cannot do."""
    app._bindings.bind(key, action, priority=True)


def forget_rendered_lines(widget: Widget) -> None:
    """Empty a widget's cache of lines without asking for a repaint, as `refresh` would."""
    widget._styles_cache.clear()


def write_to_terminal(app: App[Any], codes: str) -> None:
    """Send control codes in order with Textual's own output."""
    if app._driver:
        app._driver.write(codes)
