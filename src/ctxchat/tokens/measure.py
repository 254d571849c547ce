"""The one measure of a request: by our counter where that is exact, or else by the server."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import NamedTuple

from ctxchat.backends.base import Backend
from ctxchat.backends.errors import BackendError
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.records import Count, PromptMessage, ToolCall
from ctxchat.core.request import Request
from ctxchat.tokens.counter import PICTURES, ModelTokenCounter

MAX_TOOL_SETS = 32
_ARGUMENT, _RESULT = "Zq0argument0qZ", "Zq0result0qZ"
_THOUGHT = "Zq0thought0qZ"
_QUESTION = PromptMessage("user", "Hi")
_ROUND = (
    PromptMessage("assistant", "", tool_calls=(ToolCall("f", f'{{"q":"{_ARGUMENT}"}}', "a" * 9),)),
    PromptMessage("tool", _RESULT, tool_name="f", tool_call_id="a" * 9),
)


class NotAsked(Exception):
    """The server was not asked, or gave no answer. The text completes "It is estimated because"."""


class Rendering(NamedTuple):
    """The server's own prompt for a request, and its count if the server tokenizes."""

    prompt: str | None
    tokens: int | None = None


Renderer = Callable[[Request], Awaitable[Rendering]]
"""Asks the server, if that is allowed now. Raises `NotAsked`."""


async def render_on(server: Backend, request: Request) -> Rendering:
    """Have the server apply the model's template. That runs no model."""
    try:
        prompt = await server.render(request)
        tokens = await server.count(request, prompt) if server.can_tokenize else None
    except (BackendError, DoesNotFit) as error:
        reason = error.problem.rstrip(".")
        raise NotAsked(f"the server did not render the prompt ({reason})") from None
    if prompt is None and tokens is None:
        raise NotAsked("this server does not show how it applies the model's template")
    return Rendering(prompt, tokens)


async def measure(request: Request, counter: ModelTokenCounter, render: Renderer) -> Count:
    """A request's tokens. The count has a `prompt` if the server's text is known."""
    messages, tools = request.messages, request.tools
    if request.raw_prompt is not None:
        text = PromptMessage("user", request.raw_prompt)
        tokens = await asyncio.to_thread(counter.rendered, text.content)
        return Count(tokens, counter.why_extrapolated([text], tokens) or counter.why, text.content)
    pictures = sum(len(message.images) for message in messages)
    why, prompt = await asyncio.to_thread(counter.why_server_needed, messages, tools), None
    if why:
        bare = tuple(replace(message, images=()) for message in messages) if pictures else messages
        try:
            prompt, served = await render(replace(request, messages=bare))
        except NotAsked as error:
            tokens = await asyncio.to_thread(counter.prompt, messages, tools)
            return Count(tokens, counter.why or str(error))
        tokens = served or await asyncio.to_thread(counter.rendered, prompt or "")
        tokens += pictures * counter.picture()
    else:
        prompt = await asyncio.to_thread(counter.render, messages)
        tokens = await asyncio.to_thread(counter.prompt, messages)
    why = PICTURES if pictures else counter.why_extrapolated(messages, tokens) or counter.why
    return Count(tokens, why, prompt)


async def writes_thinking(request: Request, render: Renderer) -> bool:
    """Whether the template writes the thinking of earlier turns. No text of the user's is sent."""
    reply = PromptMessage("assistant", "Yes", thinking=_THOUGHT)
    prompt, _ = await render(replace(request, messages=(_QUESTION, reply, _QUESTION), tools=()))
    return _THOUGHT in (prompt or "")


async def learn_tools(
    counter: ModelTokenCounter, request: Request, render: Renderer
) -> ModelTokenCounter:
    """A counter whose estimates are close for requests that offer `request.tools`, or none.

    It also knows whether the template shows calls and results. The server gets no message of
    the user's.
    """
    tools, blank = request.tools, replace(counter, tool_offsets={}, result_offset=0)

    async def lacking(*messages: PromptMessage) -> tuple[int, str]:
        prompt, tokens = await render(replace(request, messages=messages))
        real = tokens or counter.rendered(prompt or "")
        return real - blank.prompt(messages, tools), prompt or _ARGUMENT + _RESULT

    for_tools, _ = await lacking(_QUESTION)
    for_both, prompt = await lacking(_QUESTION, *_ROUND)
    hides = _ARGUMENT not in prompt or _RESULT not in prompt
    recent = dict(list(counter.tool_offsets.items())[1 - MAX_TOOL_SETS :])
    return replace(
        counter,
        tool_offsets=recent | {tools: for_tools},
        result_offset=0 if hides else for_both - for_tools,
        hides_tool_messages=hides or counter.hides_tool_messages,
    )
