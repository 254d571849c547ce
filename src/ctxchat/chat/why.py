"""Answering `/why` for an open chat."""

import asyncio

from ctxchat.backends.kinds import parse_request
from ctxchat.chat.past_calls import look_back
from ctxchat.chat.session import Session
from ctxchat.context.plan import Plan
from ctxchat.context.project import OtherChat
from ctxchat.context.why import Why, explain, explain_reply
from ctxchat.core.errors import UsageError
from ctxchat.core.records import Draft, Message
from ctxchat.core.tools import text_with_calls
from ctxchat.core.words import searchable

MAX_HITS, MAX_CHATS_OUTSIDE = 100, 5


async def ask_why(session: Session, phrase: str, draft: Draft) -> Why:
    return await why_in(session, phrase, await session.plan(draft))


async def why_in(session: Session, phrase: str, plan: Plan) -> Why:
    if not searchable(phrase):
        raise UsageError("Name what the model forgot, as in /why order number.")
    messages, last_request = plan.history.messages, ""
    if messages and messages[-1].call_id:
        sent = parse_request(await session.conversation.store.calls.body(messages[-1].call_id))
        last_request = "\n".join(map(text_with_calls, sent.messages)) if sent else ""
    others = await session.alternatives(plan)
    chats = await _other_chats(session, phrase)
    return await asyncio.to_thread(explain, phrase, plan, others, last_request, chats)


async def plan_again(session: Session, reply: Message) -> Plan | None:
    """What would ask for this reply again. `None` unless its request's blocks were recorded."""
    conversation = session.conversation
    question = await conversation.question_for(reply.id)
    call = await conversation.store.calls.get(reply.call_id) if reply.call_id else None
    if not (question and call and call.blocks):
        return None
    return await session.plan(conversation.draft_of(question, reply.id), question.id)


async def why_in_reply(session: Session, phrase: str, reply: Message, plan: Plan) -> Why:
    """`plan` is from `plan_again`. The phrase may be empty."""
    phrase = phrase if searchable(phrase) else ""
    sent = await look_back(session, reply.call_id or 0)
    chats = await _other_chats(session, phrase) if phrase else []
    return await asyncio.to_thread(explain_reply, phrase, reply, sent, plan, chats)


async def _other_chats(session: Session, phrase: str) -> list[OtherChat]:
    """The project's chats, and the newest few others that have the phrase's words."""
    source = session.sharing.source
    chats = list(reversed((await session.sharing.available()).chats))
    known = {session.chat.id, *(chat.id for chat in chats)}
    hits = await source.store.search.find(phrase, MAX_HITS)
    outside = dict.fromkeys(hit.chat_id for hit in hits if hit.chat_id not in known)
    for chat_id in list(outside)[:MAX_CHATS_OUTSIDE]:
        if chat := await source.store.chats.find(chat_id):
            chats.append(await source.read(chat.id, chat.name, chat.head_id))
    return chats
