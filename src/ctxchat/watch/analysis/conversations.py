"""Grouping calls into conversations, by what each has in common with the calls before."""

import re
from dataclasses import dataclass
from functools import cached_property
from os.path import commonprefix

from cachetools import LRUCache

from ctxchat.core.blocks import difference
from ctxchat.core.records import PromptMessage, Tool
from ctxchat.core.tools import text_with_calls

MOST_CONVERSATIONS = 64
MOST_CHARACTERS = 16_000_000
FOLLOW_UP_S = 1800
"""After this long, a lone message is taken for a fresh start."""
TEMPLATE_CHARACTERS = 24
"""Prompts that begin or end alike for this long were made from one template."""

SYSTEM_ROLES = ("system", "developer")

_REFERS_BACK = re.compile(
    r"\b(my name|who am i|(i|you|we) (just |had |have )?(said|told|asked|wrote|gave|mentioned"
    r"|discussed)|did (i|you|we) (just )?(say|tell|ask|write|give|mention)|(do you|you don.t) "
    r"(remember|recall)|what (is|was|were|are) my|what.s my|(last|previous|earlier) "
    r"(message|question|answer|reply))\b",
    re.IGNORECASE,
)
_WITH_DIGITS = re.compile(r"\d")


@dataclass(frozen=True, kw_only=True, eq=False)
class LastCall:
    """What is remembered of a conversation's last call, to compare the next one with."""

    id: int
    client: str
    started: float
    model: str
    messages: tuple[PromptMessage, ...]
    """As the client wrote them."""
    tools: tuple[Tool, ...]
    answered: bool
    reply: str
    structured: bool = False
    """It asks for JSON, as programs do that call a model for one task at a time."""
    continues: bool = False
    """It refers to an earlier exchange in place of repeating it."""
    read_messages: tuple[PromptMessage, ...] = ()
    """What reached the model."""
    prompt: str = ""
    """Empty if it is not known."""
    read: int = 0

    @cached_property
    def turns(self) -> tuple[PromptMessage, ...]:
        return tuple(message for message in self.messages if message.role not in SYSTEM_ROLES)

    @cached_property
    def system(self) -> str:
        """The system messages at the start. A later one is part of the conversation."""
        leading = next(
            (n for n, message in enumerate(self.messages) if message.role not in SYSTEM_ROLES), None
        )
        return "\n\n".join(message.content for message in self.messages[:leading])

    @cached_property
    def distinct(self) -> frozenset[PromptMessage]:
        return frozenset(self.turns)

    @property
    def lone(self) -> bool:
        """It holds nothing that a model said. One message may have come as several parts."""
        return bool(self.turns) and all(message.role == "user" for message in self.turns)

    @property
    def question(self) -> str:
        return "\n".join(m.content for m in (self.turns if self.lone else self.turns[-1:]))

    @property
    def size(self) -> int:
        messages = {id(m): m for m in (*self.messages, *self.read_messages)}.values()
        texts = (text for m in messages for text in (text_with_calls(m), m.thinking, *m.images))
        others = (self.prompt, self.reply, *(tool.definition for tool in self.tools))
        return sum(map(len, texts)) + sum(map(len, others)) + 200 * len(messages)


@dataclass(frozen=True)
class Link:
    """A call's place in a conversation."""

    conversation: int
    before: LastCall | None = None
    forgets: bool = False
    """It follows `before`, but holds nothing of it."""
    quotes: bool = False
    """It quotes `before` in one message. The client may yet carry on from `before` itself."""


