"""A conversation in Claude's data export."""

from ctxchat.backends.dialects.values import as_list, as_text
from ctxchat.transfer.importing.foreign import ForeignChat, Node
from ctxchat.transfer.importing.formats import parts
from ctxchat.transfer.importing.formats.messages import KNOWN_FIELDS, start_message
from ctxchat.transfer.importing.formats.values import JsonObject, as_key, as_object, as_time

_NO_PARENT = "00000000-0000-4000-8000-000000000000"
_KNOWN_FIELDS = {
    *(*KNOWN_FIELDS, "attachments", "files", "files_v2", "uuid", "parent_message_uuid"),
    *("updated_at", "index", "truncated", "stop_reason", "input_mode", "chat_feedback"),
}


def read(item: JsonObject) -> ForeignChat:
    chat = ForeignChat(
        as_text(item.get("name")), as_time(item.get("created_at")), as_time(item.get("updated_at"))
    )
    for number, message in enumerate(map(as_object, as_list(item["chat_messages"]))):
        # Older exports have no parents, and list one branch.
        parent = as_key(message.get("parent_message_uuid")) or chat.head
        key = as_key(message.get("uuid"))
        chat.head = number if key is None or key in chat.nodes else key
        chat.put(chat.head, None if parent == _NO_PARENT else parent, _nodes(chat, message))
    chat.head = as_key(item.get("current_leaf_message_uuid")) or chat.head
    return chat


def _nodes(chat: ForeignChat, message: JsonObject) -> list[Node]:
    builder = start_message(chat, message)
    parts.add_content(builder, message.get("content"))
    if builder.empty:
        builder.text(as_text(message.get("text")))
    extracted = set()
    for file in map(as_object, as_list(message.get("attachments"))):
        name = as_text(file.get("file_name"))
        extracted.add(name)
        if text := as_text(file.get("extracted_content")):
            builder.text_file(name, text)
        else:
            builder.file(name)
    for file in map(as_object, as_list(message.get("files") or message.get("files_v2"))):
        if (name := as_text(file.get("file_name"))) not in extracted:
            builder.file(name)
    builder.leave_out_fields(message, _KNOWN_FIELDS)
    return builder.nodes()
