"""MCP servers, from `[mcp.NAME]` in the config or from the JSON file of another client."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from ctxchat.config.schema import QuotedText, Table, described, fits, read_table
from ctxchat.config.toml import faults_in, read_text
from ctxchat.core.errors import SettingError, UsageError
from ctxchat.core.mcp_server import DEFAULT_TIMEOUT_S, McpServer

_Scalar = str | int | float | bool
_Values = Annotated[dict[str, _Scalar], Meta(description="a table of names and texts")]
_KEYS = {
    "command": QuotedText,
    "args": Annotated[list[_Scalar], Meta(description="a list of texts")],
    "env": _Values,
    "cwd": QuotedText,
    "url": Annotated[str, Meta(pattern=r"(?i)^(https?://|\$\{)", description="an http(s) URL")],
    "headers": _Values,
    "timeout": Annotated[float, Meta(gt=0, le=2**31, description="a number of seconds")],
    "disabled": bool,
    "enabled": bool,
}
_ALIASES = {"serverurl": "url", "httpurl": "url"}


def servers_in(entries: Mapping[str, Any], within: str, folder: Path) -> tuple[McpServer, ...]:
    """The servers that are enabled. A relative `command` or `cwd` starts from `folder`."""
    servers = (_server(name, entry, f"{within}.{name}", folder) for name, entry in entries.items())
    return tuple(filter(None, servers))


def read_mcp_file(path: Path) -> tuple[McpServer, ...]:
    """The servers of another client's file. Keys that only that client knows are passed over."""
    import json5

    try:
        content = json5.loads(read_text(path))
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be read.") from None
    except ValueError as error:
        cause = str(error).replace("<string>:", "line ")
        raise UsageError(f"{path} is not valid JSON: {cause}.") from None
    content = content if isinstance(content, dict) else {}
    key = "mcpServers" if "mcpServers" in content else "servers"
    if not isinstance(content.get(key), dict):
        shape = '{"mcpServers": {"NAME": {"command": "...", "args": ["..."]}}}'
        raise UsageError(f'{path} has no "mcpServers" or "servers" object.', f"Write {shape}.")
    with faults_in(path):
        return servers_in({name: _ours(each) for name, each in content[key].items()}, key, Path())


def _ours(entry: Any) -> Any:
    """An entry without the keys that are empty or not ours."""
    if not isinstance(entry, dict):
        return entry
    known = {*_KEYS, *_ALIASES}
    return {k: v for k, v in entry.items() if k.lower() in known and v not in (None, "")}


def _server(name: str, entry: Any, where: str, folder: Path) -> McpServer | None:
    _check(where, Table, entry)
    table = read_table(entry, dict.fromkeys(_KEYS, Any), f"{where}.", _ALIASES)
    if table.get("disabled") is True or table.get("enabled") is False:
        return None
    for key, value in table.items():
        _check(f"{where}.{key}", _KEYS[key], value)
    command, cwd = table.get("command", "").strip(), table.get("cwd")
    if bool(command) == ("url" in table):
        raise SettingError(where, "needs either a command or a url.")
    # A command with a space before its first slash is no path, but a program and its arguments.
    is_path = re.match(r"[^\s/\\]+[/\\]", command)
    return McpServer(
        name,
        command=_placed(command, folder) if is_path and not cwd else command,
        args=tuple(map(_text, table.get("args", ()))),
        env={key: _text(value) for key, value in table.get("env", {}).items()},
        cwd=_placed(cwd, folder) if cwd else None,
        url=table.get("url", ""),
        headers={key: _text(value) for key, value in table.get("headers", {}).items()},
        timeout=table.get("timeout", DEFAULT_TIMEOUT_S),
    )


def _check(name: str, kind: Any, value: object) -> None:
    """The error does not quote the value, which may be a secret."""
    if not fits(kind, value):
        raise SettingError(name, f"must be {described(kind)}.")


def _placed(path: str, folder: Path) -> str:
    return path if path.startswith(("~", "$")) else os.fspath(folder.absolute() / path)


def _text(value: _Scalar) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
