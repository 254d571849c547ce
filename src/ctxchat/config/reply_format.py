"""The `format` setting: `json`, `none`, or a JSON schema, which is kept as JSON text."""

from pathlib import Path
from typing import Any

from ctxchat.config.json_setting import JsonSetting
from ctxchat.config.schema import as_list
from ctxchat.core.errors import SettingError
from ctxchat.core.settings import NO_FORMAT

FORMAT_WORDS = ("json", NO_FORMAT)
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_KEYWORDS = {"type", "properties", "items", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"}
_FORMAT = JsonSetting("format", "a JSON schema", "json, none or a schema's file")


def checked_format(value: object, folder: Path | None) -> str:
    """Validate a `format` setting. A file is looked for in `folder`, and not read without one."""
    if isinstance(value, dict):
        return _schema_text(value, "the table")
    text = value.strip() if isinstance(value, str) else ""
    if text.lower() in FORMAT_WORDS:
        return text.lower()
    if text.startswith("{"):
        return _schema_text(_FORMAT.parsed(text, "the text"), "the text")
    if not (text and folder):
        raise SettingError("format", f"must be json, none or a JSON schema, not {value!r}.")
    return _schema_text(*_FORMAT.from_file(text, folder))


def format_label(form: str) -> str:
    return form if form in FORMAT_WORDS else "a JSON schema"


def _schema_text(schema: Any, source: str) -> str:
    # Schemas written for OpenAI's API come wrapped, once or twice.
    for wrapper in ("json_schema", "schema"):
        if isinstance(schema, dict) and isinstance(schema.get(wrapper), dict):
            schema = schema[wrapper]
    if not (isinstance(schema, dict) and schema.keys() & _KEYWORDS):
        advice = 'A schema starts like {"type": "object", "properties": ...}.'
        raise _FORMAT.unusable(source, "does not describe a value", advice)
    if not all(kind in _TYPES for kind in as_list(schema.get("type"))):
        advice = f"Types: {', '.join(_TYPES)}."
        raise _FORMAT.unusable(source, f"has the unknown type {schema['type']!r}", advice)
    return _FORMAT.serialized(schema, source)
