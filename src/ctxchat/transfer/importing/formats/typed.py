"""Building records from JSON that a person may have edited, checked against their own types."""

from dataclasses import MISSING, fields, is_dataclass
from typing import Any, get_args, get_origin

import msgspec

from ctxchat.config.schema import described, fits
from ctxchat.core.display import one_line
from ctxchat.transfer.importing.foreign import Unreadable
from ctxchat.transfer.importing.formats.values import as_object, as_text

_KEYWORDS = ("role", "state", "kind", "source")


def build(kind: Any, value: object) -> Any:
    value = _normalized(value)
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        raise Unreadable(_fault(kind, value, "")) from None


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
