"""Reading the values in another program's request, whatever their types turn out to be."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ctxchat.core.errors import UsageError
from ctxchat.core.records import PromptMessage, Tool, ToolCall
from ctxchat.core.request import Json

TEXT_PARTS = ("text", "input_text", "output_text")
_PICTURE_PARTS = ("image_url", "input_image", "image")


class UnreadableRequest(UsageError):
    """A body is not a request to a model."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A message, and where it stands in the client's request."""

    message: PromptMessage
    index: int | None
    """In the client's list. `None` for a system prompt that is a field of the request."""
    others: tuple[int, ...] = ()
    """Further items of that list that belong to it, such as its reasoning and its calls."""
    block: int | None = None
    """Set for a tool result that is one block of an item's content."""


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def as_count(value: object) -> int | None:
    """A positive whole number. Servers take anything else as no limit, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if 1 <= value < 2**31 else None


def as_text(value: object) -> str:
    """Text as it is, and any other value as JSON. Half a surrogate pair becomes U+FFFD."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def items_in(sent: Json, field: str) -> list[Json]:
    items = [] if sent.get(field) is None else sent[field]
    if not isinstance(items, list):
        raise UnreadableRequest(f'"{field}" must be a list of messages.')
    for index, item in enumerate(items):
        if not isinstance(item, dict):
            raise UnreadableRequest(f'{field}[{index}] must be an object with a "role".')
    return items


def role_of(item: Json, place: str, *, as_ollama: bool) -> str:
    role = item.get("role")
    if not isinstance(role, str) or not role.strip():
        raise UnreadableRequest(f'{place} has no "role".')
    role = as_text(role).strip().lower()
    return role if as_ollama else {"developer": "system", "function": "tool"}.get(role, role)


def parts_of(content: object) -> list[PromptMessage]:
    """Each text and picture of some content, without a role. Parts of other kinds are left out."""
    parts = []
    for part in as_list(content):
        kind = as_object(part).get("type")
        if kind in TEXT_PARTS or (kind is None and "text" in as_object(part)):
            parts.append(PromptMessage("", as_text(part.get("text"))))
        elif kind in _PICTURE_PARTS:
            picture = part.get("image_url") or part.get("source") or part.get("image")
            parts.append(PromptMessage("", "", (picture_in(picture),)))
        elif kind == "refusal":
            parts.append(PromptMessage("", as_text(part.get("refusal"))))
        elif kind is None or not isinstance(content, list):
            parts.append(PromptMessage("", as_text(part)))
    return parts


def message_of(role: str, content: object, separator: str = "") -> PromptMessage:
    """Content that is text, a list of parts or null, as one message."""
    if isinstance(content, str):
        return PromptMessage(role, as_text(content))
    parts = parts_of(content)
    text = separator.join(part.content for part in parts if part.content)
    return PromptMessage(role, text, tuple(image for part in parts for image in part.images))


def picture_in(value: object) -> str:
    """A picture's base64, or its address if the request does not hold it."""
    if isinstance(value, dict):
        value = value.get("url") or value.get("data")
    text = as_text(value)
    return text.partition(",")[2] if text.startswith("data:") else text


def call_in(value: object) -> ToolCall:
    """A call in any spelling. Its arguments may be an object or JSON text."""
    call = as_object(value)
    function = as_object(call.get("function")) or as_object(call.get("custom")) or call
    arguments = function.get("arguments", function.get("input"))
    return ToolCall(
        as_text(function.get("name")),
        as_text(arguments) or "{}",
        as_text(call.get("call_id") or call.get("id")),
    )


def tools_in(values: Iterable[object]) -> tuple[Tool, ...]:
    """Tools in any spelling, each defined as `/api/chat` takes it."""
    tools = []
    for tool in map(as_object, values):
        if not isinstance(tool.get("function"), dict):
            function = {
                "name": tool.get("name") or tool.get("type"),
                "description": tool.get("description"),
                "parameters": tool.get("parameters", tool.get("input_schema")),
            }
            given = {name: value for name, value in function.items() if value is not None}
            tool = {"type": "function", "function": given}
        tools.append(Tool(as_text(tool["function"].get("name")), as_text(tool)))
    return tuple(tools)
