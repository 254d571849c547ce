"""A server's answer on any route, streamed or not, whole or broken off."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ctxchat.backends.http import count_in, text_in
from ctxchat.backends.ollama.wire import chunk_of
from ctxchat.backends.openai.wire import usage_in
from ctxchat.backends.routes.reading import CHAT, COMPLETIONS, GENERATE, MESSAGES, RESPONSES
from ctxchat.backends.routes.values import as_list, as_object, as_text, call_in
from ctxchat.backends.tool_calls import StreamedCalls
from ctxchat.core.records import ToolCall, Usage
from ctxchat.core.request import Json

Ending = Literal["complete", "length"]

_TOO_LARGE = re.compile(
    r"exceed_context_size|context[ _](length|size|window)|maximum model length", re.IGNORECASE
)


@dataclass(frozen=True)
class ServerAnswer:
    text: str = ""
    thinking: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    ending: Ending | None = None
    """`None` if the answer did not reach its end."""
    usage: Usage = field(default_factory=Usage)
    error: str = ""
    """The server's own words."""

    @property
    def too_large(self) -> bool:
        """The server refused the request for passing the window."""
        return _TOO_LARGE.search(self.error) is not None


@dataclass
class _Parts:
    """An answer while it is being read."""

    text: list[str] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    calls: dict[object, ToolCall] = field(default_factory=dict)
    streamed: StreamedCalls = field(default_factory=StreamedCalls)
    ending: Ending | None = None
    usage: Usage = field(default_factory=Usage)
    figures: Json = field(default_factory=dict)


def read_answer(route: str, body: bytes, status: int | None = 200) -> ServerAnswer:
    """What cannot be read is passed over, so this raises nothing."""
    parts, error, read = _Parts(), "", _READERS.get(route, _ollama)
    failed = status not in (None, 200)
    for item in _items(body):
        error = error or _error_in(item, failed=failed)
        read(item, parts)
    if failed and not error:
        error = body[:200].decode(errors="replace").strip()
    return ServerAnswer(
        "".join(parts.text),
        "".join(parts.thinking),
        (*parts.calls.values(), *parts.streamed.calls),
        parts.ending,
        # Servers write 0 where they have no count.
        replace(parts.usage, prompt_tokens=parts.usage.prompt_tokens or None),
        error,
    )


def _items(body: bytes) -> Iterator[Json]:
    """One JSON object, or those in JSON lines or in server-sent events."""
    if whole := _object(body):
        yield whole
        return
    for line in body.split(b"\n"):
        if line.startswith(b"error:"):  # Older llama.cpp.
            yield {"error": _object(line.removeprefix(b"error:"))}
        elif item := _object(line.removeprefix(b"data:")):
            yield item


def _object(text: bytes) -> Json:
    try:
        return as_object(json.loads(text)) if text.lstrip().startswith(b"{") else {}
    except (ValueError, RecursionError):
        return {}


def _error_in(item: Json, *, failed: bool) -> str:
    error = item.get("error") or as_object(item.get("response")).get("error")
    if not error and (failed or item.get("type") == "error"):
        error = item.get("detail") or item.get("message")
    return (text_in(error, "message") or as_text(error or None))[:500].rstrip(".")


def _ollama(item: Json, parts: _Parts) -> None:
    chunk = chunk_of(item)
    parts.text.append(chunk.text or text_in(item, "response"))
    parts.thinking.append(chunk.thinking or text_in(item, "thinking"))
    parts.calls.update(enumerate(chunk.tool_calls, len(parts.calls)))
    parts.ending, parts.usage = chunk.ending or parts.ending, chunk.usage or parts.usage


