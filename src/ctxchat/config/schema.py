"""Checking values against declared types with msgspec, and saying in words what is wrong.

A type that needs more words than its name gives carries them as `Meta(description=...)`.
"""

from collections.abc import Mapping
from difflib import get_close_matches
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from ctxchat.core.errors import SettingError

KeyTypes = Mapping[str, Any]
"""The type of each key of a table."""

QuotedText = Annotated[str, msgspec.Meta(description="text in quotes")]
Table = Annotated[dict[str, Any], msgspec.Meta(description="a table")]

_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


def fits(kind: Any, value: object) -> bool:
    """Whether the value is of this type."""
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return False
    return True


def described(kind: Any) -> str:
    """The words that follow "must be" in a message about this type."""
    origin, members = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return str(members[1].description)
    if origin in (Union, UnionType):
        return described(members[0])
    if origin is Literal:
        return f"one of {', '.join(members)}"
    return "a list" if origin in (list, tuple) else _WORDS.get(kind, "an object")


def check(name: str, kind: Any, value: object) -> None:
    """Raise a `SettingError` unless the value is of this type."""
    if not fits(kind, value):
        given = "" if name in ("host", "mcp") else f", not {value!r}"  # These may hold a password.
        raise SettingError(name, f"must be {described(kind)}{given}.")


def read_table(
    raw: Mapping[str, Any], schema: KeyTypes, within: str = "", aliases: Mapping[str, str] = {}
) -> dict[str, Any]:
    """A table's checked values, under the schema's keys. Errors put `within` before the key.

    Keys, and values that are one of a few words, may be written in any case.
    """
    table = {}
    for written, value in raw.items():
        key = written.strip().lower().replace("-", "_")
        key = aliases.get(key, key)
        if key not in schema:
            close = get_close_matches(key, schema, 1)
            advice = f"Did you mean {close[0]}?" if close else f"Keys: {', '.join(schema)}."
            raise SettingError(within + written, "is not a known key.", advice)
        if key in table:
            raise SettingError(within + written, "is set twice.", "Keep one.")
        if isinstance(value, str) and not fits(schema[key], value):
            word = value.strip().lower()
            value = word if fits(schema[key], word) else value
        check(within + key, schema[key], value)
        table[key] = value
    return table


def as_list(value: object) -> list[Any]:
    """The value as a list: itself, a list of that one item, or an empty one for `None`."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
