"""Tolerant readings of the values in another program's file."""

import base64
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from ctxchat.config.options import OPTION_NAMES
from ctxchat.core.records import Attachment
from ctxchat.transfer.attachments.reader import as_picture
from ctxchat.transfer.importing.foreign import ForeignChat
from ctxchat.transfer.importing.json_stream import loads

JsonObject = dict[str, Any]

LATEST_TIME = 32_000_000_000
"""Some time after the year 3000, and within what every platform can show as a date."""


def as_object(value: object) -> JsonObject:
    """An object's entries under lower-case keys. Anything else has none."""
    entries = value.items() if isinstance(value, dict) else ()
    return {key.strip().lower(): item for key, item in entries}


def as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def as_key(value: object) -> str | None:
    """An id, which may be a number in one place and a string in another."""
    return as_text(value) or None


def as_time(value: object) -> float:
    """Seconds since 1970, from seconds, smaller units or an ISO date. Zero if it is none."""
    try:
        seconds = float(as_text(value))
    except ValueError:
        try:
            moment = datetime.fromisoformat(as_text(value).strip())
        except ValueError:
            return 0.0
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    scaled = (seconds / unit for unit in (1, 1e3, 1e6, 1e9))
    return next((time for time in scaled if 0 < time < LATEST_TIME), 0.0)


def json_column(column: object) -> Any:
    """The value in a database column that holds JSON."""
    return loads(as_text(column) or "null")


def first(entries: Mapping[str, Any], *names: str) -> Any:
    return next((entries[name] for name in names if entries.get(name) is not None), None)


def settings_in(parameters: object) -> JsonObject:
    """The settings among a request's fields, or among the parameters that a chat app kept."""
    given = {name: value for name, value in as_object(parameters).items() if _is_set(value)}
    options = {name: value for name, value in given.items() if name in OPTION_NAMES}
    options |= as_object(first(given, "options", "custom_params"))
    think = first(given, "think", "reasoning_effort")
    wanted = as_object(given.get("response_format"))
    form = {"json_object": "json", "json_schema": wanted}.get(as_text(wanted.get("type")))
    settings = {
        "options": {name: value for name, value in options.items() if _is_set(value)},
        "format": given.get("format", form),
        "keep_alive": given.get("keep_alive"),
        "think_level" if isinstance(think, str) else "think": think or None,
    }
    return {name: value for name, value in settings.items() if _is_set(value)}


def _is_set(value: object) -> bool:
    return value not in (None, "", [], {})


def tool_call(name: object, arguments: object) -> str:
    return f"[tool call] {as_text(name)} {as_text(arguments)}".rstrip()


def pictures(chat: ForeignChat, sources: list[Any]) -> tuple[Attachment, ...]:
    """Pictures given as bytes, base64 or data URLs. Paths and links are never followed."""
    kept = []
    for source in sources:
        try:
            encoded = "" if isinstance(source, bytes) else as_text(source).rpartition("base64,")[2]
            data = base64.b64decode(encoded) if encoded else source
        except ValueError:
            data = None
        if isinstance(data, bytes) and (picture := as_picture("picture", data)):
            kept.append(picture)
        else:
            chat.remark("a picture or file that is not inside the export was left out")
    return tuple(kept)
