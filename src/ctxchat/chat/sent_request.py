"""A request that was sent, and how it differs from the one before."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from ctxchat.chat.session import Session
from ctxchat.context.counter import TokenCounter
from ctxchat.context.history import prompt_message_tokens
from ctxchat.context.request import Request
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Call, PromptMessage


@dataclass(frozen=True)
class Change:
    wire: PromptMessage
    how: Literal["kept", "entered", "left"]
    tokens: int | None
    """`None` while the request's model is not the one in use."""


@dataclass(frozen=True)
class SentRequest:
    call: Call
    body: bytes
    prompt: str | None
    changes: list[Change]
    turn: int | None
    """The turn of the current branch that it was made for."""


async def look_back(session: Session, call_id: int) -> SentRequest:
    calls, conversation = session.conversation.store.calls, session.conversation
    await conversation.load()
    call, body = await calls.get(call_id), await calls.body(call_id)
    request = Request.parse(body)
    if not (call and request):
        raise CtxchatError("That request was not kept in a form that can be shown.")
    replies = [m for m in conversation.messages if m.call_id is not None]
    reply = next((m for m in replies if m.call_id == call_id), None)
    earlier = [m.call_id for m in replies if m.call_id and m.call_id < call_id]
    before = Request.parse(await calls.body(earlier[-1])) if earlier else None
    known = session.model.measured and session.model.info.name == request.model
    counter = session.model.counter if known else None

    def explain() -> SentRequest:
        turn = conversation.turn_of(reply.id).number if reply else None
        if request.raw_prompt is not None:
            tokens = counter.text(request.raw_prompt) if counter else None
            read = Change(PromptMessage("prompt", request.raw_prompt), "kept", tokens)
            return SentRequest(call, body, request.raw_prompt, [read], turn)
        prompt = counter.render(request.messages) if counter else None
        changes = _changes(before.messages if before else (), request.messages, counter)
        return SentRequest(call, body, prompt, changes, turn)

    return await asyncio.to_thread(explain)


def _changes(
    old: tuple[PromptMessage, ...], new: tuple[PromptMessage, ...], counter: TokenCounter | None
) -> list[Change]:
    """What left, then every message of the new request."""
    unmatched, hows = Counter(old), []
    for wire in new:
        hows.append(unmatched[wire] > 0)
        unmatched[wire] -= 1

    def change(wire: PromptMessage, how: Literal["kept", "entered", "left"]) -> Change:
        return Change(wire, how, prompt_message_tokens(wire, counter) if counter else None)

    left = [change(wire, "left") for wire in unmatched.elements()]
    return left + [change(w, "kept" if k else "entered") for w, k in zip(new, hows, strict=True)]
