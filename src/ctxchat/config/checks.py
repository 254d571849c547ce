"""Checking settings against the types that `Settings` declares, and giving each one spelling."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Literal

from ctxchat.config.options import NOT_SENT, checked_options, unknown_option_warnings
from ctxchat.config.reply_format import checked_format
from ctxchat.config.schema import KeyTypes, check
from ctxchat.config.tools import checked_tools
from ctxchat.context.strategies import strategies
from ctxchat.core.errors import SettingError
from ctxchat.core.keep_alive import is_plain_seconds, seconds_in
from ctxchat.core.model import ModelInfo
from ctxchat.core.options import SETTING_FOR_OPTION
from ctxchat.core.settings import Settings, overlaid

_MAX_KEEP_ALIVE_S = 2**63 / 1e9


def settings_schema() -> KeyTypes:
    """The type of each setting as a user may write it. `checked` tests the `Any` ones itself."""
    declared = {field.name: field.type for field in fields(Settings)}
    left_open = dict.fromkeys(("format", "tools", "keep_alive"), Any)
    return {**declared, "strategy": Literal[tuple(strategies())], **left_open}


def checked(changes: Mapping[str, Any], folder: Path | None = None) -> dict[str, Any]:
    """Validate settings from one source, and return them in the form that is stored.

    A format's or tools' file is read from `folder`. Give none for settings that the user did not
    write, so that no file is read.
    """
    schema, values = settings_schema(), dict(changes)
    for name, value in changes.items():
        if name not in schema:
            raise SettingError(name, "is not a setting.", f"Use one of: {', '.join(schema)}.")
        if value is not None:
            check(name, schema[name], value)
    if values.get("format") is not None:
        values["format"] = checked_format(values["format"], folder)
    if values.get("tools") is not None:
        values["tools"] = checked_tools(values["tools"], folder)
    if values.get("keep_alive") is not None:
        values["keep_alive"] = _keep_alive(values["keep_alive"])
    if values.get("think_level"):
        values.setdefault("think", True)
    if values.get("options"):
        values["options"] = checked_options(values["options"])
        _move_options_to_settings(values, schema)
    return values


def with_changes(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """A copy of `settings` with `changes` checked and applied. `None` restores a default."""
    values = overlaid({"options": settings.options}, checked(changes))
    options = values["options"] or {}
    values["options"] = {k: v for k, v in options.items() if v not in (None, NOT_SENT)}
    defaults = Settings()
    return replace(
        settings, **{k: getattr(defaults, k) if v is None else v for k, v in values.items()}
    )


def missing_strategy(name: object, source: str) -> str:
    """A notice if a config or a stored chat names a strategy that is not installed."""
    if not isinstance(name, str) or name.strip().lower() in strategies():
        return ""
    return (
        f"{source} names the strategy {name!r}, which is not installed, so the default is used. "
        f"Install its plugin, or choose one of {', '.join(strategies())}."
    )


def usable(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """A chat's settings, without a strategy that is not installed any more."""
    if not missing_strategy(stored.get("strategy"), ""):
        return stored
    return {name: value for name, value in stored.items() if name != "strategy"}


def setting_warnings(settings: Settings, model: ModelInfo) -> list[str]:
    """Warnings about settings that are allowed but probably do not do what was meant."""
    warnings = unknown_option_warnings(settings.options)
    if settings.think and settings.think_level and not model.thinks:
        warnings.append(f"{model.name} cannot think, so the think level is not sent.")
    return warnings


def _move_options_to_settings(values: dict[str, Any], schema: KeyTypes) -> None:
    """Turn each option that is also a setting, such as `temperature`, into that setting."""
    for option in [name for name in values["options"] if name in SETTING_FOR_OPTION]:
        name, value = SETTING_FOR_OPTION[option], values["options"].pop(option)
        # -1 and -2 are Ollama's ways to say that a reply has no limit.
        if value == NOT_SENT or (name == "max_reply" and value in (-1, -2)):
            value = None
        if value is not None:
            check(f"option {option}", schema[name], value)
        if values.setdefault(name, value) != value:
            fault = f"is {value}, but {name} is {values[name]}."
            raise SettingError(f"option {option}", fault, "They are one setting: keep one.")
    if not values["options"]:
        del values["options"]


def _keep_alive(value: object) -> str:
    """A checked `keep_alive`, in one spelling."""
    text = "".join(str(value).lower().split())
    seconds = seconds_in(text)
    if seconds is None or abs(seconds) >= _MAX_KEEP_ALIVE_S:
        raise SettingError(
            "keep_alive",
            f"must be a time such as 10m or 1h30m, a number of seconds, or -1, not {value!r}.",
        )
    return f"{seconds:.3f}".rstrip("0").rstrip(".") if is_plain_seconds(text) else text
