"""Checking settings against the types that `Settings` declares."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, Literal

from ctxchat.config.schema import Schema, check
from ctxchat.context.strategies import strategies
from ctxchat.core.errors import SettingError
from ctxchat.core.settings import Settings


def settings_schema() -> Schema:
    declared = {field.name: field.type for field in fields(Settings)}
    return {**declared, "strategy": Literal[tuple(strategies())]}


def with_changes(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """A copy of `settings` with `changes` checked and applied. `None` restores a default."""
    schema, values = settings_schema(), {}
    for name, value in changes.items():
        if name not in schema:
            raise SettingError(name, "is not a setting.", f"Use one of: {', '.join(schema)}.")
        if value is not None:
            check(name, schema[name], value)
        values[name] = getattr(Settings(), name) if value is None else value
    return replace(settings, **values)
