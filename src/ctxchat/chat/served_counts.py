"""Exact counts from a server that tokenizes on request, as far as the text may go to it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from ctxchat.backends.errors import BackendError
from ctxchat.chat.connection import Model
from ctxchat.chat.scheduler import Job
from ctxchat.context.assemble import assemble, counted_part
from ctxchat.context.input import ContextInput
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import strategies
from ctxchat.context.tool_forms import as_text, reads_tool_messages
from ctxchat.context.wording import file_block, stored_prompt_message
from ctxchat.core.log import tolerated
from ctxchat.core.records import Message, PromptMessage
from ctxchat.tokens.counter import ModelTokenCounter

MOST_ROUNDS = 4
"""What the server says can change the selection, which may bring more text to ask about."""

_DRAFT_STAYS = "the draft stays on this machine until you send it"
_NOT_COUNTED = "the server has not counted all of it"


async def learn_messages(messages: Sequence[Message], model: Model, job: Job) -> set[int]:
    """Have the server count stored messages. Returns the ids of those that it did not."""
    counter, vision, served = model.counter, model.info.vision, model.counter.served
    assert served

    def framed() -> dict[int, str]:
        sent = [stored_prompt_message(message, counter, vision) for message in messages]
        if not reads_tool_messages(model.info, counter):
            sent = list(map(as_text, sent))
        return {m.id: counter.framed_whole(each) for m, each in zip(messages, sent, strict=True)}

    texts = await asyncio.to_thread(framed)
    with tolerated("counting messages", BackendError):
        await served.learn(await job.tokenizing_server(model, draft=False), texts.values())
    return await asyncio.to_thread(
        lambda: {i for i, text in texts.items() if served.unknown([text])}
    )


async def served_plan(context: ContextInput, model: Model, job: Job) -> Plan:
    """A plan whose selection and count rest on the server's tokenizer."""
    plan = await asyncio.to_thread(assemble, context)
    with tolerated("counting a request", BackendError):
        for _ in range(MOST_ROUNDS):
            if not await _learn(plan, model, job):
                break
            plan = await asyncio.to_thread(assemble, replace(context))
        count = partial(_with_server_count, model=model, job=job)
        return await within_budget(await count(plan), count)
    return replace(plan, recounted=_NOT_COUNTED)


async def within_budget(plan: Plan, count: Callable[[Plan], Awaitable[Plan]]) -> Plan:
    """Plan again with less room, where the server counted more than the sum of the parts."""
    for _ in range(MOST_ROUNDS):
        excess = plan.tokens - plan.limits.budget
        if excess <= 0 or plan.over_budget or not strategies()[plan.strategy].budgeted:
            break
        context = replace(plan.context, held_back=plan.context.held_back + excess)
        plan = await count(await asyncio.to_thread(assemble, context))
    return plan


async def recounted(plan: Plan, model: Model, job: Job) -> Plan:
    """The same request, counted by the server now that all of it may go there."""
    server, request = await job.tokenizing_server(model, draft=True), plan.request
    pictures = sum(len(message.images) for message in request.messages)
    tokens = await server.count(request) + pictures * model.counter.picture()
    guessed = plan.history.counter.why_tools_estimated(request.messages, request.tools)
    return with_count(plan, tokens, await server.render(request) if guessed else None)


def with_count(plan: Plan, tokens: int, prompt: str | None) -> Plan:
    """The plan with the server's count, and the server's prompt if that is given."""
    counted = replace(plan, tokens=tokens, recounted="")
    vars(counted)["request"] = plan.request  # The very object that was shown.
    if prompt is not None:
        vars(counted)["prompt"] = prompt
    return counted


async def _learn(plan: Plan, model: Model, job: Job) -> bool:
    """Ask about the plan's texts. Says whether that taught anything new."""
    served, draft = model.counter.served, job.may_show(model, draft=True)
    assert served
    texts = await asyncio.to_thread(_texts, plan, model.counter, draft)
    return await served.learn(await job.tokenizing_server(model, draft=draft), texts)


def _texts(plan: Plan, counter: ModelTokenCounter, with_draft: bool) -> list[str]:
    """The prompt, and the parts of it that the panel gives figures for."""
    context, selection = plan.context, plan.selection
    messages, tools = counted_part(context, selection)[0], context.tools
    draft_at = max(index for index, message in enumerate(messages) if message.role == "user")
    blank = PromptMessage("user", "")
    texts = [
        counter.render([*messages[:draft_at], blank], tools),
        context.system,
        selection.summary,
    ]
    texts += [counter.render([*context.system_message(context.pinned([])), blank], tools)]
    texts += map(counter.schema, tools)
    texts += [counter.defuse(note.text) for note in context.history.notes]
    if with_draft:
        attached = context.draft.attachments
        files = [file_block(f) for f in attached if f.kind == "text" and not f.as_passages]
        texts += [
            counter.render(messages, tools),
            *map(counter.defuse, [context.draft.text, *files]),
        ]
        texts += [quotation.sent for quotation in (*selection.recalled, *selection.excerpts)]
        texts += ["".join(counter.framed("user", context.draft_message.content))]
        texts += map(counter.framed_whole, messages[draft_at + 1 :])
    return texts


async def _with_server_count(plan: Plan, model: Model, job: Job) -> Plan:
    counter, draft = model.counter, not plan.context.draft.blank
    assert counter.served
    if not job.may_show(model, draft=draft):
        return replace(plan, recounted=_DRAFT_STAYS)
    messages = (await asyncio.to_thread(counted_part, plan.context, plan.selection))[0]
    tools = plan.context.tools
    if not counter.adds_up or plan.history.counter.why_tools_estimated(messages, tools):
        far_too_large = plan.tokens > 2 * plan.limits.window
        if far_too_large or not job.may_show(model, draft=True):
            return replace(plan, recounted=_NOT_COUNTED if far_too_large else _DRAFT_STAYS)
        return await recounted(plan, model, job)
    unknown = await asyncio.to_thread(counter.served.unknown, [counter.render(messages, tools)])
    return replace(plan, recounted=_NOT_COUNTED) if unknown else plan
