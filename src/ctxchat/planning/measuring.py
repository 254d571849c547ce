"""Measuring a plan, and the one loop that plans again when the count is too high."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ctxchat.backends.errors import BackendError
from ctxchat.context.assemble import assemble
from ctxchat.context.input import ContextInput
from ctxchat.context.layout import closing_blocks, opening_blocks
from ctxchat.context.plan import Plan, counted_part
from ctxchat.context.strategies import strategies
from ctxchat.core.limits import FAR_TOO_LARGE
from ctxchat.core.log import tolerated
from ctxchat.core.model import request_for
from ctxchat.core.records import Count, PromptMessage
from ctxchat.core.request import Request
from ctxchat.models.connection import Model
from ctxchat.models.job import Job
from ctxchat.tokens.measure import NotAsked, learn_tools, measure

MAX_REPLANS = 8


async def within_budget(
    plan: Plan, model: Model, job: Job, sent_as: Callable[[Plan], Request] | None = None
) -> Plan:
    """The plan with its measured count, or a smaller plan if that count passes the budget.

    `sent_as` gives the request that will really go, where that is not the plan's own.
    """
    for _ in range(MAX_REPLANS):
        context = plan.context
        # What a server that tokenizes says of the parts can change the selection.
        if not await _learn_parts(plan, model, job):
            counted = await measured(plan, model, job, sent_as)
            margin = plan.history.counter.margin(counted.tokens)
            excess = counted.tokens + margin - plan.limits.budget
            if excess <= 0 or plan.over_budget or not strategies()[plan.strategy].budgeted:
                return counted
            context = _with_less_room(plan, counted.tokens)
        # A copy forgets its cached counts, which the server may have corrected.
        plan = await asyncio.to_thread(assemble, replace(context))
    return await measured(plan, model, job, sent_as)


def _with_less_room(plan: Plan, real: int) -> ContextInput:
    """Takes the history's real tokens to be in proportion to those that we reckoned."""
    context, budget = plan.context, plan.limits.budget
    room = context.room + context.held_back
    fixed = budget - plan.history.counter.margin(budget) - room
    fitting = room * max(plan.tokens - fixed, 0) // max(real - fixed, 1)
    # In large steps, so that the next request is likely to hold back the same.
    step = max(budget // 32, 1)
    held_back = max(room - fitting, context.held_back) // step * step + step
    # Sizes are worked out again for the new room.
    fresh, offered = context.under(plan.strategy), context.offered
    return replace(fresh, offered=offered, candidates=context.candidates, held_back=held_back)


async def measured(
    plan: Plan, model: Model, job: Job, sent_as: Callable[[Plan], Request] | None = None
) -> Plan:
    """The same request, with the best count that the job can get."""
    if plan.tokens > FAR_TOO_LARGE * plan.limits.window:
        return plan
    if sent_as is None and await asyncio.to_thread(lambda: plan.exact):
        return plan
    request = await asyncio.to_thread(sent_as or (lambda plan: plan.request), plan)
    has_draft = not plan.context.draft.blank
    return plan.with_count(await count(request, model, job, has_draft=has_draft))


async def count(request: Request, model: Model, job: Job, *, has_draft: bool = True) -> Count:
    counter = model.counter
    if counter.served and not job.may_show(model, draft=False):
        counter = counter.withheld
    return await measure(request, counter, partial(job.render, model, draft=has_draft))


async def learn_about_tools(context: ContextInput, model: Model, job: Job) -> bool:
    """Teach the model's counter about the context's tools, if it has any and the job may.

    Says whether the counter changed, which puts `context` out of date.
    """
    counter, tools = model.counter, context.tools
    if not (tools or context.history.with_tools or context.draft.steps):
        return False
    if tools in counter.tool_offsets or not (counter.template_known and model.info.takes_tools):
        return False
    request = replace(request_for(context.settings, model.info), tools=tools)
    with tolerated("learning how tools are written", NotAsked):
        render = partial(job.render, model, draft=False)
        model.counter = await learn_tools(counter, request, render)
        job.owner.reporter.changed()
        return True
    return False


async def _learn_parts(plan: Plan, model: Model, job: Job) -> bool:
    """Have a server that tokenizes count the plan's texts. Says whether any was new to it."""
    served, with_draft = model.counter.served, job.may_show(model, draft=True)
    if not (served and plan.history.counter is model.counter):
        return False
    with tolerated("counting a request", BackendError):
        texts = await asyncio.to_thread(_texts, plan, model, with_draft)
        return await served.learn(await job.tokenizing_server(model, draft=with_draft), texts)
    return False


def _texts(plan: Plan, model: Model, with_draft: bool) -> list[str]:
    """The prompt, and the blocks of it that the panel gives figures for."""
    context, selection, counter = plan.context, plan.selection, model.counter
    messages, tools = counted_part(context, selection)[0], context.tools
    draft_at = max(index for index, message in enumerate(messages) if message.role == "user")
    texts = [block.sent for block in opening_blocks(context, selection)]
    texts.append(counter.render([*messages[:draft_at], PromptMessage("user", "")], tools))
    texts.append(counter.render(context.fixed_messages, tools))
    if with_draft:
        texts.append(counter.render(messages, tools))
        texts += (block.sent for block in closing_blocks(context, selection))
        texts += map(counter.framed_whole, [context.draft_message, *messages[draft_at + 1 :]])
    return texts
