"""ctxchat's own JSON export, which may have been edited since."""

import re
from dataclasses import replace

from ctxchat.config.schema import as_list
from ctxchat.core.records import Message
from ctxchat.store.whole_chat import Archive, renumbered
from ctxchat.transfer.exporting.native import VERSION, checksum
from ctxchat.transfer.importing.foreign import (
    ParsedChat,
    Unreadable,
    checked_settings,
    parents_first,
)
from ctxchat.transfer.importing.formats.typed import build
from ctxchat.transfer.importing.formats.values import LATEST_TIME, JsonObject, as_object


def matches(item: JsonObject) -> bool:
    return str(item.get("format")).lower() == "ctxchat" or "other_messages" in item


def read(item: JsonObject) -> ParsedChat:
    if item.get("version", VERSION) not in (VERSION, str(VERSION)):
        raise Unreadable("it was exported by a newer ctxchat. Upgrade this one")
    archive = _validated(item)
    settings, remarks = checked_settings(archive.chat.settings)
    archive = replace(archive, chat=replace(archive.chat, settings=settings))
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
    archive: Archive = build(Archive, {**item, "chat": chat, "messages": branch + others})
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
