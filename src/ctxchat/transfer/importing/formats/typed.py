"""Building records from JSON, checked against their own annotations."""

from collections.abc import Mapping
from dataclasses import MISSING
from dataclasses import fields as declared
from functools import cache
from math import isfinite
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from ctxchat.core.display import one_line
from ctxchat.transfer.importing.foreign import Unreadable
from ctxchat.transfer.importing.formats.values import as_text, fields

_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


def build(kind: Any, value: Any, place: str = "") -> Any:
    """`value` as a `kind`. A fault is named by its `place`, such as "messages 3 role"."""
    if kind in _WORDS:
        return _scalar(kind, value, place)
    origin, members = _parts(kind)
    if origin is UnionType:
        return None if value is None and NoneType in members else build(members[0], value, place)
    if origin is Literal:
        if (word := as_text(value).strip().lower()) not in members:
            raise _wrong(place, f"one of {', '.join(members)}", value)
        return word
    if origin is tuple:
        if not isinstance(value, list) or (... not in members and len(value) != len(members)):
            raise _wrong(place, "a list" if ... in members else f"a list of {len(members)}", value)
        return tuple(build(members[0], item, f"{place} {n}") for n, item in enumerate(value, 1))
    if not isinstance(value, dict):
        raise _wrong(place, "an object", value)
    return fields(value) if origin is Mapping else _record(kind, fields(value), place)


@cache
def _parts(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(kind), get_args(kind)


def _record(kind: Any, given: dict[str, Any], place: str) -> Any:
    values = {}
    for field in declared(kind):
        required = field.default is MISSING and field.default_factory is MISSING
        if required or given.get(field.name) is not None:
            values[field.name] = build(field.type, given.get(field.name), f"{place} {field.name}")
    return kind(**values)


def _scalar(kind: type, value: Any, place: str) -> Any:
    if type(value) is int and abs(value) < 2**53 and kind in (int, float):
        return kind(value)
    finite = not isinstance(value, float) or isfinite(value)
    if type(value) is kind and kind is not int and finite:
        return value
    raise _wrong(place, _WORDS[kind], value)


def _wrong(place: str, expected: str, value: object) -> Unreadable:
    found = "missing" if value is None else one_line(as_text(value), 40)
    found = f'"{found}"' if isinstance(value, str) else found
    return Unreadable(f"{place.strip()} must be {expected}, but is {found}")
