"""Exact counts of requests with tools: learned ahead where possible, or else asked for."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from ctxchat.backends.base import Backend
from ctxchat.backends.errors import BackendError
from ctxchat.chat.connection import Model
from ctxchat.chat.scheduler import Job
from ctxchat.chat.served_counts import with_count, within_budget
from ctxchat.context.input import ContextInput
from ctxchat.context.plan import Plan
from ctxchat.core.log import tolerated
from ctxchat.core.model import request_for
from ctxchat.core.request import Request
from ctxchat.tokens.counter import ModelTokenCounter
from ctxchat.tokens.framing import UnknownTemplate

Learn = Callable[[Backend, ModelTokenCounter, Request], Awaitable[ModelTokenCounter]]

FAR_TOO_LARGE = 4
"""In windows. An estimate of tools can be well over the truth, but not by this much."""


async def learn_tools(context: ContextInput, model: Model, job: Job) -> bool:
    """Teach the model's counter about this chat's tools, if it has any and the job may.

    Says whether the counter changed, which puts `context` out of date.
    """
    if not (context.tools or context.history.with_tools or context.draft.steps):
        return False
    if not (model.measured and model.info.takes_tools and model.counter.can_learn(context.tools)):
        return False
    request = replace(request_for(context.settings, model.info), tools=context.tools)
    if not await job.may_render(model, request):
        return False
    from ctxchat.tokens import load_tools

    return await _learned(load_tools.learn_tools, request, model, job)


async def learn_calls(plan: Plan, model: Model, job: Job) -> bool:
    """The same for the plan's calls, where the counter cannot tell how their arguments go."""
    context, framing = plan.context, model.counter.tool_sets.get(plan.context.tools)
    if not framing or plan.excess or not (context.history.with_tools or context.draft.steps):
        return False
    request = plan.request
    if not (framing.unknown_arguments(request.messages) and await job.may_render(model, request)):
        return False
    from ctxchat.tokens import load_tools

    return await _learned(load_tools.learn_calls, request, model, job)


async def _learned(learn: Learn, request: Request, model: Model, job: Job) -> bool:
    with tolerated("learning how tools are written", BackendError, UnknownTemplate):
        async with job.rendering_server(model, request.window, draft=False) as server:
            model.counter = await learn(server, model.counter, request)
        job.conversation.reporter.changed()
        return True
    return False


async def rendered_plan(plan: Plan, model: Model, job: Job, *, keep_request: bool) -> Plan:
    """The plan, counted from the server's own rendering if only its tools make it an estimate.

    Unless the request is to be kept, one that turns out to pass the budget is planned again.
    """

    async def counted(plan: Plan) -> Plan:
        request, counter = plan.request, model.counter
        if not plan.history.counter.why_tools_estimated(request.messages, request.tools):
            return plan
        pictures = sum(len(message.images) for message in request.messages)
        bare = tuple(replace(message, images=()) for message in request.messages)
        async with job.rendering_server(model, request.window, draft=True) as server:
            prompt = await server.render(replace(request, messages=bare))
        if prompt is None:
            return plan
        tokens = await asyncio.to_thread(counter.rendered, prompt) + pictures * counter.picture()
        return with_count(plan, tokens, None if pictures else prompt)

    if plan.exact or not model.counter.exact or plan.tokens > FAR_TOO_LARGE * plan.limits.window:
        return plan
    # The send itself will say what is wrong with the server or the request.
    with tolerated("rendering a request", BackendError):
        plan = await counted(plan)
        return plan if keep_request else await within_budget(plan, counted)
    return plan
