"""Teaching a counter how the server writes a request's tools, calls and results."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ctxchat.backends.base import Backend
from ctxchat.backends.errors import BackendError, Unavailable
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.log import log
from ctxchat.core.records import PromptMessage, Tool
from ctxchat.core.request import Request
from ctxchat.tokens.counter import ModelTokenCounter
from ctxchat.tokens.framing import UnknownTemplate
from ctxchat.tokens.tool_framing import ToolFraming, ToolProfile
from ctxchat.tokens.tool_probes import SAMPLE_TOOL, learn_tool_framing, with_calls, with_tool_set

MOST_TOOL_SETS = 32


async def learn_tools(
    server: Backend, counter: ModelTokenCounter, request: Request
) -> ModelTokenCounter:
    """The counter, knowing the framing of requests with `request.tools`, which may be none.

    The server gets those tools and none of the messages. It loads the model and does not run it.
    """
    tools, profile = request.tools, counter.tool_profile
    if not counter.can_learn(tools):
        return counter

    render = partial(_render, server, request)
    kind, framing = "offered" if tools else "bare", None
    try:
        if kind not in profile.framings:
            learned: ToolFraming | None
            try:
                learned = await learn_tool_framing(partial(render, (SAMPLE_TOOL,) if tools else ()))
            except UnknownTemplate:
                learned = None
            profile = ToolProfile({**profile.framings, kind: learned})
            if counter.on_tool_profile:
                await asyncio.to_thread(counter.on_tool_profile, profile)
        framing = profile.framings[kind]
        if framing and tools:
            framing = await with_tool_set(framing, tools, render)
    except Unavailable:
        raise
    except (BackendError, DoesNotFit, UnknownTemplate) as error:
        # Perhaps the model takes no tools. Since it may be a full queue, this is not cached.
        log.warning("learning how tools are written failed: %s", type(error).__name__)
        framing = None
    recent = list(counter.tool_sets.items())[1 - MOST_TOOL_SETS :]
    return replace(counter, tool_profile=profile, tool_sets={**dict(recent), tools: framing})


async def learn_calls(
    server: Backend, counter: ModelTokenCounter, request: Request
) -> ModelTokenCounter:
    """The counter, knowing the server's text for the request's calls. It gets their arguments."""
    if not (framing := counter.tool_sets.get(request.tools)):
        return counter
    render = partial(_render, server, request, request.tools)
    framing = await with_calls(framing, request.messages, render)
    return replace(counter, tool_sets={**counter.tool_sets, request.tools: framing})


async def _render(
    server: Backend, request: Request, tools: tuple[Tool, ...], messages: Sequence[PromptMessage]
) -> str:
    prompt = await server.render(replace(request, messages=tuple(messages), tools=tools))
    if prompt is None:
        raise UnknownTemplate
    return prompt
