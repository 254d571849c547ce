"""Reading and checking a model's options, such as `top_k` and `stop`."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import msgspec

from ctxchat.config.schema import check, fits
from ctxchat.core.errors import SettingError
from ctxchat.core.options import KNOWN_OPTIONS, SETTING_FOR_OPTION

OPTION_NAMES = (*KNOWN_OPTIONS, *SETTING_FOR_OPTION)
NOT_SENT = ""
"""The value that unsets an option which the config, a preset or the chat has set."""

_FLAG_INSTEAD = {
    **dict.fromkeys(("format", "response_format", "json_schema"), "--format"),
    **dict.fromkeys(("think_level", "reasoning_effort"), "--think-level"),
    "keep_alive": "--keep-alive",
    "think": "--think",
    "tools": "--tools",
    "max_reply": "--max-reply",
    "model": "--model",
    "system": "--system",
}
# Some servers take options beside the request's own fields, which these would replace or defeat.
_RESERVED = (
    *("messages", "prompt", "n", "stream", "stream_options"),
    *("truncate", "truncate_prompt_tokens", "shift"),
)


def option_name(written: str) -> str:
    return written.strip().lower().replace("-", "_")


def typed_options(pairs: Iterable[str]) -> dict[str, Any]:
    """Parse options from `NAME=VALUE` texts. Several `stop` values make one list."""
    options: dict[str, Any] = {}
    for pair in pairs:
        written, equals, text = pair.partition("=")
        if not (equals and (name := option_name(written))):
            raise SettingError("option", f"must be NAME=VALUE, as in top_k=40, not {pair!r}.")
        if name == "stop" and text:
            options[name] = [*(options.get(name) or ()), *_stop_strings(text)]
        else:
            options[name] = _typed_value(text.strip())
    return options


def checked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Validate options, and return them under their usual names. `None` removes one from a chat."""
    checked = {}
    for written, value in options.items():
        name = option_name(written)
        label = f"option {name}"
        if not name:
            raise SettingError("options", "has an entry without a name.")
        if name in checked:
            raise SettingError(label, "is set twice.", "Keep one.")
        if name in _FLAG_INSTEAD:
            raise SettingError(label, "is a setting of its own.", f"Use {_FLAG_INSTEAD[name]}.")
        if name in _RESERVED:
            raise SettingError(label, "cannot be set: it would make the counts untrue.")
        if value not in (None, NOT_SENT):
            value = [value] if name == "stop" and isinstance(value, str) else value
            _check_value(label, name, value)
        checked[name] = value
    return checked


def unknown_option_warnings(names: Iterable[str]) -> list[str]:
    warnings = []
    for name in names:
        if name not in OPTION_NAMES:
            close = get_close_matches(name, OPTION_NAMES, 1, 0.7)
            advice = f"Did you mean {close[0]}?" if close else "The server may ignore it."
            warnings.append(f"The option {name} is not a known one, but is sent. {advice}")
    return warnings


def _check_value(label: str, name: str, value: Any) -> None:
    if name == "stop" and not (fits(list[str], value) and all(value)):
        raise SettingError(label, f"must be text, or a list of texts, none empty, not {value!r}.")
    check(label, KNOWN_OPTIONS.get(name, Any), value)
    try:
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError):
        raise SettingError(label, "has a value that JSON cannot hold.") from None


def _typed_value(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for parse in (int, float, msgspec.json.decode):
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            return parse(text)
    return text


def _stop_strings(text: str) -> list[str]:
    """Parse a JSON string or list of strings. Any other text, such as `[INST]`, is one string."""
    try:
        value: str | list[str] = msgspec.json.decode(text, type=str | list[str])
    except (msgspec.DecodeError, ValueError):
        return [text.replace("\\n", "\n")]
    return [value] if isinstance(value, str) else value