def _completions(item: Json, parts: _Parts) -> None:
    if figures := {key: item[key] for key in ("usage", "timings") if as_object(item.get(key))}:
        parts.figures |= figures
        parts.usage = usage_in(parts.figures)
    # Of several choices, a client carries on with the first as a rule.
    for choice in map(as_object, as_list(item.get("choices"))):
        if not choice.get("index"):
            message = choice.get("delta") or choice.get("message")
            parts.text.append(text_in(message, "content"))
            parts.thinking.append(
                text_in(message, "reasoning_content") or text_in(message, "reasoning")
            )
            parts.streamed.add(message)
            if finish := text_in(choice, "finish_reason"):
                parts.ending = "length" if finish == "length" else "complete"


def _responses(item: Json, parts: _Parts) -> None:
    kind = text_in(item, "type")
    if kind == "response.output_text.delta":
        parts.text.append(text_in(item, "delta"))
    elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
        parts.thinking.append(text_in(item, "delta"))
    elif kind == "response.output_item.done":
        _note_call(as_object(item.get("item")), parts)
    response = as_object(item.get("response")) or item
    if "usage" not in response or response.get("status") not in ("completed", "incomplete"):
        return
    # The closing event repeats the whole output.
    text, thinking = [], []
    for output in map(as_object, as_list(response.get("output"))):
        _note_call(output, parts)
        if output.get("type") == "message":
            text += [text_in(part, "text") for part in as_list(output.get("content"))]
        elif output.get("type") == "reasoning":
            pieces = as_list(output.get("content") or output.get("summary"))
            thinking += [text_in(part, "text") for part in pieces]
    parts.text, parts.thinking = text or parts.text, thinking or parts.thinking
    parts.ending = "length" if response["status"] == "incomplete" else "complete"
    usage = as_object(response["usage"])
    parts.usage = Usage(
        prompt_tokens=count_in(usage, "input_tokens"),
        # Ollama writes 0 here, whatever it had cached.
        cached_tokens=count_in(usage.get("input_tokens_details"), "cached_tokens") or None,
        reply_tokens=count_in(usage, "output_tokens"),
    )


def _note_call(output: Json, parts: _Parts) -> None:
    if output.get("type") == "function_call":
        call = call_in(output)
        parts.calls[call.id or call] = call


def _anthropic(item: Json, parts: _Parts) -> None:
    kind, delta, index = item.get("type"), as_object(item.get("delta")), count_in(item, "index")
    if kind == "content_block_start":
        block = as_object(item.get("content_block"))
        if block.get("type") == "tool_use":
            parts.calls[index] = replace(call_in(block), arguments="")
    elif kind == "content_block_delta":
        parts.text.append(text_in(delta, "text"))
        parts.thinking.append(text_in(delta, "thinking"))
        if call := parts.calls.get(index):
            arguments = call.arguments + text_in(delta, "partial_json")
            parts.calls[index] = replace(call, arguments=arguments)
    elif kind == "message_start":
        parts.figures |= as_object(as_object(item.get("message")).get("usage"))
    elif kind in ("message", "message_delta"):
        for number, block in enumerate(map(as_object, as_list(item.get("content")))):
            parts.text.append(text_in(block, "text"))
            parts.thinking.append(text_in(block, "thinking"))
            if block.get("type") == "tool_use":
                parts.calls[number] = call_in(block)
        # Only now is the count believed: at the start of a stream, Ollama gives an estimate.
        parts.figures |= as_object(item.get("usage"))
        fresh, cached, written = (
            count_in(parts.figures, f"{name}input_tokens")
            for name in ("", "cache_read_", "cache_creation_")
        )
        parts.usage = Usage(
            prompt_tokens=(fresh or 0) + (cached or 0) + (written or 0),
            cached_tokens=cached,
            reply_tokens=count_in(parts.figures, "output_tokens"),
        )
        ran_out = (delta or item).get("stop_reason") == "max_tokens"
        parts.ending = "length" if ran_out else "complete"


_READERS: Mapping[str, Callable[[Json, _Parts], None]] = {
    CHAT: _ollama,
    GENERATE: _ollama,
    COMPLETIONS: _completions,
    RESPONSES: _responses,
    MESSAGES: _anthropic,
}
