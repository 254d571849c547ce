"""Counting a client's request as it stands, where a plan would have repaired it first."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from ctxchat.backends.base import Backend
from ctxchat.backends.errors import BackendError
from ctxchat.backends.routes import ClientRequest, read_request
from ctxchat.chat.connection import Model
from ctxchat.chat.scheduler import Job
from ctxchat.core.log import tolerated
from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Request

SPEAKERS = ("user", "assistant", "tool")
_IRREGULAR = "the roles do not alternate, and templates differ in how they write that"
_PICTURES = "a picture's cost is known only to the server"


class Count(NamedTuple):
    tokens: int
    why_estimated: str = ""


def as_read(client: ClientRequest, server: Backend) -> tuple[PromptMessage, ...]:
    """The messages as this server hands them to the template."""
    if not server.loads_on_demand:
        return client.request.messages
    return read_request(client.route, client.sent, as_ollama=True).request.messages


async def count(request: Request, model: Model, job: Job, matters: range) -> Count:
    """An estimate within `matters` is replaced by a count of the server's own rendering."""
    counter, messages, tools = model.counter, request.messages, request.tools
    pictures = sum(len(message.images) for message in messages)
    bare = (
        replace(request, messages=tuple(replace(m, images=()) for m in messages))
        if pictures
        else request
    )
    why, for_pictures = _PICTURES if pictures else "", pictures * counter.picture()
    if counter.served:
        server = await job.tokenizing_server(model, draft=True)
        return Count(await server.count(bare) + for_pictures, why)
    # A template may leave out other roles, or show them as the system's.
    known = [m if m.role in SPEAKERS else replace(m, role="system") for m in messages]
    tokens = await asyncio.to_thread(counter.prompt, known, tools)
    doubt = counter.why_tools_estimated(known, tools) if _alternates(messages) else _IRREGULAR
    if doubt and counter.exact and tokens in matters:
        with tolerated("rendering a request", BackendError):
            async with job.rendering_server(model, request.window, draft=True) as server:
                prompt = await server.render(bare)
            if prompt is not None:
                return Count(await asyncio.to_thread(counter.rendered, prompt) + for_pictures, why)
    return Count(tokens, counter.why or why or doubt)


def _alternates(messages: Sequence[PromptMessage]) -> bool:
    roles = [message.role for message in messages]
    roles = roles[1:] if roles[:1] == ["system"] else roles
    return (
        roles[:1] == ["user"]
        and roles[-1] != "assistant"
        and all(role in SPEAKERS for role in roles)
        and all(one != other or one == "tool" for one, other in pairwise(roles))
    )
