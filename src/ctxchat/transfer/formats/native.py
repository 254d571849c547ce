"""ctxchat's own JSON: all of a chat, with the current branch as a plain list of messages."""

import hashlib
import json
import re
from dataclasses import MISSING, fields, is_dataclass, replace
from typing import Any

from ctxchat.core.records import Message
from ctxchat.store.whole_chat import Archive, renumbered
from ctxchat.transfer.foreign import Found, Unreadable, checked_settings, parents_first
from ctxchat.transfer.formats.typed import build
from ctxchat.transfer.formats.values import LATEST_TIME, Fields, listed
from ctxchat.transfer.formats.values import fields as entries

VERSION = 1


def matches(item: Fields) -> bool:
    return str(item.get("format")).lower() == "ctxchat" or "other_messages" in item


def write(archive: Archive) -> str:
    """A line for each message, so that a long export can be read, searched and compared."""
    chat, branch = archive.chat, archive.branch(archive.chat.head_id)
    current = {message.id for message in branch}
    document = {
        "format": "ctxchat",
        "version": VERSION,
        **{name: value for name, value in _plain(chat).items() if name != "head_id"},
        "messages": [_message(message) for message in branch],
        "other_messages": [_message(m) for m in archive.messages if m.id not in current],
        "notes": archive.notes,
        "summaries": archive.summaries,
        "calls": archive.calls,
        "pieces": archive.pieces,
        "links": archive.links,
        "checksum": _checksum(archive),
    }
    lines = []
    for name, value in document.items():
        if isinstance(value, list | tuple) and value and name != "links":
            lines.append(f' "{name}": [\n  ' + ",\n  ".join(map(_json, value)) + "\n ]")
        else:
            lines.append(f' "{name}": {_json(value)}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read(item: Fields) -> Found:
    if item.get("version", VERSION) not in (VERSION, str(VERSION)):
        raise Unreadable("it was exported by a newer ctxchat. Upgrade this one")
    archive = _validated(item)
    settings, remarks = checked_settings(archive.chat.settings)
    archive = replace(archive, chat=replace(archive.chat, settings=settings))
    if item.get("checksum", "") != _checksum(archive) or not _sound_calls(archive):
        if archive.calls:
            remarks.append("its kept requests were changed after the export, and are left out")
        archive = replace(archive, calls=(), pieces=(), links=())
    return Found(renumbered(_ordered(archive)), tuple(remarks))


def _plain(record: Any) -> dict[str, Any]:
    """A record's fields, without those that have their default."""
    if not is_dataclass(record):
        return dict(record)
    values = ((field, getattr(record, field.name)) for field in fields(record))
    return {f.name: value for f, value in values if f.default is MISSING or value != f.default}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _message(message: Message) -> dict[str, Any]:
    return {"role": message.role, "content": message.content} | _plain(message)


def _checksum(archive: Archive) -> str:
    """Covers the request bodies, which must stay the bytes that were sent."""
    bodies = [archive.pieces, archive.links, [kept.link for kept in archive.calls]]
    return hashlib.sha256(json.dumps(bodies).encode()).hexdigest()


def _validated(item: Fields) -> Archive:
    branch = [entries(message) for message in listed(item.get("messages"))]
    others = [entries(message) for message in listed(item.get("other_messages"))]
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
    """Oldest first, with each parent before its children whatever was done to the file."""
    by_id = {message.id: message for message in archive.messages}
    if len(by_id) < len(archive.messages):
        raise Unreadable('two messages have the same "id". Remove it from one of them')
    placed: dict[int, Message] = {}
    for key in parents_first({key: by_id[key].parent_id for key in sorted(by_id)}):
        message = by_id[key]
        placed[key] = message if message.parent_id in placed else replace(message, parent_id=None)
    return replace(archive, messages=tuple(placed.values()))


def _sound_calls(archive: Archive) -> bool:
    pieces, links, calls = archive.pieces, archive.links, archive.calls
    return (
        len(set(pieces)) == len(pieces)
        and len(set(links)) == len(links)
        and len({kept.call.id for kept in calls}) == len(calls)
        and all(0 < piece <= len(pieces) and 0 <= to <= n for n, (piece, to) in enumerate(links))
        and all(0 < kept.link <= len(links) for kept in calls)
        and all(re.fullmatch("/api/[a-z]+", kept.call.path) for kept in calls)
    )
