"""A request, or only its messages, as someone saved it in a file."""

import json
from contextlib import suppress
from typing import Any

from ctxchat.backends.dialects.values import UnreadableRequest, as_object, text_in
from ctxchat.backends.routes.reading import COMPLETIONS, RESPONSES, ROUTES, read_request, route_for
from ctxchat.core.request import Json

_SHAPES = 'Give a list of {"role": ..., "content": ...}, or a request that holds one.'


def saved_request(
    text: str, source: str, route: str | None = None, *, ollama: bool = True, raw: bool = False
) -> tuple[str, Json]:
    """The route and the request, from a request, a list of messages, or a message on each line.

    Unless the server is an `ollama`, its own routes are not among those that it may be for.
    With `raw`, a prompt that bypasses the template will do in place of messages, and so will
    messages that the route ignores.
    """
    value = _parsed(text, source)
    if reported := as_object(as_object(value).get("request")):  # A line of `watch --json`.
        named = value.get("route")
        route, value = route or next((each for each in ROUTES if each == named), None), reported
    if "role" in as_object(value):
        value = [value]
    if isinstance(value, list):
        typed = route is None and any("call_id" in as_object(item) for item in value)
        value = {"input" if typed or route == RESPONSES else "messages": value}
    if not isinstance(value, dict):
        raise UnreadableRequest(f"{source} holds no messages.", _SHAPES)
    if route is None:
        route = route_for(value)
        route = COMPLETIONS if ROUTES[route].sets_window and not ollama else route
    try:
        request = read_request(route, value).request
    except UnreadableRequest as error:
        raise UnreadableRequest(f"{source}: {error.problem}", _SHAPES) from None
    if not (request.messages or (raw and (request.raw_prompt or value.get("messages")))):
        raise UnreadableRequest(f"{source} holds no messages.", _SHAPES)
    window = as_object(value.get("options")).get("num_ctx")
    if ROUTES[route].sets_window and window is not None and not request.window:
        raise UnreadableRequest(f"{source}: num_ctx must be a positive number, not {window!r}.")
    return route, value


def saved_reply(text: str, source: str) -> str:
    """The reply in a line of `watch --json`. Empty for any other file."""
    return text_in(_parsed(text, source), "reply")


def _parsed(text: str, source: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        with suppress(ValueError, RecursionError):
            return [json.loads(line) for line in text.split("\n") if line.strip()]
        raise UnreadableRequest(f"{source} is not JSON: {error}.", _SHAPES) from None
