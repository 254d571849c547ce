"""Tolerant readers for the values that all dialects share, whatever their types turn out to be."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ctxchat.core.errors import UsageError
from ctxchat.core.records import PromptMessage, Tool, ToolCall
from ctxchat.core.request import Json
from ctxchat.core.surrogates import repaired

TEXT_PARTS = ("text", "input_text", "output_text")
PART_SEPARATOR = "\n"
"""What stands between a message's text parts, as on llama.cpp and vLLM."""
THINKING_FIELDS = ("thinking", "reasoning", "reasoning_content")
TOO_LARGE = re.compile(
    r"exceed_context_size|context[ _](length|size|window)|maximum model length", re.IGNORECASE
)
"""Matches an error which says that a request is larger than the context limit."""
_PICTURE_PARTS = ("image_url", "input_image", "image")
_TEXT_FIELDS = (
    *("thinking", "reasoning", "reasoningtext", "refusal"),
    *("text", "value", "content", "summary"),
)


class UnreadableRequest(UsageError):
    """A body is not a request to a model."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A message, and its place in the client's request."""

    message: PromptMessage
    index: int | None
    """Its index in the client's list. `None` for a system prompt that is a field of the request."""
    others: tuple[int, ...] = ()
    """Further items of that list that belong to it, such as its reasoning and its calls."""
    block: int | None = None
    """For a tool result that is one block of an item's content: that block's index."""


def json_object(text: bytes) -> Json | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def as_limit(value: object) -> int | None:
    """A positive whole number. Servers take anything else as no limit, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if 1 <= value < 2**31 else None


def as_text(value: object) -> str:
    """Text that can be stored: a string or bytes as they read, and any other value as JSON."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if value is None or isinstance(value, str):
        return repaired(value or "")
    return repaired(json.dumps(value, ensure_ascii=False, default=str))


def first(entries: Mapping[str, Any], *names: str) -> Any:
    """The value under the first of these names that has one."""
    return next((entries[name] for name in names if entries.get(name) is not None), None)


def fragment_in(item: object, key: str) -> str:
    """The string under `key`, unrepaired, since the next event of a stream may complete it."""
    value = as_object(item).get(key)
    return value if isinstance(value, str) else ""


def text_in(item: object, key: str) -> str:
    """The string under `key`, or an empty one."""
    return repaired(fragment_in(item, key))


def count_in(item: object, key: str) -> int | None:
    """The whole number under `key`, if it is a plausible count."""
    value = as_object(item).get(key)
    return value if type(value) is int and 0 <= value < 2**63 else None


def objects_in(item: object, key: str) -> list[Json]:
    """The objects in the list under `key`."""
    return [each for each in as_list(as_object(item).get(key)) if isinstance(each, dict)]


def error_in(item: Json, *, failed: bool = False) -> str:
    """The server's words in an error object. `failed` says that the HTTP status was an error."""
    holders = item, as_object(item.get("response")), *objects_in(item, "choices")
    error = next(filter(None, (holder.get("error") for holder in holders)), None)
    if not error and (failed or "error" in (item.get("type"), item.get("object"))):
        error = item.get("detail") or item.get("message")
    return (text_in(error, "message") or as_text(error or None))[:500].rstrip(".")


def items_in(sent: Json, field: str) -> list[Json]:
    """A request's list of messages. Raises unless it is a list of objects."""
    items = [] if sent.get(field) is None else sent[field]
    if not isinstance(items, list):
        raise UnreadableRequest(f'"{field}" must be a list of messages.')
    for index, item in enumerate(items):
        if not isinstance(item, dict):
            raise UnreadableRequest(f'{field}[{index}] must be an object with a "role".')
    return items


def role_of(item: Json, place: str, as_ollama: bool) -> str:
    role = text_in(item, "role").strip().lower()
    if not role:
        raise UnreadableRequest(f'{place} has no "role".')
    return role if as_ollama else {"developer": "system", "function": "tool"}.get(role, role)


def text_of(value: object) -> str:
    """The text of a part or of a thought, which may wrap it in objects and lists of paragraphs."""
    if isinstance(value, list):
        return "\n\n".join(filter(None, map(text_of, value)))
    if isinstance(value, dict):
        entries = {str(key).lower(): each for key, each in value.items()}
        return next(filter(None, (text_of(entries.get(name)) for name in _TEXT_FIELDS)), "")
    return as_text(value)


def parts_of(content: object) -> list[PromptMessage]:
    """Each text and picture of some content, without a role. Parts of other kinds are left out."""
    parts = []
    for part in as_list(content):
        kind = as_object(part).get("type")
        if kind in (*TEXT_PARTS, "refusal") or (kind is None and "text" in as_object(part)):
            parts.append(PromptMessage("", text_of(first(part, "text", "refusal"))))
        elif kind in _PICTURE_PARTS:
            picture = first(part, "image_url", "source", "image")
            parts.append(PromptMessage("", "", (picture_in(picture),)))
        elif kind is None or not isinstance(content, list):
            parts.append(PromptMessage("", as_text(part)))
    return parts


def message_of(role: str, content: object, as_ollama: bool) -> PromptMessage:
    """Content that is text, a list of parts or null, as one message."""
    if isinstance(content, str):
        return PromptMessage(role, as_text(content))
    parts = parts_of(content)
    separator = "" if as_ollama else PART_SEPARATOR
    text = separator.join(part.content for part in parts if part.content)
    return PromptMessage(role, text, tuple(image for part in parts for image in part.images))


def system_entries(content: object, as_ollama: bool) -> list[Entry]:
    """The entry for a system prompt that is a field of the request, unless it is empty."""
    message = message_of("system", content, as_ollama)
    return [Entry(message, None)] if message.content else []


def picture_in(value: object) -> str:
    """A picture's base64, or its address if the request does not hold it."""
    if isinstance(value, dict):
        value = value.get("url") or value.get("data")
    text = as_text(value)
    return text.partition(",")[2] if text.startswith("data:") else text


def call_in(value: object) -> ToolCall:
    """A tool call in any dialect. Its arguments may be an object or JSON text."""
    call = as_object(value)
    function = as_object(call.get("function")) or as_object(call.get("custom")) or call
    return ToolCall(
        as_text(function.get("name")),
        as_text(first(function, "arguments", "input")) or "{}",
        as_text(call.get("call_id") or call.get("id")),
    )


def read_tools(values: object, prefix: str = "") -> tuple[Tool, ...]:
    """A list of tools in any dialect, each defined as `/api/chat` takes it."""
    tools: list[Tool] = []
    for tool in map(as_object, as_list(values)):
        kind = tool.get("type")
        if kind == "namespace":  # Codex groups the tools of each MCP server.
            tools += read_tools(tool.get("tools"), f"{prefix}{text_in(tool, 'name')}.")
            continue
        if not isinstance(tool.get("function"), dict):
            # A tool that is built into the server, such as `web_search`, has only a type.
            name = as_text(tool.get("name") or (None if kind == "function" else kind))
            function = {
                "name": prefix + name if name else None,
                "description": tool.get("description"),
                "parameters": first(tool, "parameters", "input_schema"),
            }
            given = {key: value for key, value in function.items() if value is not None}
            tool = {"type": "function", "function": given}
        tools.append(Tool(as_text(tool["function"].get("name")), as_text(tool)))
    return tuple(tools)
