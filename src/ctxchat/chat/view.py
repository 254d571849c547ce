"""A request as the panel shows it, whether it is still a draft or was sent."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ctxchat.backends.kinds import parse_request
from ctxchat.chat.session import Session
from ctxchat.context.counter import TokenCounter
from ctxchat.context.history import prompt_message_tokens
from ctxchat.context.plan import Plan, Status
from ctxchat.context.rows import Change, Row, Rows, Run
from ctxchat.context.strategies import strategies
from ctxchat.core.display import counted
from ctxchat.core.errors import CtxchatError
from ctxchat.core.model import request_for
from ctxchat.core.records import Call, PromptMessage, Usage
from ctxchat.core.tools import text_with_calls


@dataclass(frozen=True, eq=False, kw_only=True)
class RequestView:
    title: str = ""
    model: str
    strategy: str
    sentence: str
    """What was trimmed, or what changed since the request before."""
    tokens: int
    exact: bool
    shares: Mapping[str, int]
    """How many of the tokens are `fixed`, `summary`, `history` and `draft`."""
    window: int
    reserve: int = 0
    budget: int | None = None
    """Set if the request was made to stay within a budget, and does."""
    trimmed: bool = False
    refusal: str = ""
    warning: str = ""
    why_estimated: str = ""
    rows: Rows | Sequence[Row]
    unsent: Sequence[Run] = ()
    turns: int = 0
    path: str
    body: Callable[[], bytes]
    prompt: Callable[[], str | None]
    """This and `body` are slow for a long chat. `None` unless the request's model is in use."""
    usage: Usage | None = None
    """What the server reported, once it has answered."""


def view_of_plan(plan: Plan) -> RequestView:
    rows, limits = Rows(plan), plan.limits
    within_budget = strategies()[plan.strategy].budgeted and plan.tokens <= limits.budget
    return RequestView(
        model=plan.context.model.name,
        strategy=plan.strategy,
        sentence=plan.sentence,
        tokens=plan.tokens,
        exact=plan.exact,
        shares=rows.shares(),
        window=limits.window,
        reserve=limits.reserve,
        budget=limits.budget if within_budget else None,
        trimmed=plan.selection.start > 0 or bool(plan.short_forms),
        refusal=plan.refusal,
        warning=plan.warning,
        why_estimated=plan.why_estimated,
        rows=rows,
        unsent=rows.unsent(),
        turns=len(plan.history.turns),
        path=request_for(plan.context.settings, plan.context.model).path,
        body=lambda: plan.request.body,
        prompt=lambda: plan.prompt,
    )


def view_of_call(
    call: Call, body: bytes, before: bytes, counter: TokenCounter | None, title: str
) -> RequestView:
    """`before` is the body to compare it with, and `counter` that of the call's model."""
    request, earlier, usage = parse_request(body), parse_request(before), call.usage
    if request is None:
        raise CtxchatError("That request was not kept in a form that can be shown.")
    if texts := request.inputs if request.raw_prompt is None else [request.raw_prompt]:
        rows = [Row("message", "text", t, counter.text(t) if counter else 0) for t in texts]
        prompt, sentence = "\n\n".join(texts), "the server only read this, and wrote no reply"
    else:
        rows = _compared(earlier.messages if earlier else (), request.messages, counter)
        changes, prompt = Counter(row.change for row in rows), ""
        entered = counted(changes["entered"], "message")
        sentence = f"{entered} entered · {changes['left']} left · {changes['kept']} kept"
        rows[:0] = [
            Row("tool", "tool", tool.name, counter.tool(tool) if counter else 0)
            for tool in request.tools
        ]
    tokens = usage.prompt_tokens or usage.predicted or sum(r.tokens for r in rows if r.counts)
    return RequestView(
        title=title,
        model=call.model,
        strategy=call.strategy,
        sentence=sentence,
        tokens=tokens,
        exact=usage.exact or usage.prompt_tokens is not None,
        shares={"history": tokens},
        window=call.window,
        rows=rows,
        path=call.path,
        body=lambda: body,
        prompt=lambda: (
            prompt or (counter.render(request.messages, request.tools) if counter else None)
        ),
        usage=usage,
    )


async def look_back(session: Session, call_id: int) -> RequestView:
    """One of the chat's calls, compared with the request behind the reply before it."""
    conversation, model = session.conversation, session.model
    calls = conversation.store.calls
    await conversation.load()
    if not (call := await calls.get(call_id)):
        raise CtxchatError("That request is no longer stored.")
    replies = {m.call_id: m.id for m in conversation.messages if m.call_id is not None}
    title = f"A past {call.kind} call"
    if call_id in replies:
        title = f"Sent for turn {conversation.turn_of(replies[call_id]).number}"
    earlier = [other for other in replies if other < call_id]
    body, before = await calls.body(call_id), await calls.body(earlier[-1]) if earlier else b""
    counter = model.counter if model.measured and model.info.name == call.model else None
    return await asyncio.to_thread(view_of_call, call, body, before, counter, title)


def _compared(
    old: Sequence[PromptMessage], new: Sequence[PromptMessage], counter: TokenCounter | None
) -> list[Row]:
    """The messages that left, then every message of the new request."""

    def row(message: PromptMessage, change: Change, status: Status = "sent") -> Row:
        tokens = prompt_message_tokens(message, counter) if counter else 0
        return Row("message", message.role, text_with_calls(message), tokens, status, change=change)

    unmatched, rows = Counter(old), []
    for message in new:
        rows.append(row(message, "kept" if unmatched[message] > 0 else "entered"))
        unmatched[message] -= 1
    return [row(message, "left", "dropped") for message in unmatched.elements()] + rows
