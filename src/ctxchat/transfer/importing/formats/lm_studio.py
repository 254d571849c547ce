"""One of LM Studio's `.conversation.json` files."""

from typing import Any

from ctxchat.backends.dialects.values import as_list, as_text, text_of
from ctxchat.transfer.importing.foreign import ForeignChat, Node
from ctxchat.transfer.importing.formats import parts
from ctxchat.transfer.importing.formats.builder import NodeBuilder
from ctxchat.transfer.importing.formats.parameters import add_parameters
from ctxchat.transfer.importing.formats.values import JsonObject, as_object, as_time, at

_OPTION_FOR = {
    "maxpredictedtokens": "max_tokens",
    "topksampling": "top_k",
    "toppsampling": "top_p",
    "minpsampling": "min_p",
    "stopstrings": "stop",
}
_LEFT_OUT = {
    "notes": "its notes were",
    "preset": "its preset was",
    "clientinput": "its unsent draft was",
    "clientinputfiles": "the files of its unsent draft were",
}
_STATUS_STEPS = ("status", "toolStatus", "debugInfoBlock", "requestConfirmToolCall")
"""These show how a reply is coming on, and hold none of it."""


def matches(item: JsonObject) -> bool:
    return any("versions" in as_object(each) for each in as_list(item.get("messages"))[:1])


def read(item: JsonObject) -> ForeignChat:
    chat = ForeignChat(as_text(item.get("name")), as_time(item.get("createdat")))
    fields = _prediction_fields(item)
    chat.add_system(as_text(fields.pop("systemprompt", None) or item.get("systemprompt")))
    add_parameters(chat, fields)
    for message in map(as_object, as_list(item["messages"])):
        versions = [_nodes(chat, as_object(each)) for each in as_list(message.get("versions"))]
        chat.append_versions(versions, message.get("currentlyselected"))
    for name, what in _LEFT_OUT.items():
        if item.get(name):
            chat.remark(f"{what} left out")
    return chat


def _prediction_fields(item: JsonObject) -> JsonObject:
    fields = {}
    for field in map(as_object, as_list(at(item, "perchatpredictionconfig", "fields"))):
        name, value = as_text(field.get("key")).rpartition(".")[2].lower(), field.get("value")
        fields[_OPTION_FOR.get(name, name)] = _if_checked(value)
    return fields


def _if_checked(value: Any) -> Any:
    """A setting's value, unless it has a checkbox that is off."""
    if isinstance(value, dict) and "checked" in value:
        return value.get("value") if value["checked"] else None
    return value


def _nodes(chat: ForeignChat, version: JsonObject) -> list[Node]:
    model = as_text(at(version, "senderinfo", "sendername"))
    builder = NodeBuilder(chat, as_text(version.get("role")), model)
    parts.add_content(builder, version.get("content"))
    builder.leave_out_fields(version, ("type", "role", "content", "steps", "senderinfo"))
    for step in map(as_object, as_list(version.get("steps"))):
        # A step's texts are the pieces that were streamed. Structural ones are the template's tags.
        pieces = [part for part in as_list(step.get("content")) if not at(part, "isstructural")]
        if at(step, "style", "type") == "thinking":
            builder.think(text_of(parts.joined_text(pieces)))
        elif "content" in step:
            parts.add_content(builder, parts.joined_text(pieces))
        elif step.get("type") not in _STATUS_STEPS:
            builder.leave_out(as_text(step.get("type")))
    return builder.nodes()
