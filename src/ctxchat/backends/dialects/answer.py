"""What reading an answer has in common on every dialect."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

from ctxchat.core.records import ToolCall, Usage
from ctxchat.core.request import Json
from ctxchat.core.surrogates import repaired

Ending = Literal["complete", "length"]
END_OF_STREAM = b"[DONE]"


@dataclass(frozen=True)
class Chunk:
    """A part of an answer. Only the last has an `ending` and `usage`."""

    text: str = ""
    thinking: str = ""
    ending: Ending | None = None
    usage: Usage | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    """Each is whole, however the server streamed it."""


class AnswerReader(ABC):
    """Reads one answer: `feed` it each JSON object, or the only one, and then call `finish`."""

    def __init__(self) -> None:
        self.ending: Ending | None = None
        self._usage = Usage()
        self._calls: dict[object, ToolCall] = {}
        """The calls that may still grow, which the last chunk will hold."""
        self._held_text = self._held_thinking = ""

    def feed(self, item: Json) -> Chunk:
        """What `item` adds to the answer. Half of a character waits for its other half."""
        chunk = self._read(item)
        text, self._held_text = _whole_and_half(self._held_text + chunk.text)
        thinking, self._held_thinking = _whole_and_half(self._held_thinking + chunk.thinking)
        return Chunk(text, thinking, tool_calls=chunk.tool_calls)

    def finish(self) -> Chunk:
        """The last chunk. It has no ending if the answer broke off."""
        calls = tuple(replace(c, arguments=repaired(c.arguments)) for c in self._calls.values())
        text, thinking = repaired(self._held_text), repaired(self._held_thinking)
        return Chunk(text, thinking, self.ending, self._usage, calls)

    @abstractmethod
    def _read(self, item: Json) -> Chunk:
        """Note the item's ending, usage and pieces of calls, and return its text unrepaired."""


def payload_of(line: bytes) -> bytes:
    """The data in a line of JSON or of server-sent events. Empty if the line carries none."""
    field, _, value = line.strip().partition(b":")
    if field == b"error":  # Older llama.cpp.
        return b'{"error":%s}' % value
    if field in (b"", b"event", b"id", b"retry"):
        return b""
    return value.strip() if field == b"data" else line


def _whole_and_half(text: str) -> tuple[str, str]:
    """The text repaired, and apart from it a last character that opens a surrogate pair."""
    if "\ud800" <= text[-1:] <= "\udbff":
        return repaired(text[:-1]), text[-1]
    return repaired(text), ""
