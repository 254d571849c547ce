"""The `format` setting: `json`, `none`, or a JSON schema, which is kept as JSON text."""

import json
import os
from pathlib import Path
from typing import Any

from ctxchat.config.schema import as_list
from ctxchat.config.toml import read_text
from ctxchat.core.errors import SettingError, UsageError
from ctxchat.core.settings import NO_FORMAT

FORMAT_WORDS = ("json", NO_FORMAT)
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_KEYWORDS = {"type", "properties", "items", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"}


def checked_format(value: object, folder: Path | None) -> str:
    """A file's name is looked up from `folder`. Without one, no file is read."""
    if isinstance(value, dict):
        return _schema_text(value, "the table")
    text = value.strip() if isinstance(value, str) else ""
    if text.lower() in FORMAT_WORDS:
        return text.lower()
    if text.startswith("{"):
        return _schema_text(_parsed(text, "the text"), "the text")
    if not (text and folder):
        raise SettingError("format", f"must be json, none or a JSON schema, not {value!r}.")
    name = text.strip("\"'")
    path = folder / os.path.expanduser(name)  # noqa: PTH111 (Path's own raises for an unknown user)
    try:
        content = read_text(path)
    except UsageError as error:
        fault = f"must be json, none or a schema's file. {error.problem}"
        raise SettingError("format", fault, error.advice) from None
    return _schema_text(_parsed(content, str(path)), str(path))


def format_label(form: str) -> str:
    return form if form in FORMAT_WORDS else "a JSON schema"


def _parsed(text: str, source: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise _unusable(source, "is nested too deeply to be read") from None
    except ValueError as error:
        raise _unusable(source, f"is not valid JSON: {error}") from None


def _schema_text(schema: Any, source: str) -> str:
    # Schemas written for OpenAI's API come wrapped, once or twice.
    for wrapper in ("json_schema", "schema"):
        if isinstance(schema, dict) and isinstance(schema.get(wrapper), dict):
            schema = schema[wrapper]
    if not (isinstance(schema, dict) and schema.keys() & _KEYWORDS):
        advice = 'A schema starts like {"type": "object", "properties": ...}.'
        raise _unusable(source, "does not describe a value", advice)
    if not all(kind in _TYPES for kind in as_list(schema.get("type"))):
        advice = f"Types: {', '.join(_TYPES)}."
        raise _unusable(source, f"has the unknown type {schema['type']!r}", advice)
    try:
        return json.dumps(schema, ensure_ascii=False, allow_nan=False).encode().decode()
    except (TypeError, ValueError, RecursionError):
        raise _unusable(source, "has a value that JSON cannot hold") from None


def _unusable(source: str, fault: str, advice: str = "") -> SettingError:
    return SettingError("format", f"needs a JSON schema, but {source} {fault}.", advice)
