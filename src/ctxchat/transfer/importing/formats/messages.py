"""A plain list of messages, as chat APIs take them."""

from collections.abc import Hashable, Sequence
from typing import Any

from ctxchat.config.schema import as_list
from ctxchat.transfer.importing.foreign import ForeignChat, Node, Unreadable
from ctxchat.transfer.importing.formats.values import (
    JsonObject,
    as_object,
    as_text,
    as_time,
    first,
    pictures,
    settings_in,
    tool_call,
)

_ROLE = ("role", "author", "from", "sender")
_CONTENT = ("content", "parts", "text", "value")
_PICTURE = ("image_url", "image", "source", "inline_data", "inlinedata")
_MEDIA = ("image", "audio", "video", "file")


def is_message(item: JsonObject) -> bool:
    return any(name in item for name in (*_ROLE, *_CONTENT))


def read_wrapped(item: JsonObject) -> ForeignChat:
    """`{"messages": [...]}`, perhaps with a title, a system prompt and options beside it."""
    chat = ForeignChat(as_text(first(item, "title", "name")))
    chat.add_system(read_message(chat, {"content": item.get("system")}).text)
    chat.add_settings(settings_in(item))
    return read_list(as_list(item["messages"]), chat)


def read_list(items: Sequence[Any], chat: ForeignChat | None = None) -> ForeignChat:
    chat = chat or ForeignChat()
    for number, item in enumerate(map(as_object, items), 1):
        role = first(item, *_ROLE)
        if not isinstance(role, str) or not role.strip():
            raise Unreadable(f'message {number:,} has no "role"')
        if not any(name in item for name in (*_CONTENT, "tool_calls", "images")):
            raise Unreadable(f'message {number:,} has no "content"')
        chat.add(number, read_message(chat, item, chat.head))
    return chat


def read_message(chat: ForeignChat, item: JsonObject, parent: Hashable = None) -> Node:
    texts: list[str] = []
    thoughts = [as_text(first(item, "thinking", "reasoning", "reasoning_content"))]
    images = list(as_list(item.get("images")))
    for part in as_list(first(item, *_CONTENT)):
        entries = as_object(part)
        kind = as_text(entries.get("type") or entries.get("content_type")).lower()
        if kind in ("thinking", "reasoning"):
            thoughts.append(as_text(first(entries, "thinking", "text")))
        elif "text" in entries:
            texts.append(as_text(entries["text"]))
        elif first(entries, *_PICTURE) or any(media in kind for media in _MEDIA):
            source = first(entries, *_PICTURE)
            images.append(first(as_object(source), "url", "data") or source)
        else:
            texts.append(as_text(part))
    for call in map(as_object, as_list(item.get("tool_calls"))):
        function = as_object(call.get("function")) or call
        texts.append(tool_call(function.get("name"), function.get("arguments")))
    return Node(
        parent,
        as_text(first(item, *_ROLE)),
        "\n".join(filter(None, texts)),
        "\n\n".join(filter(None, thoughts)),
        pictures(chat, images),
        as_text(item.get("model")) or None,
        as_time(first(item, "timestamp", "created", "created_at", "create_time")),
    )
