"""Reading tool calls, which Ollama and OpenAI's API spell almost alike."""

from ctxchat.backends.http import count_in, text_in
from ctxchat.core.records import ToolCall
from ctxchat.core.request import Json
from ctxchat.core.tools import json_text


def calls_in(message: object) -> tuple[ToolCall, ...]:
    """A message's calls. Arguments may be an object, as Ollama has them, or text."""
    return tuple(map(_call, _entries(message)))


class StreamedCalls:
    """Joins the pieces in which OpenAI's API streams calls."""

    def __init__(self) -> None:
        self._calls: list[ToolCall] = []
        self._places: dict[int | None, int] = {}
        """For each `index` in the stream, the call that its next piece extends."""

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(self._calls)

    def add(self, delta: object) -> None:
        for entry in _entries(delta):
            piece, index = _call(entry), count_in(entry, "index")
            place = self._places.get(index)
            # Some servers send whole calls, with no index or all with the same.
            if place is None or _is_another(piece, self._calls[place]):
                self._places[index] = len(self._calls)
                self._calls.append(piece)
            else:
                call = self._calls[place]
                self._calls[place] = ToolCall(
                    call.name or piece.name, call.arguments + piece.arguments, call.id or piece.id
                )


def _is_another(piece: ToolCall, call: ToolCall) -> bool:
    return piece.id != call.id if piece.id and call.id else bool(piece.name and call.name)


def _entries(message: object) -> list[Json]:
    listed = message.get("tool_calls") if isinstance(message, dict) else None
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _call(entry: Json) -> ToolCall:
    function = entry.get("function")
    value = function.get("arguments") if isinstance(function, dict) else None
    arguments = (
        text_in(function, "arguments") if isinstance(value, str | None) else json_text(value)
    )
    return ToolCall(text_in(function, "name"), arguments, text_in(entry, "id"))
