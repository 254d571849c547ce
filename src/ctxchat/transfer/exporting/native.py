"""ctxchat's own JSON: all of a chat, with the current branch as a plain list of messages."""

import hashlib
import json
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from ctxchat.core.records import Message
from ctxchat.store.whole_chat import Archive

VERSION = 1


def write(archive: Archive) -> str:
    """The export's text. Each message has its own line, for reading, searching and comparing."""
    chat, branch = archive.chat, archive.branch(archive.chat.head_id)
    current = {message.id for message in branch}
    document = {
        "format": "ctxchat",
        "version": VERSION,
        **{name: value for name, value in _changed_fields(chat).items() if name != "head_id"},
        "messages": [_message(message) for message in branch],
        "other_messages": [_message(m) for m in archive.messages if m.id not in current],
        "notes": archive.notes,
        "summaries": archive.summaries,
        "calls": archive.calls,
        "pieces": archive.pieces,
        "links": archive.links,
        "checksum": checksum(archive),
    }
    # Absent when empty, since an import recognizes a chat by a stored hash of this text.
    if archive.draft_attachments:
        document["draft_attachments"] = archive.draft_attachments
    lines = []
    for name, value in document.items():
        if isinstance(value, list | tuple) and value and name != "links":
            lines.append(f' "{name}": [\n  ' + ",\n  ".join(map(_json, value)) + "\n ]")
        else:
            lines.append(f' "{name}": {_json(value)}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _changed_fields(record: Any) -> dict[str, Any]:
    """A record's fields, without those that have their default."""
    if not is_dataclass(record):
        return dict(record)
    values = ((field, getattr(record, field.name)) for field in fields(record))
    return {f.name: value for f, value in values if f.default is MISSING or value != f.default}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=_changed_fields)


def _message(message: Message) -> dict[str, Any]:
    return {"role": message.role, "content": message.content} | _changed_fields(message)


def checksum(archive: Archive) -> str:
    """A hash of the request bodies, by which an import notices that they were edited."""
    bodies = [archive.pieces, archive.links, [archived.link for archived in archive.calls]]
    return hashlib.sha256(json.dumps(bodies).encode()).hexdigest()
