"""The `tools` setting: `none`, or a list of function schemas, which is kept as JSON text."""

from pathlib import Path
from typing import Any

from ctxchat.config.json_setting import JsonSetting
from ctxchat.core.display import some_of
from ctxchat.core.errors import SettingError
from ctxchat.core.tools import NO_TOOLS, tools_in

_SHAPE = 'A tool is {"type": "function", "function": {"name": ..., "parameters": {...}}}.'
_SCHEMA_NAMES = {"input_schema": "parameters", "inputSchema": "parameters"}
"""Other names for `parameters`, from Anthropic's API and from MCP."""
_TOOLS = JsonSetting("tools", "a list of tools", "none or a JSON file of tools", _SHAPE)


def checked_tools(value: object, folder: Path | None) -> str:
    """Validate a `tools` setting. A file is looked for in `folder`, and not read without one."""
    if isinstance(value, list | tuple | dict):
        return _tools_text(value, "the list")
    text = value.strip() if isinstance(value, str) else ""
    if text.lower() == NO_TOOLS:
        return NO_TOOLS
    if text.startswith(("[", "{")):
        return _tools_text(_TOOLS.parsed(text, "the text"), "the text")
    if not (text and folder):
        raise SettingError("tools", f"must be none or a list of tools in JSON, not {value!r}.")
    return _tools_text(*_TOOLS.from_file(text, folder))


def tools_label(setting: str) -> str:
    return some_of([tool.name for tool in tools_in(setting)], 4) or NO_TOOLS


def _tools_text(value: Any, source: str) -> str:
    """The setting's JSON text, from a list of tools, one tool, or an object that has `tools`."""
    listed = value.get("tools", [value]) if isinstance(value, dict) else value
    if not isinstance(listed, list | tuple):
        raise _TOOLS.unusable(source, "holds no list")
    entries = [_entry(each, number, source) for number, each in enumerate(listed, 1)]
    text = _TOOLS.serialized(entries, source)
    return text if entries else NO_TOOLS


def _entry(tool: Any, number: int, source: str) -> dict[str, Any]:
    """One tool in OpenAI's shape, checked."""
    if isinstance(tool, dict) and "function" not in tool:
        bare = {_SCHEMA_NAMES.get(key, key): each for key, each in tool.items() if key != "type"}
        tool = {"function": bare}
    function = tool["function"] if isinstance(tool, dict) else None
    if not (isinstance(function, dict) and isinstance(name := function.get("name"), str) and name):
        raise _TOOLS.unusable(source, f"gives tool {number} no name")
    if not isinstance(function.get("parameters") or {}, dict):
        raise _TOOLS.unusable(source, f"gives tool {number} parameters that are not a JSON schema")
    return {"type": "function", **tool}
