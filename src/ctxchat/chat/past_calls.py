"""A chat's recorded calls, as the panel shows them."""

import asyncio

from ctxchat.backends.kinds import parse_request
from ctxchat.chat.session import Session
from ctxchat.context.counter import TokenCounter
from ctxchat.context.view import RequestView
from ctxchat.core.blocks import Block, compared, from_records, message_block
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Call, PromptMessage
from ctxchat.core.request import Request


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
    counter = model.counter if model.measured and model.info.name == call.model else None
    earlier = await calls.get(max((other for other in replies if other < call_id), default=0))
    request = earlier and parse_request(await calls.body(earlier.id))
    before = blocks_of_call(earlier, request, counter) if earlier and request else []
    body = await calls.body(call_id)
    return await asyncio.to_thread(view_of_call, call, body, before, counter, title)


def blocks_of_call(call: Call, request: Request, counter: TokenCounter | None) -> list[Block]:
    """The blocks that were stored with a call. Without any, its tools and messages stand in."""
    if call.blocks:
        return from_records(call.blocks, request)
    blocks = [
        Block(
            kind="tool", label=t.name, text=t.definition, tokens=counter.tool(t) if counter else 0
        )
        for t in request.tools
    ]
    for message in (*request.messages, *(PromptMessage("text", t) for t in _raw_texts(request))):
        blocks.append(message_block(message, counter.text(message.content) if counter else 0))
    return blocks


def view_of_call(
    call: Call, body: bytes, before: list[Block], counter: TokenCounter | None, title: str
) -> RequestView:
    """`before` has the blocks to compare it with, and `counter` is that of the call's model."""
    request, usage = parse_request(body), call.usage
    if request is None:
        raise CtxchatError("That request was not kept in a form that can be shown.")
    blocks, prompt = blocks_of_call(call, request, counter), "\n\n".join(_raw_texts(request))
    sentence = "the server only read this, and wrote no reply"
    if request.messages:
        blocks, difference = compared(before, blocks)
        sentence = difference.sentence
    tokens = usage.prompt_tokens or usage.predicted or sum(b.tokens for b in blocks if b.counts)
    return RequestView(
        title=title,
        model=call.model,
        strategy=call.strategy,
        sentence=sentence,
        tokens=tokens,
        exact=usage.exact or usage.prompt_tokens is not None,
        shares={"history": tokens},
        window=call.window,
        blocks=blocks,
        path=call.path,
        body=lambda: body,
        prompt=lambda: (
            prompt or (counter.render(request.messages, request.tools) if counter else None)
        ),
        usage=usage,
    )


def _raw_texts(request: Request) -> tuple[str, ...]:
    """What a warm-up or an embedding holds in place of messages."""
    return request.inputs if request.raw_prompt is None else (request.raw_prompt,)
