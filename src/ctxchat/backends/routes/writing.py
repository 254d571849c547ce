"""Writing a client's request back in its own spelling, with nothing changed but what is named."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ctxchat.backends.dialects.completions import PLAIN
from ctxchat.backends.dialects.ollama import WIRE
from ctxchat.backends.dialects.values import TEXT_PARTS, as_list, as_object
from ctxchat.backends.routes.reading import (
    COMPLETIONS,
    GENERATE,
    RESPONSES,
    ROUTES,
    ClientRequest,
    read_request,
)
from ctxchat.core.errors import UsageError
from ctxchat.core.request import Json, Request

_NOT_COPIED = ("messages", "stream", "stream_options", "truncate", "shift")
"""Fields that ctxchat's requests always have, and that a client's is not given."""


@dataclass(frozen=True)
class Edits:
    """Changes to a request's messages, each named by its position in `request.messages`."""

    left_out: Collection[int] = ()
    replaced: Mapping[int, str] = field(default_factory=dict)
    """New text for messages that are shortened."""
    prefixes: Mapping[int, str] = field(default_factory=dict)
    """Text to put before a message's own."""
    summary: str = ""
    """Text to put after the system prompt."""
    default_system: str = ""
    """The system prompt that the server adds to a request without one."""
    reads_developer: bool = True
    """The server shows the model a `developer` message. Ollama's templates pass it over."""


def edited(client: ClientRequest, edits: Edits) -> tuple[Json, list[int | None]]:
    """The new request, and for each item of its list the index that it had, unless it is new.

    An item that is not changed is the very object that the client's request holds.
    """
    sent, route = dict(client.sent), ROUTES[client.route]
    part = "input_text" if client.route == RESPONSES else "text"
    items: dict[int | None, Any] = dict(enumerate(as_list(sent.get(route.list_field))))
    gone = set(client.items_of(edits.left_out))
    kept = (at for at in range(len(client.entries)) if at not in edits.left_out)
    shared = gone.intersection(client.items_of(kept))
    for position, text in edits.replaced.items():
        entry = client.entries[position]
        content = _with_text(_content(items[entry.index], entry.block), text)
        items[entry.index] = _with_content(items[entry.index], entry.block, content)
    for position, text in edits.prefixes.items():
        entry = client.entries[position]
        content = _extended(text, _content(items[entry.index], entry.block), "", part)
        items[entry.index] = _with_content(items[entry.index], entry.block, content)
    for index in shared:
        entries = (client.entries[position] for position in edits.left_out)
        blocks = {entry.block for entry in entries if entry.index == index}
        content = [each for n, each in enumerate(items[index]["content"]) if n not in blocks]
        items[index] = items[index] | {"content": content}
    items = {index: item for index, item in items.items() if index not in gone or index in shared}

    if edits.summary:
        addition, system = f"\n\n{edits.summary}", _system_entry(client, edits.reads_developer)
        alone = f"{edits.default_system}{addition}" if edits.default_system else edits.summary
        if system is None and route.system_field:
            sent[route.system_field] = alone
        elif system is None:
            items = {None: {"role": "system", "content": alone}, **items}
        elif (at := client.indexes[system]) is None:
            sent[route.system_field] = _extended("", sent[route.system_field], addition, part)
        else:
            content = _extended("", items[at].get("content"), addition, part)
            items[at] = _with_content(items[at], None, content)
    if isinstance(sent.get(route.list_field), list):
        sent[route.list_field] = list(items.values())
    return sent, list(items)


def with_window(client: ClientRequest, window: int) -> ClientRequest:
    """The request with this context limit. It is unchanged on a route that cannot set one."""
    if not ROUTES[client.route].sets_window or client.request.window == window:
        return client
    options = as_object(client.sent.get("options")) | {"num_ctx": window}
    sent = client.sent | {"options": options}
    return replace(client, sent=sent, request=replace(client.request, window=window))


def with_fields(route: str, sent: Json, given: Request, system: str | None = None) -> Json:
    """A request with all that is set in `given`, and `system` in place of its system prompt."""
    native = ROUTES[route].sets_window
    fields = (WIRE if native else PLAIN).encode(given)
    fields = {name: value for name, value in fields.items() if name not in _NOT_COPIED}
    if not given.model:
        del fields["model"]
    if native:
        if given.think is None:
            del fields["think"]
        if options := fields.pop("options"):
            fields["options"] = as_object(sent.get("options")) | options
    elif route != COMPLETIONS and (others := set(fields) - {"model", "temperature", "top_p"}):
        raise UsageError(
            f"ctxchat cannot add {', '.join(sorted(others))} to a request for {route}.",
            "Put that in the request itself.",
        )
    sent = sent | fields
    return sent if system is None else _with_system(route, sent, system)


def body_of(sent: Json) -> bytes:
    """A request as bytes. Half a surrogate pair is written as the escape that it came as."""
    return json.dumps(sent, ensure_ascii=False).encode(errors="backslashreplace")


def _with_system(route: str, sent: Json, system: str) -> Json:
    spelling = ROUTES[route]
    if route != GENERATE:
        client = read_request(route, sent)
        old = {at for at, m in enumerate(client.request.messages) if m.role == "system"}
        sent = edited(client, Edits(left_out=old))[0]
    if spelling.system_field:
        return sent | {spelling.system_field: system}
    return sent | {"messages": [{"role": "system", "content": system}, *sent["messages"]]}


def _system_entry(client: ClientRequest, reads_developer: bool) -> int | None:
    """The position of the last of the system messages that open the request."""
    found, items = None, as_list(client.sent.get(ROUTES[client.route].list_field))
    for position, entry in enumerate(client.entries):
        if entry.message.role != "system":
            break
        role = "system" if entry.index is None else items[entry.index]["role"]
        if reads_developer or role.strip().lower() == "system":
            found = position
    return found


def _content_field(item: Json) -> str:
    return "output" if "output" in item and "role" not in item else "content"


def _content(item: Json, block: int | None) -> Any:
    owner = item if block is None else item["content"][block]
    return owner.get(_content_field(owner))


def _with_content(item: Json, block: int | None, content: Any) -> Json:
    if block is None:
        return item | {_content_field(item): content}
    blocks = list(item["content"])
    blocks[block] = blocks[block] | {"content": content}
    return item | {"content": blocks}


def _extended(before: str, content: Any, after: str, kind: str) -> Any:
    """Content with more text at its ends. Servers join parts differently, so it extends a part."""
    if content is None or isinstance(content, str):
        return f"{before}{content or ''}{after}"
    parts = [p if isinstance(p, dict) else {"type": kind, "text": str(p)} for p in as_list(content)]
    texts = [
        number
        for number, part in enumerate(parts)
        if part.get("type") in TEXT_PARTS and isinstance(part.get("text"), str)
    ]
    if not texts:
        return [*parts, {"type": kind, "text": f"{before}{after}".strip()}]
    at = texts[0] if before else texts[-1]
    parts[at] = parts[at] | {"text": f"{before}{parts[at]['text']}{after}"}
    return parts


def _with_text(content: Any, text: str) -> Any:
    """Content with `text` in place of its own. Pictures, results and the like stay."""
    parts = content if isinstance(content, list) else []
    texts = [part for part in parts if as_object(part).get("type") in TEXT_PARTS]
    if len(texts) in (0, len(parts)):
        return text
    others = [part for part in parts if as_object(part).get("type") not in TEXT_PARTS]
    return [*others, texts[0] | {"text": text}]
