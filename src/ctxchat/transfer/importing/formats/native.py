"""ctxchat's own JSON export, which may have been edited since."""

import re
from dataclasses import MISSING, fields, is_dataclass, replace
from typing import Any, get_args, get_origin

import msgspec

from ctxchat.backends.dialects.values import as_text
from ctxchat.config.schema import as_list, described, fits
from ctxchat.core.display import one_line
from ctxchat.core.errors import UsageError
from ctxchat.core.records import Message
from ctxchat.store.chats import checked_project
from ctxchat.store.whole_chat import Archive, renumbered
from ctxchat.transfer.exporting.native import VERSION, checksum
from ctxchat.transfer.importing.foreign import (
    ParsedChat,
    Unreadable,
    checked_settings,
    parents_first,
)
from ctxchat.transfer.importing.formats.values import LATEST_TIME, JsonObject, as_object

_KEYWORDS = ("role", "state", "kind", "source")


def matches(item: JsonObject) -> bool:
    return str(item.get("format")).lower() == "ctxchat" or "other_messages" in item


def read(item: JsonObject) -> ParsedChat:
    if item.get("version", VERSION) not in (VERSION, str(VERSION)):
        raise Unreadable("it was exported by a newer ctxchat. Upgrade this one")
    archive = _validated(item)
    settings, remarks = checked_settings(archive.chat.settings)
    try:
        project = archive.chat.project and checked_project(archive.chat.project)
    except UsageError:
        project = ""
        remarks.append("its project's name is not valid, so it is in no project")
    archive = replace(archive, chat=replace(archive.chat, settings=settings, project=project))
    if item.get("checksum", "") != checksum(archive) or not _calls_are_consistent(archive):
        if archive.calls:
            remarks.append("its kept requests were changed after the export, and are left out")
        archive = replace(archive, calls=(), pieces=(), links=())
    return ParsedChat(renumbered(_ordered(archive)), tuple(remarks))


def _validated(item: JsonObject) -> Archive:
    branch = [as_object(message) for message in as_list(item.get("messages"))]
    others = [as_object(message) for message in as_list(item.get("other_messages"))]
    for message in others:
        message.setdefault("parent_id", None)
    # The list's order is the branch, so messages can be added to it or removed in an editor.
    spare = max((m["id"] for m in branch + others if type(m.get("id")) is int), default=0)
    head = None
    for number, message in enumerate(branch, spare + 1):
        message["parent_id"], head = head, message.setdefault("id", number)
    chat = {"id": "", "name": "", **item, "head_id": head}
    archive = _build({**item, "chat": chat, "messages": branch + others})
    times = [archive.chat.created, archive.chat.updated]
    times += (message.created for message in archive.messages)
    times += (kept.created for kept in archive.summaries)
    times += (kept.call.created for kept in archive.calls)
    if not all(0 <= time < LATEST_TIME for time in times):
        raise Unreadable("a time in it is not in seconds since 1970")
    if not re.fullmatch("[0-9a-f]{1,32}", archive.chat.id):
        archive = replace(archive, chat=replace(archive.chat, id=""))
    return archive


def _ordered(archive: Archive) -> Archive:
    """The archive with its messages oldest first, and each parent before its children."""
    by_id = {message.id: message for message in archive.messages}
    if len(by_id) < len(archive.messages):
        raise Unreadable('two messages have the same "id". Remove it from one of them')
    placed: dict[int, Message] = {}
    for key in parents_first({key: by_id[key].parent_id for key in sorted(by_id)}):
        message = by_id[key]
        placed[key] = message if message.parent_id in placed else replace(message, parent_id=None)
    return replace(archive, messages=tuple(placed.values()))


def _calls_are_consistent(archive: Archive) -> bool:
    pieces, links, calls = archive.pieces, archive.links, archive.calls
    return (
        len(set(pieces)) == len(pieces)
        and len(set(links)) == len(links)
        and len({kept.call.id for kept in calls}) == len(calls)
        and all(0 < piece <= len(pieces) and 0 <= to <= n for n, (piece, to) in enumerate(links))
        and all(0 < kept.link <= len(links) for kept in calls)
        and all(re.fullmatch("(/[a-z0-9]+)+", kept.call.path) for kept in calls)
    )


def _build(document: JsonObject) -> Archive:
    value = _normalized(document)
    try:
        return msgspec.convert(value, Archive)
    except msgspec.ValidationError:
        raise Unreadable(_fault(Archive, value, "")) from None


def _normalized(value: object, key: str = "") -> object:
    """Keys and keywords in lower case, and no nulls where a default can stand in."""
    if isinstance(value, dict):
        given = as_object(value)
        if key == "settings":
            return given
        kept = (name for name in given if given[name] is not None or name == "parent_id")
        return {name: _normalized(given[name], name) for name in kept}
    if isinstance(value, list):
        return [_normalized(item) for item in value]
    if isinstance(value, int | float) and not abs(value) < 2**53:
        return str(value)  # SQLite could not store it, and as text it is refused.
    return value.strip().lower() if isinstance(value, str) and key in _KEYWORDS else value


def _fault(kind: Any, value: Any, place: str) -> str:
    """What is wrong with the first bad value, named by its place, such as "messages 3 role"."""
    parts: list[tuple[Any, Any, object]] = []
    if is_dataclass(kind) and isinstance(value, dict):
        for field in fields(kind):
            if field.name in value or field.default is field.default_factory is MISSING:
                parts.append((field.type, value.get(field.name), field.name))
    elif get_origin(kind) is tuple and isinstance(value, list):
        parts = [(get_args(kind)[0], item, number) for number, item in enumerate(value, 1)]
    for inner, item, name in parts:
        if not fits(inner, item):
            return _fault(inner, item, f"{place} {name}")
    found = "missing" if value is None else one_line(as_text(value), 40)
    found = f'"{found}"' if isinstance(value, str) else found
    return f"{place.strip()} must be {described(kind)}, but is {found}"
