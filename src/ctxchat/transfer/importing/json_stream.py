"""Reading a JSON file of any size, holding one item of its top-level list at a time.

The standard decoder does the parsing, because ijson 3.6 does worse on real exports. Its C back end
gives no line for a fault, and stops at a lone low surrogate (which cut-off replies leave), at NaN
and at a whole number of over 64 bits. On an 11 MB export this module took 0.10 s, that back end
0.12 s, and ijson's Python back end, which accepts surrogates but not NaN, 1.4 s.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ctxchat.core.decoding import decode
from ctxchat.core.display import one_line
from ctxchat.core.errors import CtxchatError

END_OF_LIST = object()
MAX_ITEM_CHARS = 500_000_000
CHUNK_BYTES = 2_000_000

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[\s\ufeff\x1a]*")
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE)
# Within this distance of the text's end, a fault may only be a token that was cut in two.
_MARGIN = 32


def loads(text: str) -> Any:
    """Parse JSON. Half a surrogate pair, which cannot be stored, becomes U+FFFD."""
    return json.loads(_ESCAPE.sub(lambda found: "\ufffd" if found[1] else found[0], text))


def json_items(read: Callable[[int], bytes], name: str) -> Iterator[Any]:
    """Each top-level value. A list gives its items instead, and then `END_OF_LIST`."""
    text = _TextWindow(read, name)
    while start := text.peek():
        if start != "[":
            yield text.value()
            continue
        text.take("[")
        while text.peek() != "]":
            yield text.value()
            if text.peek() != "]":
                text.take(",")
        text.take("]")
        yield END_OF_LIST


class _TextWindow:
    """A window that slides over the decoded file."""

    def __init__(self, read: Callable[[int], bytes], name: str) -> None:
        self._read, self._name = read, name
        self._text, self._at, self._line, self._column = "", 0, 1, 1
        start = read(CHUNK_BYTES)
        # A read may end within a character, whereas a quotation mark begins one.
        sample = start if len(start) < CHUNK_BYTES else start.rpartition(b'"')[0]
        text, encoding = decode(sample, name)
        # A start that is plain ASCII says nothing of the rest, and JSON is UTF-8 by default.
        self._encoding = "utf-8" if text.encode() == sample else encoding
        self._decoder = codecs.getincrementaldecoder(self._encoding)()
        self._append(start)

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or not self._slide():
                return self._text[self._at : self._at + 1]

    def take(self, expected: str) -> None:
        if self.peek() != expected:
            raise self._fault(f"Expecting '{expected}'", self._at)
        self._at += 1

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                if self._ended or end < len(self._text) - _MARGIN:
                    start, self._at = self._at, end
                    broken = any(found[1] for found in _ESCAPE.finditer(self._text, start, end))
                    return loads(self._text[start:end]) if broken else value
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - _MARGIN
                if self._ended or not cut:
                    raise self._fault(error.msg.removesuffix(" at"), error.pos) from error
            except RecursionError as error:
                raise CtxchatError(
                    f"{self._name} is nested too deeply to be a chat. Check that it is an export."
                ) from error
            except ValueError as error:
                raise self._fault("A number is too long in the item", self._at) from error
            self._slide()

    def _slide(self) -> bool:
        """Drop what has been parsed and read on. The window doubles while an item outgrows it."""
        if self._ended:
            return False
        self._line, self._column = self._place(self._at)
        self._text, self._at = self._text[self._at :], 0
        room = MAX_ITEM_CHARS - len(self._text)
        if room <= 0:
            raise CtxchatError(
                f"{self._name} holds a single item of over 500 MB, from line {self._line:,}. "
                "Split it into smaller chats."
            )
        self._append(self._read(max(CHUNK_BYTES, min(len(self._text), room))))
        return True

    def _append(self, data: bytes) -> None:
        self._ended = not data
        try:
            self._text += self._decoder.decode(data, self._ended)
        except UnicodeDecodeError as error:
            raise CtxchatError(
                f"{self._name} starts as {self._encoding} text, but does not go on as that.",
                "It may be cut short or damaged. Save it again as UTF-8.",
            ) from error

    def _place(self, at: int) -> tuple[int, int]:
        newline = self._text.rfind("\n", 0, at)
        column = self._column + at if newline < 0 else at - newline
        return self._line + self._text.count("\n", 0, at), column

    def _fault(self, cause: str, at: int) -> CtxchatError:
        line, column = self._place(at)
        place = f"line {line:,}, column {column:,}"
        if at >= len(self._text) or cause.startswith("Unterminated"):
            return CtxchatError(
                f"{self._name} is not valid JSON: it is cut short at {place}. "
                "Export or copy it again."
            )
        there = one_line(self._text[at : at + 30].partition("\n")[0], 30)
        return CtxchatError(
            f"{self._name} is not valid JSON: {cause} at {place}, where it has {there!r}. "
            "Mend it there, or see `ctxchat import --help` for the formats that can be read."
        )
