"""A conversation in ChatGPT's data export."""

from typing import Any

from ctxchat.backends.dialects.values import as_list, as_text, first, text_of
from ctxchat.transfer.importing.foreign import ForeignChat, Node, Unreadable
from ctxchat.transfer.importing.formats import parts
from ctxchat.transfer.importing.formats.builder import NodeBuilder
from ctxchat.transfer.importing.formats.chatgpt_markers import cleaned
from ctxchat.transfer.importing.formats.values import (
    JsonObject,
    as_key,
    as_object,
    as_time,
    at,
    is_set,
    parsed,
)

_THINKING_TOOL = "a8km123"
"""The author of the o1 models' thinking."""
_STANDING_CONTEXT = ("user_profile", "user_instructions", "model_set_context")
_KNOWN = (
    *("content_type", "parts", "text", "result", "output_str", "thoughts"),
    *("language", "source_analysis_msg_id"),
)
"""The fields of a message's content that are read, and those that are only bookkeeping."""
_OLDER_CONTEXT = ("about_user_message", "about_model_message")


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
        chat.put(key, as_key(node.get("parent")), _nodes(chat, as_object(node.get("message"))))
    return chat


def _nodes(chat: ForeignChat, message: JsonObject) -> list[Node]:
    content = as_object(message.get("content")) or {"parts": message.get("content")}
    metadata = as_object(message.get("metadata"))
    role = as_text(at(message, "author", "role") or first(message, "role", "author"))
    model, time = as_text(metadata.get("model_slug")), as_time(message.get("create_time"))
    if context := _standing_context(content, metadata):
        return [Node(role="system", text=context, created=time)]
    builder = NodeBuilder(chat, role, model, time)
    _add_content(builder, content, metadata)
    nodes = []
    for node in builder.nodes():
        if node.role in ("assistant", "tool") and not _recipient(message):
            text, thinking = (cleaned(chat, each, metadata) for each in (node.text, node.thinking))
            if (text, thinking) != (node.text, node.thinking):
                node = node._replace(text=text, thinking=thinking)
        nodes += _classified(chat, node, message, metadata)
    return nodes


def _standing_context(content: JsonObject, metadata: JsonObject) -> str:
    """Custom instructions and saved memories."""
    texts = [content.get(name) for name in _STANDING_CONTEXT]
    if not any(texts) and (older := metadata.get("user_context_message_data")):
        texts = [at(older, name) for name in _OLDER_CONTEXT]
    return "\n".join(as_text(text) for text in texts if text)


def _add_content(builder: NodeBuilder, content: JsonObject, metadata: JsonObject) -> None:
    uploads = [as_object(file) for file in as_list(metadata.get("attachments"))]
    ids = {as_text(file.get("id")) for file in uploads} - {""}
    for name in ("title", "url"):  # A quotation from a page or a file says where it is from.
        builder.text(as_text(content.get(name)))
    # An uploaded picture is listed twice, and has its name among the uploads.
    listed = as_list(first(content, "parts", "text", "result", "output_str"))
    parts.add_content(builder, [part for part in listed if not ids or _asset_id(part) not in ids])
    for thought in as_list(content.get("thoughts")):
        builder.think(text_of(thought))
    for file in uploads:
        builder.file(as_text(file.get("name")))
    for shown in as_list(at(metadata.get("aggregate_result"), "messages")):
        if at(shown, "image_url"):  # A plot that the code drew.
            builder.file("")
    if builder.empty and builder.role == "tool":
        builder.text(as_text(content.get("summary")) or _search_results(metadata))
    if builder.empty and any(is_set(content[name]) for name in content if name not in _KNOWN):
        builder.leave_out(as_text(content.get("content_type")))


def _asset_id(part: Any) -> str:
    return as_text(at(part, "asset_pointer")).rpartition("://")[2]


def _search_results(metadata: JsonObject) -> str:
    groups = as_list(metadata.get("search_result_groups"))
    entries = (entry for group in groups for entry in as_list(at(group, "entries")))
    fields = ([as_text(at(each, name)) for name in ("title", "url", "snippet")] for each in entries)
    return "\n\n".join("\n".join(filter(None, texts)) for texts in fields)


def _classified(
    chat: ForeignChat, node: Node, message: JsonObject, metadata: JsonObject
) -> list[Node]:
    """The node as a call, a result, thinking or plain talk. All of them are exported alike."""
    author = as_text(at(message, "author", "name"))
    if node.role == "assistant" and (tool := _recipient(message)):
        builder = NodeBuilder(chat, node.role, node.model or "", node.created)
        builder.think(node.thinking)
        builder.call(tool, _arguments(node.text, at(message, "content", "content_type")))
        return builder.nodes()
    if author == _THINKING_TOOL or (
        node.role != "user" and message.get("channel") == "analysis" and not author
    ):
        thinking = "\n\n".join(filter(None, (node.thinking, node.text)))
        return [Node(thinking=thinking, created=node.created)]
    if node.role == "tool":
        return [node._replace(tool_name=author)]
    # Exports are full of empty placeholders, which are not worth a remark each.
    if node.blank:
        return [node] if node.thinking else []
    if node.role != "system" and metadata.get("is_visually_hidden_from_conversation"):
        chat.remark("a message that ChatGPT hid from the conversation was left out")
        return []
    return [node]


def _recipient(message: JsonObject) -> str:
    """The tool that a message is addressed to, if any."""
    recipient = as_text(message.get("recipient"))
    return "" if recipient in ("all", "assistant") else recipient


def _arguments(text: str, content_type: object) -> object:
    """A call's arguments as an object, which servers need. Most ChatGPT tools take text."""
    if not text or isinstance(parsed(text), dict):
        return text
    return {"code" if content_type == "code" else "text": text}
