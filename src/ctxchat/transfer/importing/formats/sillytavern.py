"""A SillyTavern chat: a header, then a message on each line."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from ctxchat.backends.dialects.values import as_list, as_text, first
from ctxchat.transfer.importing.foreign import ForeignChat, Node, Unreadable
from ctxchat.transfer.importing.formats.builder import NodeBuilder
from ctxchat.transfer.importing.formats.values import JsonObject, as_object, as_time, at

_LOCAL_TIMES = ("%B %d, %Y %I:%M%p", "%Y-%m-%d @%Hh %Mm %Ss %fms", "%Y-%m-%d@%Hh%Mm%Ss")
_KNOWN_EXTRAS = {
    *("type", "model", "reasoning", "image", "file", "files", "media"),
    *("api", "gen_id", "token_count", "time_to_first_token", "issmallsys", "swipeable"),
    *("reasoning_duration", "reasoning_type", "reasoning_signature", "bookmark_link", "branches"),
    *("inline_image", "media_index", "media_display", "append_title", "filelength"),
}
"""The fields under a message's `extra` that are read, and those that are only bookkeeping."""


def is_header(item: JsonObject) -> bool:
    named = "chat_metadata" in item or ("user_name" in item and "character_name" in item)
    return named and not item.keys() & {"mes", "role"}


def is_message(item: JsonObject) -> bool:
    return "mes" in item


def matches(lines: Sequence[Any]) -> bool:
    return is_header(as_object(lines[0])) or is_message(as_object(lines[0]))


def read(lines: Sequence[Any]) -> ForeignChat:
    items = [as_object(line) for line in lines]
    header = items.pop(0) if is_header(items[0]) else {}
    chat = ForeignChat(created=_time(header.get("create_date")))
    for name in ("system_prompt", "scenario", "note_prompt"):
        chat.add_system(as_text(at(header, "chat_metadata", name)))
    characters = {as_text(item.get("name")) for item in items if _role(item) == "assistant"}
    for number, item in enumerate(items, 1):
        if not is_message(item):
            raise Unreadable(f'message {number:,} has no "mes"')
        if calls := as_list(at(item, "extra", "tool_invocations")):
            chat.append(_tool_nodes(chat, item, [as_object(call) for call in calls]))
        elif _role(item) == "notice":
            chat.remark("a comment or notice that the model never saw was left out")
        else:
            _add_swipes(chat, item, in_group=len(characters) > 1)
    return chat


def _role(item: JsonObject) -> str:
    """A message's role. `is_system` marks hidden messages, and notices, which have a type."""
    if item.get("is_system") and at(item, "extra", "type"):
        return "notice"
    if at(item, "extra", "type") == "narrator":
        return "system"
    return "user" if item.get("is_user") else "assistant"


def _add_swipes(chat: ForeignChat, item: JsonObject, *, in_group: bool) -> None:
    """Add a reply's versions (swipes). The message itself is the current one, as edited."""
    details = dict(enumerate(as_list(item.get("swipe_info"))))
    versions = [
        as_object(details.get(number)) | {"mes": text}
        for number, text in enumerate(as_list(item.get("swipes")))
    ]
    current = item.get("swipe_id", 0)
    if not (isinstance(current, int) and 0 <= current < len(versions)):
        current = len(versions)
    versions[current : current + 1] = [item]
    role = _role(item)
    speaker = f"{as_text(item.get('name'))}: " if in_group and role == "assistant" else ""
    nodes = [_nodes(chat, role, speaker, each) for each in versions]
    if item.get("is_system"):
        chat.remark("a message that was hidden from the model has its turn excluded")
        nodes = [[node._replace(excluded=True) for node in version] for version in nodes]
    chat.append_versions(nodes, current)


def _nodes(chat: ForeignChat, role: str, speaker: str, version: JsonObject) -> list[Node]:
    extra = as_object(version.get("extra"))
    builder = NodeBuilder(chat, role, as_text(extra.get("model")), _time(version.get("send_date")))
    builder.think(as_text(extra.get("reasoning")))
    builder.text(speaker + as_text(version["mes"]))
    if extra.get("image"):
        builder.file("", extra["image"])
    for name in ("file", "files", "media"):
        for file in map(as_object, as_list(extra.get(name))):
            label = as_text(first(file, "name", "title"))
            if file.get("text"):
                builder.text_file(label, as_text(file["text"]))
            else:
                builder.file(label, file.get("url"))
    builder.leave_out_fields(extra, _KNOWN_EXTRAS)
    return builder.nodes()


def _tool_nodes(chat: ForeignChat, item: JsonObject, calls: list[JsonObject]) -> list[Node]:
    builder = NodeBuilder(chat, "assistant", created=_time(item.get("send_date")))
    for call in calls:
        builder.call(call.get("name"), call.get("parameters"), call.get("id"))
    for call in calls:
        builder.result(call.get("name"), call.get("id")).text(as_text(call.get("result")))
    return builder.nodes()


def _time(value: object) -> float:
    """A message's time. The local time that older versions wrote is read as UTC."""
    for form in _LOCAL_TIMES:
        with suppress(ValueError):
            return as_time(datetime.strptime(as_text(value), form).isoformat())
    return as_time(value)