class Conversations:
    def __init__(self) -> None:
        self._last: LRUCache[tuple[int, bool], LastCall] = LRUCache(MOST_CHARACTERS, _weight)
        """By the conversation's id and `Link.quotes`. Those that were added to last come last."""

    def add(self, call: LastCall) -> Link:
        link = self._link(call)
        # After a call that failed, the client's next one is still compared with the one before.
        if call.turns and (call.answered or not link.before):
            self._last.pop((link.conversation, link.quotes), None)
            self._last[link.conversation, link.quotes] = call
        return link

    def _link(self, call: LastCall) -> Link:
        known = [(key[0], c) for key, c in self._last.items() if c.client == call.client][::-1]
        if not (known and call.turns):
            return Link(call.id)
        best = max(known, key=lambda pair: _kinship(pair[1], call))
        if _kinship(best[1], call):
            return Link(*best)
        conversation, latest = known[0]
        if call.continues:
            return Link(conversation, latest)
        if _quotes(latest, call):
            same_task = latest.system in call.system or _alike(latest.system, call.system)
            # Otherwise it is a side call about the chat, such as one for a title.
            return (
                Link(conversation, latest, quotes=True)
                if latest.lone and same_task
                else Link(call.id)
            )
        if _forgets(latest, call):
            return Link(conversation, latest, forgets=True)
        if call.lone and latest.lone and call.system and _alike(latest.system, call.system):
            return Link(conversation, latest)
        return Link(call.id)


def _weight(call: LastCall) -> int:
    return min(max(call.size, MOST_CHARACTERS // MOST_CONVERSATIONS), MOST_CHARACTERS)


def changes(before: LastCall | None, call: LastCall) -> str:
    if before is None:
        return "the first call of its conversation"
    clauses = [difference(before.turns, call.turns).sentence]
    differing = {
        "system prompt": before.system != call.system,
        "tools": before.tools != call.tools,
        "model": before.model != call.model,
    }
    return " · ".join([*clauses, *(f"{name} changed" for name, on in differing.items() if on)])


def shared_start(one: str, other: str) -> int:
    return len(commonprefix([one, other]))  # noqa: RUF071 (these are not paths)


def _kinship(before: LastCall, call: LastCall) -> float:
    """Zero unless `call` carries on from `before`: with a new turn, a retry or an edit."""
    shared = len(before.distinct & call.distinct)
    reply = before.reply.strip()
    echoes = bool(reply) and any(
        m.role == "assistant" and m.content.strip() == reply for m in call.turns[-8:]
    )
    if not shared:
        # Some clients add a document to the last message only, and send that one bare next time.
        opening = call.turns[0].content.strip()
        sent_bare = before.lone and not call.lone and len(opening) >= 12
        if sent_bare and opening in before.question:
            return 0.5
        return 0.5 * (echoes and len(reply) >= TEMPLATE_CHARACTERS)
    # Two chats may open with the same words, or both say "go on".
    same_task = _alike(before.system, call.system)
    if before.lone:
        related = before.turns[-1] in call.distinct and (echoes or same_task or not call.lone)
    elif before.turns[-1] in call.distinct:
        related = echoes or shared > 1
    else:
        related = shared > 1 and 2 * shared >= len(before.distinct)
    return related * (shared + echoes + 0.25 * (before.system == call.system))


def _quotes(before: LastCall, call: LastCall) -> bool:
    """Some clients write the history into a single message."""
    texts = (before.question.strip(), before.reply.strip())
    whole = f"{call.system}\n{call.question}"
    return call.lone and any(len(text) >= 12 and text in whole for text in texts)


def _forgets(before: LastCall, call: LastCall) -> bool:
    if not (call.lone and before.answered) or call.started - before.started > FOLLOW_UP_S:
        return False
    if _REFERS_BACK.search(call.question[:400]) and not _REFERS_BACK.search(before.question[:400]):
        return True
    # A client that has sent history knows how to, so this is a new chat or a side task.
    if not before.lone or call.structured or call.model != before.model:
        return False
    one, other = before.question, call.question
    templated = max(shared_start(one, other), shared_start(one[-99:][::-1], other[-99:][::-1]))
    same_task = not call.system or _alike(before.system, call.system)
    return same_task and templated < TEMPLATE_CHARACTERS


def _alike(one: str, other: str) -> bool:
    """Whether two system prompts are one, apart from a time or a few words."""
    if one == other:
        return True
    ours, theirs = (
        {w for w in text.split() if not _WITH_DIGITS.search(w)} for text in (one, other)
    )
    return bool(one and other) and len(ours & theirs) >= 0.8 * len(ours | theirs)
