"""Answering `/why` for an open chat, and acting on the answer."""

import asyncio

from ctxchat.backends.kinds import parse_request
from ctxchat.chat.session import Session
from ctxchat.context.strategies import strategies
from ctxchat.context.why import Why, explain
from ctxchat.core.errors import UsageError
from ctxchat.core.records import Draft


async def ask_why(session: Session, phrase: str, draft: Draft) -> Why:
    if not phrase.strip():
        raise UsageError("Name what the model forgot, as in /why order number.")
    plan = await session.plan(draft)
    messages, last_request = plan.history.messages, ""
    if messages and messages[-1].call_id:
        sent = parse_request(await session.conversation.store.calls.body(messages[-1].call_id))
        last_request = "\n".join(message.content for message in sent.messages) if sent else ""
    others = await session.alternatives(plan)
    return await asyncio.to_thread(explain, phrase, plan, others, last_request)


async def bring_back(session: Session, why: Why) -> None:
    """Apply the remedy."""
    if why.remedy in strategies():
        await session.change(strategy=why.remedy)
    elif why.remedy and why.message_id is not None:
        if why.remedy == "include":
            await session.conversation.exclude(why.message_id, False)
        if not (await session.plan(Draft())).selection.pins:
            await session.change(strategy="window")
        if (await session.plan(Draft())).status_of(why.message_id) != "sent":
            await session.conversation.pin(why.message_id, True)
