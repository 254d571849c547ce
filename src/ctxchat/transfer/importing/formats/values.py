"""Tolerant readers for the values that only exports have. The APIs' are in `backends.dialects`."""

from datetime import UTC, datetime
from typing import Any

from ctxchat.backends.dialects.values import as_text
from ctxchat.transfer.importing.json_stream import loads

JsonObject = dict[str, Any]

LATEST_TIME = 32_000_000_000
"""Some time after the year 3000, and within what every platform can show as a date."""


def as_object(value: object) -> JsonObject:
    """An object's entries under lower-case keys. Anything else has none."""
    if not isinstance(value, dict):
        return {}
    return {key.strip().lower(): item for key, item in value.items()}


def as_key(value: object) -> str | None:
    """An id, which may be a number in one place and a string in another."""
    return as_text(value) or None


def as_time(value: object) -> float:
    """Seconds since 1970, from seconds, smaller units or an ISO date. Zero if it is none."""
    try:
        seconds = value if isinstance(value, float) else float(as_text(value))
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


def is_set(value: object) -> bool:
    return value not in (None, "", [], {})


def parsed(value: object) -> Any:
    """The value that a text holds as JSON. Any other text, or other value, is returned as it is."""
    try:
        return loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def at(value: object, *path: str) -> Any:
    """The value under these keys in nested objects, or `None`."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value[key] if key in value else as_object(value).get(key)
    return value
