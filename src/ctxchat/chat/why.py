"""Answering `/why` for an open chat, and acting on the answer."""

import asyncio

from ctxchat.backends.kinds import parse_request
from ctxchat.chat.session import Session
from ctxchat.context.plan import Plan
from ctxchat.context.project import OtherChat
from ctxchat.context.strategies import strategies
from ctxchat.context.why import Mention, Why, explain
from ctxchat.core.errors import UsageError
from ctxchat.core.records import Draft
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


async def bring_back(session: Session, why: Why) -> None:
    """Apply the remedy."""
    focus = why.focus
    if why.remedy in strategies():
        await session.change(strategy=why.remedy)
    elif why.remedy and focus and focus.message_id is not None:
        if why.remedy == "include":
            await session.conversation.exclude(focus.message_id, False)
            if (await session.plan(Draft())).status_of(focus.message_id) == "sent":
                return
        await pin(session, focus, with_reply=focus.sent)


async def pin(session: Session, finding: Mention, *, with_reply: bool = False) -> None:
    """A file's line becomes a note, since a pin on its message would send every file whole.

    So does a line of another chat.
    """
    place, conversation = finding.place, session.conversation
    if place.line or finding.message_id is None:
        source = f"{place.file} line {place.line}: " if place.line else ""
        await pin_note(session, source + place.text)
        return
    if finding.status == "excluded":
        await conversation.exclude(finding.message_id, False)
    await conversation.pin(finding.message_id, True)
    if with_reply and finding.reply:
        await conversation.pin(finding.reply.message_id, True)
    await _send_pins(session)


async def pin_note(session: Session, text: str) -> None:
    if all(note.text != text for note in session.conversation.notes):
        await session.conversation.add_note(text)
    await _send_pins(session)


async def _send_pins(session: Session) -> None:
    """Leave a strategy that sends no pins, for one that does and keeps to the budget."""
    plan = await session.plan(Draft())
    if not plan.selection.pins:
        others = await session.alternatives(plan)
        able = [
            n for n, other in others.items() if other.selection.pins and strategies()[n].budgeted
        ]
        await session.change(strategy=min(able, key=lambda name: others[name].selection.pending))
