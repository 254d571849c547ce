"""A plain list of messages, as chat APIs take them and training sets keep them."""

import re
from collections.abc import Sequence
from typing import Any

from ctxchat.backends.dialects.values import THINKING_FIELDS, as_list, as_text, first, text_of
from ctxchat.core.display import one_line
from ctxchat.transfer.importing.foreign import ForeignChat, Unreadable
from ctxchat.transfer.importing.formats import parts
from ctxchat.transfer.importing.formats.builder import NodeBuilder
from ctxchat.transfer.importing.formats.values import JsonObject, as_object, as_time, parsed

_ROLE = ("role", "author", "from", "sender")
_CONTENT = ("content", "parts", "text", "value")
_THINKING = (*THINKING_FIELDS, "reasoning_details")
_CALLS = ("tool_calls", "toolcalls", "function_call")
_INSTEAD_OF_CONTENT = (*_CALLS, *_THINKING, "images", "refusal", "tool_call_id")
_TIME = ("timestamp", "created", "created_at", "create_time")
KNOWN_FIELDS = {
    *(*_ROLE, *_CONTENT, *_INSTEAD_OF_CONTENT, *_TIME),
    *("model", "name", "tool_name", "call_id", "toolcallid"),
    *("id", "type", "status", "usage", "cache_control"),
}
"""The fields that are read, and those that are only bookkeeping."""
_CALLING_ROLES = ("function_call", "tool_call")
"""ShareGPT's roles for a message whose content is a call."""
_TAGGED = re.compile(r"<(tool_call|tool_response)>((?:(?!<\1>).)*?)</\1>", re.DOTALL)


def is_message(item: JsonObject) -> bool:
    return any(name in item for name in (*_ROLE, *_CONTENT)) or parts.is_item(item)


def read_list(items: Sequence[Any], chat: ForeignChat | None = None) -> ForeignChat:
    chat = chat or ForeignChat()
    builder = None
    for number, item in enumerate(map(as_object, items), 1):
        alone = first(item, *_ROLE) is None and parts.is_item(item)
        if not alone:
            _check(item, number)
        # Calls that are listed one by one belong to the reply before them.
        if not (builder and builder.role == "assistant" and (alone or _is_call(item))):
            if builder:
                chat.append(builder.nodes())
            builder = NodeBuilder(chat, "assistant") if alone else start_message(chat, item)
        if alone:
            parts.add_content(builder, [item])
        else:
            add_message(builder, item)
            builder.leave_out_fields(item, KNOWN_FIELDS)
    if builder:
        chat.append(builder.nodes())
    return chat


def start_message(chat: ForeignChat, item: JsonObject) -> NodeBuilder:
    """A builder with the message's role, model and time, and as yet none of its content."""
    role = "assistant" if _is_call(item) else as_text(first(item, *_ROLE))
    time = as_time(first(item, *_TIME))
    return NodeBuilder(chat, role, as_text(item.get("model")), time)


def add_message(builder: NodeBuilder, item: JsonObject) -> None:
    content = next((item[name] for name in _CONTENT if item.get(name) not in (None, "")), None)
    builder.think(text_of(first(item, *_THINKING)))
    for image in as_list(item.get("images")):
        builder.file("", image)
    if builder.role == "tool":
        builder.tool_name = as_text(first(item, "tool_name", "name"))
        builder.tool_call_id = as_text(parts.call_id(item))
    elif name := one_line(as_text(item.get("name")), 40):
        builder.chat.remark(f'the speaker\'s name "{name}" was left out')
    if _is_call(item):
        parts.add_call(builder, content)
    elif "from" in item and isinstance(content, str) and builder.role in ("assistant", "tool"):
        _add_tagged(builder, content)
    elif builder.role == "tool" and not parts.holds_results(content):
        parts.add_output(builder, content)
    else:
        parts.add_content(builder, content)
    builder.text(as_text(item.get("refusal")))
    for name in _CALLS:
        parts.add_call(builder, item.get(name) or None)


def _check(item: JsonObject, number: int) -> None:
    role = first(item, *_ROLE)
    if not isinstance(role, str) or not role.strip():
        raise Unreadable(f'message {number:,} has no "role"')
    if not any(name in item for name in (*_CONTENT, *_INSTEAD_OF_CONTENT)):
        raise Unreadable(f'message {number:,} has no "content"')


def _is_call(item: JsonObject) -> bool:
    return as_text(first(item, *_ROLE)).strip().lower() in _CALLING_ROLES


def _add_tagged(builder: NodeBuilder, text: str) -> None:
    """Add ShareGPT text, in which calls and results may stand as JSON between tags."""
    done = 0
    for found in _TAGGED.finditer(text):
        entries = as_object(parsed(found[2]))
        is_call = found[1] == "tool_call"
        if is_call != (builder.role == "assistant") or (is_call and "name" not in entries):
            continue
        builder.text(text[done : found.start()].strip())
        done = found.end()
        if is_call:
            parts.add_call(builder, entries)
        elif entries.keys() - {"tool_call_id"} == {"name", "content"}:
            result = builder.result(entries["name"], parts.call_id(entries))
            parts.add_output(result, entries["content"])
        else:
            builder.result(None).text(found[2].strip())
    builder.text(text[done:].strip() if done else text)
