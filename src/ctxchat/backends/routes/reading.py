"""The routes on which programs call a model, and reading a request on any of them."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from ctxchat.backends.dialects import anthropic, completions, ollama, responses
from ctxchat.backends.dialects.answer import AnswerReader
from ctxchat.backends.dialects.values import Entry, UnreadableRequest, as_list, as_object
from ctxchat.core.request import Json, Request

CHAT, GENERATE = "/api/chat", "/api/generate"
COMPLETIONS, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"


@dataclass(frozen=True)
class Route:
    """How the requests and answers of one route are read."""

    entries: Callable[[Json, bool], list[Entry]]
    fields: Callable[[Json], Request]
    reader: Callable[[], AnswerReader]
    list_field: str
    """The field that holds the messages, or the prompt."""
    system_field: str = ""
    """The field that holds the system prompt, if that is not a message."""
    sets_window: bool = False
    """Whether a request can set its context limit, as on Ollama's own routes."""


ROUTES: Mapping[str, Route] = {
    CHAT: Route(
        completions.read_entries, ollama.read_fields, ollama.Reader, "messages", sets_window=True
    ),
    GENERATE: Route(
        ollama.read_prompt, ollama.read_fields, ollama.Reader, "prompt", "system", sets_window=True
    ),
    COMPLETIONS: Route(
        completions.read_entries, completions.read_fields, completions.Reader, "messages"
    ),
    RESPONSES: Route(
        responses.read_entries, responses.read_fields, responses.Reader, "input", "instructions"
    ),
    MESSAGES: Route(
        anthropic.read_entries, anthropic.read_fields, anthropic.Reader, "messages", "system"
    ),
}

_V1_IGNORED = ("num_ctx", "options")
_IGNORED_BY_OLLAMA: Mapping[str, tuple[str, ...]] = {
    CHAT: ("system", "prompt", "context", "num_ctx", "max_tokens", "max_completion_tokens"),
    GENERATE: ("messages", "tools", "num_ctx", "max_tokens", "max_completion_tokens"),
    COMPLETIONS: (*_V1_IGNORED, "system", "functions", "max_completion_tokens"),
    RESPONSES: (*_V1_IGNORED, "messages", "previous_response_id", "conversation"),
    MESSAGES: _V1_IGNORED,
}
"""Fields that would decide what the model reads or how much it writes, but that Ollama skips."""

NO_MODEL_ROUTES = (
    *("/api/show", "/api/pull", "/api/push", "/api/copy", "/api/create", "/api/blobs/"),
    *("/tokenize", "/detokenize", "/apply-template"),
)
"""The starts of the routes whose POSTs are known to neither load nor run a model."""

_V1_FIELDS = (
    *("max_tokens", "max_completion_tokens", "temperature", "top_p", "seed", "stop"),
    *("response_format", "stream_options", "tool_choice", "reasoning_effort", "functions"),
)


@dataclass(frozen=True)
class ClientRequest:
    """Another program's request."""

    route: str
    sent: Json
    """The body as the client wrote it. It is never changed."""
    request: Request
    """Its `window` is 0, and its `think` is `None`, where the client leaves those to the server."""
    entries: tuple[Entry, ...]
    """One for each of the request's messages."""
    ignored: tuple[str, ...] = ()
    """Fields of `sent` that the server ignores on this route. `request` holds nothing of them."""

    @cached_property
    def indexes(self) -> tuple[int | None, ...]:
        """Each message's index in the client's own list. Neighbours may share one."""
        return tuple(entry.index for entry in self.entries)

    @property
    def length(self) -> int:
        """How many items the client's own list has."""
        return len(as_list(self.sent.get(ROUTES[self.route].list_field)))

    @property
    def truncates(self) -> bool:
        """Whether Ollama may trim it, rather than refuse it."""
        return not ROUTES[self.route].sets_window or self.sent.get("truncate") is not False

    def items_of(self, positions: Iterable[int]) -> tuple[int, ...]:
        """The indexes of all items in the client's list that these messages were read from."""
        entries = (self.entries[position] for position in positions)
        found = {index for entry in entries for index in (entry.index, *entry.others)}
        return tuple(sorted(index for index in found if index is not None))


def read_request(route: str, body: bytes | Json, *, as_ollama: bool = False) -> ClientRequest:
    """Read a request. Raises `UnreadableRequest` only for messages that are no list or lack roles.

    `as_ollama` gives the messages as Ollama trims and renders them: on `/v1/chat/completions`
    each content part is a message of its own, on other routes nothing stands between parts, and
    `developer` is not the system's role.
    """
    sent, spelling = _parsed(body) if isinstance(body, bytes) else body, ROUTES[route]
    ignored = tuple(name for name in _IGNORED_BY_OLLAMA[route] if as_ollama and sent.get(name))
    try:
        entries = _with_tool_names(spelling.entries(sent, as_ollama))
        request = spelling.fields({name: sent[name] for name in sent if name not in ignored})
    except RecursionError:
        raise UnreadableRequest("The request is nested too deeply.") from None
    messages = tuple(entry.message for entry in entries)
    return ClientRequest(route, sent, replace(request, messages=messages), tuple(entries), ignored)


def route_for(sent: Json) -> str:
    """The route that a saved request is written for. Ollama's, if nothing tells them apart."""
    if "messages" not in sent and "input" in sent:
        return RESPONSES
    if "messages" not in sent and "prompt" in sent:
        return GENERATE
    items = [as_object(item) for item in as_list(sent.get("messages"))]
    parts = [part for item in items if isinstance(c := item.get("content"), list) for part in c]
    is_native = any(name in sent for name in ("options", "think", "keep_alive", "format"))
    if (
        ("system" in sent and not is_native)
        or any(as_object(part).get("type") in ("tool_use", "tool_result") for part in parts)
        or any("input_schema" in as_object(tool) for tool in as_list(sent.get("tools")))
    ):
        return MESSAGES
    if is_native:
        return CHAT
    calls = (as_object(call) for item in items for call in as_list(item.get("tool_calls")))
    as_text = any(isinstance(as_object(c.get("function")).get("arguments"), str) for c in calls)
    return COMPLETIONS if parts or as_text or any(name in sent for name in _V1_FIELDS) else CHAT


def _with_tool_names(entries: list[Entry]) -> list[Entry]:
    """Give each result that has only its call's id the name of that call."""
    names: dict[str, str] = {}
    named = []
    for entry in entries:
        message = entry.message
        for call in message.tool_calls:
            names[call.id] = call.name
        if message.tool_call_id in names and message.tool_call_id and not message.tool_name:
            entry = replace(entry, message=replace(message, tool_name=names[message.tool_call_id]))
        named.append(entry)
    return named


def _parsed(body: bytes) -> Json:
    try:
        sent = json.loads(body.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError) as error:
        raise UnreadableRequest(f"The request is not JSON: {error}.") from None
    if not isinstance(sent, dict):
        raise UnreadableRequest("The request is not a JSON object.")
    return sent
