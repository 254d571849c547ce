"""Leaving tools out of another program's request, in that program's own spelling."""

from collections.abc import Iterator
from typing import Any

from ctxchat.backends.dialects.values import as_list, as_object, read_tools, text_in
from ctxchat.backends.routes.reading import ClientRequest
from ctxchat.core.request import Json

_LISTS = ("tools", "functions")


def required_tools(client: ClientRequest) -> frozenset[str]:
    """The names of the tools that the request's `tool_choice` or `function_call` names."""
    named = set(_names_in([client.sent.get("tool_choice"), client.sent.get("function_call")]))
    names = (tool.name for tool in client.request.tools)
    return frozenset(name for name in names if named & {name, name.rpartition(".")[2]})


def without_tools(sent: Json, names: frozenset[str]) -> Json:
    """The request without these tools. Each of the others is the very object that it held."""
    lists = [key for key in _LISTS if names and isinstance(sent.get(key), list)]
    return sent | {key: list(_kept(sent[key], names, "")) for key in lists}


def _kept(tools: Any, names: frozenset[str], prefix: str) -> Iterator[Any]:
    for tool in as_list(tools):
        if as_object(tool).get("type") != "namespace":
            if read_tools([tool], prefix)[0].name not in names:
                yield tool
        elif members := list(_kept(tool.get("tools"), names, f"{prefix}{text_in(tool, 'name')}.")):
            yield tool | {"tools": members}


def _names_in(choice: Any) -> Iterator[str]:
    """Each dialect puts the name at another depth. A server's own tool has only a type."""
    if isinstance(choice, dict):
        yield text_in(choice, "name") or text_in(choice, "type")
        choice = list(choice.values())
    for part in choice if isinstance(choice, list) else ():
        yield from _names_in(part)
