"""What each setting may be."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ctxchat.context.strategies import strategies
from ctxchat.core.errors import SettingError
from ctxchat.core.settings import SETTING_NAMES, Settings

_LEAST = {"num_ctx": 128, "budget": 1, "last": 0, "max_reply": 1, "seed": -(2**31)}
_MOST = 2**31 - 1


def with_changes(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """A copy of `settings` with `changes` checked and applied. `None` restores a default."""
    values = {}
    for name, value in changes.items():
        if name not in SETTING_NAMES:
            raise SettingError(
                name, "is not a setting.", f"Use one of: {', '.join(SETTING_NAMES)}."
            )
        if value is None:
            value = getattr(Settings, name)
        elif expected := expectation(name, value):
            raise SettingError(name, f"must be {expected}, not {value!r}.")
        values[name] = value
    return replace(settings, **values)


def expectation(name: str, value: object) -> str | None:
    """What a setting must be, if `value` is not that."""
    if name == "strategy":
        return None if value in list(strategies()) else f"one of {', '.join(strategies())}"
    if name == "think":
        return None if isinstance(value, bool) else "true or false"
    if name == "temperature":
        fine = isinstance(value, int | float) and type(value) is not bool and 0 <= value <= _MOST
        return None if fine else "a number, 0 or more"
    if name in _LEAST:
        fine = type(value) is int and _LEAST[name] <= value <= _MOST
        return None if fine else f"a whole number from {_LEAST[name]:,} to {_MOST:,}"
    if name == "system":
        return None if isinstance(value, str) else "text"
    return None if isinstance(value, str) and value.strip() else "a model's name"
