"""A chat in Open WebUI's export, with or without the `chat` wrapper."""

import re
from dataclasses import replace

from ctxchat.config.schema import as_list
from ctxchat.core.records import Attachment
from ctxchat.transfer.importing.foreign import ForeignChat, Node
from ctxchat.transfer.importing.formats.messages import read_list, read_message
from ctxchat.transfer.importing.formats.values import (
    JsonObject,
    as_key,
    as_object,
    as_text,
    as_time,
    first,
    pictures,
    settings_in,
)

_REASONING = re.compile(r'\s*<details type="reasoning"[^>]*>(.*?)</details>\s*', re.DOTALL)


def matches(item: JsonObject) -> bool:
    inner = as_object(item.get("chat"))
    return "history" in inner or "messages" in inner or "messages" in as_object(item.get("history"))


def read(outer: JsonObject) -> ForeignChat:
    item = outer | as_object(outer.get("chat"))
    history = as_object(item.get("history"))
    chat = ForeignChat(
        as_text(item.get("title")),
        as_time(first(item, "created_at", "timestamp")),
        as_time(item.get("updated_at")),
    )
    options = as_object(first(item, "params", "options"))
    chat.add_system(as_text(options.get("system") or item.get("system")))
    chat.add_settings(settings_in(options))
    tree = history.get("messages")
    if not tree or not isinstance(tree, dict):
        return read_list(as_list(tree or item.get("messages")), chat)
    for key, message in tree.items():
        chat.nodes[key] = _node(chat, as_object(message))
    chat.head = as_key(history.get("currentid"))
    return chat


def _node(chat: ForeignChat, message: JsonObject) -> Node:
    node = read_message(chat, message, as_key(message.get("parentid")))
    if node.role.lower() == "assistant" and (found := _REASONING.match(node.text)):
        quoted = found[1].split("</summary>", 1)[-1]
        thinking = re.sub(r"(?m)^> ?", "", quoted).strip()
        node = replace(node, text=node.text[found.end() :], thinking=thinking)
    attachments = list(node.attachments)
    for file in map(as_object, as_list(message.get("files"))):
        if text := as_text(as_object(as_object(file.get("file")).get("data")).get("content")):
            attachments.append(Attachment(as_text(file.get("name")) or "file", "text", text))
        else:
            attachments += pictures(chat, [file.get("url")])
    return replace(node, attachments=tuple(attachments))
