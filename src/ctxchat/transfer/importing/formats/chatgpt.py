"""A conversation in ChatGPT's data export."""

from ctxchat.config.schema import as_list
from ctxchat.transfer.importing.foreign import ForeignChat, Node, Unreadable
from ctxchat.transfer.importing.formats.messages import read_message
from ctxchat.transfer.importing.formats.values import (
    JsonObject,
    as_key,
    as_object,
    as_text,
    as_time,
    first,
)


def read(item: JsonObject) -> ForeignChat:
    if not isinstance(item["mapping"], dict):
        raise Unreadable('its "mapping" is not an object')
    chat = ForeignChat(
        as_text(item.get("title")),
        as_time(item.get("create_time")),
        as_time(item.get("update_time")),
        as_key(item.get("current_node")),
    )
    for key, value in item["mapping"].items():
        node = as_object(value)
        chat.nodes[key] = _node(chat, as_key(node.get("parent")), as_object(node.get("message")))
    return chat


def _node(chat: ForeignChat, parent: str | None, message: JsonObject) -> Node:
    content = as_object(message.get("content")) or {"parts": message.get("content")}
    role = first(as_object(message.get("author")), "role") or first(message, "role", "author")
    parts = first(content, "parts", "text", "result")
    thoughts = [as_object(thought).get("content") for thought in as_list(content.get("thoughts"))]
    if "user_instructions" in content or "user_profile" in content:
        role, parts = "system", [content.get("user_profile"), content.get("user_instructions")]
    node = read_message(
        chat,
        {
            "role": role,
            "parts": parts,
            "thinking": "\n\n".join(map(as_text, thoughts)),
            "model": as_object(message.get("metadata")).get("model_slug"),
            "created": message.get("create_time"),
        },
        parent,
    )
    # Exports are full of empty placeholders, which are not worth a remark each.
    return node if node.text.strip() or node.thinking or node.attachments else Node(parent)
