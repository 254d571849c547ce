"""Messages, tools and options as a program hands them to the `ollama` or `openai` package."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from hashlib import sha256
from importlib import import_module
from typing import Any

from ctxchat.backends.dialects.values import UnreadableRequest
from ctxchat.backends.routes.reading import CHAT, ClientRequest, read_request
from ctxchat.backends.routes.writing import with_fields
from ctxchat.core.request import Json, Request
from ctxchat.core.tools import UNNAMED_TOOL


class ClientObjects:
    """A caller's messages, tools and options, copied as plain data and never changed."""

    def __init__(self, messages: object, tools: object, options: object) -> None:
        self.messages = _listed(messages, "messages")
        self._given_tools = _listed(tools, "tools")
        try:
            self._items = [_plain(message) for message in self.messages]
            self._tools = [_tool(tool) for tool in self._given_tools]
            self.options: Json = _plain(options)
        except RecursionError:
            raise UnreadableRequest("A message or a tool holds itself.") from None
        if not isinstance(self.options, dict):
            raise UnreadableRequest(f"options must be a dict, not {type(options).__name__}.")

    def request(self, fields: Request) -> ClientRequest:
        """The request that they make, with all that is set in `fields`."""
        sent = {"messages": self._items, "tools": self._tools, "options": self.options}
        client = read_request(CHAT, with_fields(CHAT, sent, fields))
        if not all(tool.name for tool in client.request.tools):
            raise UnreadableRequest(UNNAMED_TOOL)
        return client

    def like(self, edited: ClientRequest, origins: Sequence[int | None]) -> list[Any]:
        """An edited request's messages, each of the type that it was given as."""
        found = []
        for item, index in zip(edited.sent["messages"], origins, strict=True):
            if index is None:
                found.append(item)
            elif item is self._items[index]:
                found.append(self.messages[index])
            elif hasattr(own := self.messages[index], "model_copy"):
                found.append(own.model_copy(update={"content": item["content"]}))
            else:
                found.append(
                    {**(own if isinstance(own, Mapping) else item), "content": item["content"]}
                )
        return found

    def kept_tools(self, edited: ClientRequest) -> list[Any]:
        """The tools that an edited request still has, as they were given."""
        kept = set(map(id, edited.sent["tools"]))
        pairs = zip(self._given_tools, self._tools, strict=True)
        return [given for given, plain in pairs if id(plain) in kept]

    def options_with(self, window: int, max_reply: int | None) -> Json:
        added = {"num_ctx": window, "num_predict": max_reply}
        return self.options | {name: value for name, value in added.items() if value}


def _listed(values: object, name: str) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or hasattr(values, "model_dump"):
        values = None
    if not isinstance(values, Iterable):
        raise UnreadableRequest(f"{name} must be a list.")
    return list(values)


def _tool(tool: object) -> Any:
    if callable(tool):
        import_module("ctxchat.backends.ollama.client")  # It imports the package safely.
        tool = import_module("ollama._utils").convert_function_to_tool(tool)
    if not isinstance(plain := _plain(tool), dict):
        raise UnreadableRequest(f"A tool must be a dict or a function, not {type(tool).__name__}.")
    return plain


def _plain(value: Any) -> Any:
    """A value as JSON data. A hash or a path stands for a picture: only its cost matters."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (dict, Mapping)):
        return {key: each if type(each) is str else _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if hasattr(value, "model_dump"):
        return _plain(value.model_dump(exclude_none=True, by_alias=True, warnings=False))
    if is_dataclass(value) and not isinstance(value, type):
        return _plain(asdict(value))
    return sha256(value).hexdigest() if isinstance(value, bytes) else str(value)
