"""Filling variables into a server's entry, and masking what is secret in it."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

from ctxchat.core.errors import CtxchatError
from ctxchat.core.masking import MIN_KEY_LENGTH, SECRET_NAME, masked
from ctxchat.core.mcp_server import McpServer
from ctxchat.core.surrogates import repaired

_VARIABLE = re.compile(r"\$\{env:([^}]+)\}")
_ASKED_BY_EDITORS = re.compile(r"\$\{(input:[^}]*|workspaceFolder)\}")
_USER_INFO = re.compile(r"://([^/\s]+)@")
_QUANTITY = re.compile("max|limit|timeout|tokens", re.IGNORECASE)
_HARMLESS = re.compile(r".?.?|true|false|yes|off|none", re.IGNORECASE)


def with_variables(server: McpServer) -> McpServer:
    """The entry with the value of each `${env:NAME}`. Raises if one is not set."""
    return replace(
        server,
        command=_path(server.command),
        args=tuple(map(_filled, server.args)),
        env={name: _filled(value) for name, value in server.env.items()},
        cwd=server.cwd and _path(server.cwd),
        url=_filled(server.url),
        headers={name: _filled(value).strip() for name, value in server.headers.items()},
    )


class Secrets:
    """Those of one server, whose entry is given as it was written."""

    def __init__(self, server: McpServer) -> None:
        self._values = {repaired(each).encode() for each in _secrets_of(server)}

    def masked(self, value: Any) -> Any:
        """A text or a JSON value, with `***` for each secret."""
        if isinstance(value, dict):
            return {key: self.masked(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self.masked, value))
        if isinstance(value, str):
            return masked(repaired(value).encode(), self._values).decode()
        return value


def _filled(text: str) -> str:
    if asked := _ASKED_BY_EDITORS.search(text):
        raise CtxchatError(f"only an editor fills in {asked[0]}. Write a value or ${{env:NAME}}")
    if unset := [name for name in _VARIABLE.findall(text) if name not in os.environ]:
        raise CtxchatError(f"the variable {unset[0]} is not set")
    return _with_those_set(text.replace("${userHome}", os.fspath(Path.home())))


def _with_those_set(text: str) -> str:
    return _VARIABLE.sub(lambda match: os.environ.get(match[1], ""), text)


def _path(text: str) -> str:
    return os.path.expanduser(_filled(text))  # noqa: PTH111 (Path's raises for an unknown user)


def _secrets_of(server: McpServer) -> Iterator[str]:
    """Every value that is long enough to be a key, and shorter ones that are named like one."""
    private = [*server.env.values(), *server.headers.values(), server.url]
    named = [*server.env.items(), *server.headers.items(), ("", server.url)]
    # The token alone, of "Bearer TOKEN".
    named += [(k, v.rpartition(" ")[2]) for k, v in server.headers.items() if SECRET_NAME.search(k)]
    named += parse_qsl(_with_those_set(server.url).partition("?")[2])
    named += [(name, os.environ.get(name, "")) for name in _VARIABLE.findall(" ".join(private))]
    # Arguments are mostly paths, which the model needs to read in results.
    arguments = [(name, f"${{env:{name}}}") for name in _VARIABLE.findall(" ".join(server.args))]
    words = [word for argument in server.args for word in argument.split("=", 1)]
    arguments += [(flag, value) for flag, value in pairwise(words) if flag.startswith("--")]
    named += [(name, value) for name, value in arguments if SECRET_NAME.search(name)]
    for name, written in named:
        value = _with_those_set(written).strip()
        is_named_so = SECRET_NAME.search(name) and not _QUANTITY.search(name)
        if len(value) >= MIN_KEY_LENGTH or (is_named_so and not _HARMLESS.fullmatch(value)):
            yield value
    for user_info in _USER_INFO.findall(_with_those_set(" ".join([*private, *server.args]))):
        user, _, password = map(unquote, user_info.partition(":"))
        yield from (password or user, b64encode(repaired(f"{user}:{password}").encode()).decode())
