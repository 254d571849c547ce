"""A reply that ended early, and the draft that asks for the rest.

The rest is asked for in a turn of its own. Ending a request with the unfinished reply would work
with only some templates and servers, and not at all once that reply has filled the window.
"""

from ctxchat.chat.conversation import Conversation
from ctxchat.context.plan import Plan
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Draft, Message
from ctxchat.core.words import language

QUOTED_CHARACTERS = 40
"""Quoted 160, and told that it was cut off, SmolLM2-360M wrote the quotation out again."""
_ASK = {
    "English": 'Continue from "{end}".',
    "Spanish": 'Continúa desde "{end}".',
    "Chinese": "请从“{end}”处继续。",
}


def unfinished_reply(conversation: Conversation) -> Message | None:
    """The chat's last message, if it is a reply that ended early and has text to go on from."""
    last = conversation.messages[-1] if conversation.messages else None
    early = last and last.state in ("length", "stopped", "cut_off")
    return last if last and early and last.content.strip() else None


def required_unfinished_reply(conversation: Conversation) -> Message:
    if reply := unfinished_reply(conversation):
        return reply
    raise CtxchatError(
        "There is nothing to continue: the chat does not end in an unfinished reply."
    )


def draft_for_rest(reply: Message) -> Draft:
    """It quotes the reply's end, since a strategy may leave the reply itself out."""
    text = " ".join(reply.content[-2000:].split())
    end = text[-QUOTED_CHARACTERS:]
    if len(end) < len(text):
        _, space, whole_words = end[:15].partition(" ")
        end = f"…{whole_words + end[15:] if space else end}"
    ask = _ASK.get(language(text) or "", _ASK["English"])
    return Draft(ask.format(end=end))


def holds(plan: Plan, reply: Message) -> bool:
    return plan.status_of(reply.id) in ("sent", "pinned")


def can_go_on(plan: Plan, reply: Message) -> bool:
    """Whether the request holds the reply whole, and leaves room for the rest."""
    room, limits = plan.limits.window - plan.tokens, plan.limits
    enough = room >= min(limits.reserve, limits.window // 8)
    return holds(plan, reply) and enough and not plan.excess
