"""What reading an answer has in common on every dialect."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

from ctxchat.backends.dialects.values import as_list, objects_in, text_in
from ctxchat.core.records import ToolCall, Usage
from ctxchat.core.request import Choices, Json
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
    places: tuple[Choices, ...] = ()
    """In the last chunk: the choices for each token of the answer, if the server gave them."""


class AnswerReader(ABC):
    """Reads one answer: `feed` it each JSON object, or the only one, and then call `finish`."""

    def __init__(self) -> None:
        self.ending: Ending | None = None
        self._usage = Usage()
        self._calls: dict[object, ToolCall] = {}
        """The calls that may still grow, which the last chunk will hold."""
        self._held_text = self._held_thinking = ""
        self._places: list[Choices] = []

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
        return Chunk(text, thinking, self.ending, self._usage, calls, tuple(self._places))

    def _note_places(self, entries: list[Json]) -> None:
        """Keep the log-probabilities of some written tokens, which all dialects spell alike."""
        for entry in entries:
            choices = [
                (_token_bytes(each), float(value))
                for each in (entry, *objects_in(entry, "top_logprobs"))
                if isinstance(value := each.get("logprob"), int | float) and -1e30 < value < 1
            ]
            if choices:
                self._places.append(choices)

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


def _token_bytes(entry: Json) -> bytes:
    """A token may be part of a character, which its text cannot show."""
    values = as_list(entry.get("bytes"))
    if values and all(type(value) is int and 0 <= value < 256 for value in values):
        return bytes(values)
    return text_in(entry, "token").encode()


def _whole_and_half(text: str) -> tuple[str, str]:
    """The text repaired, and apart from it a last character that opens a surrogate pair."""
    if "\ud800" <= text[-1:] <= "\udbff":
        return repaired(text[:-1]), text[-1]
    return repaired(text), ""
