"""Recognizing a conversation that comes again, so that its summary, index and counts are reused.

Each is a chat in a store that lives in memory alone.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import cast

from ctxchat.chat.conversation import Conversation
from ctxchat.chat.events import Emit, Event
from ctxchat.chat.planner import Planner
from ctxchat.core.records import Attachment, Message, PromptMessage, Role, Summary
from ctxchat.store.chats import new_chat
from ctxchat.store.store import Store

MOST_CONVERSATIONS = 64
MOST_CHARACTERS = 32_000_000
MESSAGE_CHARACTERS = 200
"""What a message is taken to weigh beside its text."""
SHORT_TAIL = 8
"""A history that changes no more of the last messages is an edit. Any other is a new chat."""


@dataclass(eq=False)
class KnownHistory:
    scope: Hashable
    conversation: Conversation
    planner: Planner
    listeners: list[Emit]
    messages: Sequence[PromptMessage] = ()
    """As the latest call gave them."""
    stored: Sequence[PromptMessage] = ()
    """Those that the conversation's branch holds."""
    summaries: list[tuple[int, Summary]] = field(default_factory=list)
    """The summaries of that branch, each with the number of messages that it stands for."""
    characters: int = 0
    """Of all that it has stored, on any branch."""
    users: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def add_summary(self, summary: Summary) -> None:
        await self.conversation.add_summary(summary)
        self.summaries.append((self.conversation.index(summary.last_id) + 1, summary))


class Histories:
    """Past its limits, it forgets the conversations that were used longest ago."""

    def __init__(
        self,
        store: Store,
        planner_for: Callable[[Conversation], Planner],
        on_forget: Callable[[str], None],
        most_conversations: int = MOST_CONVERSATIONS,
        most_characters: int = MOST_CHARACTERS,
    ) -> None:
        self._store, self._planner_for, self._on_forget = store, planner_for, on_forget
        self._most_conversations, self._most_characters = most_conversations, most_characters
        self._known: list[KnownHistory] = []
        """The one used longest ago comes first."""

    @asynccontextmanager
    async def holding(
        self, scope: Hashable, messages: Sequence[PromptMessage], listener: Emit
    ) -> AsyncIterator[KnownHistory]:
        """A conversation of exactly these messages, for the caller alone.

        `scope` is whatever else a summary depends on.
        """
        known, inherited = self._find(scope, messages)
        messages, known.users = known.messages, known.users + 1
        try:
            async with known.lock:
                # To its end whatever happens, so that what is noted and what is stored agree.
                storing = asyncio.create_task(_store(known, messages, inherited))
                try:
                    await asyncio.shield(storing)
                except asyncio.CancelledError:
                    await storing
                    raise
                known.listeners.append(listener)
                try:
                    yield known
                finally:
                    known.listeners.clear()
        finally:
            known.users -= 1
            await asyncio.shield(self._forget_oldest())

    def _find(
        self, scope: Hashable, messages: Sequence[PromptMessage]
    ) -> tuple[KnownHistory, list[tuple[int, Summary]]]:
        """Also the summaries that a new chat takes over from the one that it starts like."""
        shared = {k: _shared(k.messages, messages) for k in self._known if k.scope == scope}
        best = max(shared, key=lambda k: (shared[k], -len(k.messages)), default=None)
        if best and shared[best] and len(best.messages) - shared[best] <= SHORT_TAIL:
            self._known.remove(best)
            self._known.append(best)
            # The objects that it has already compare at once from here on.
            best.messages = [*best.messages[: shared[best]], *messages[shared[best] :]]
            return best, []
        alike = _shared(best.stored, messages) if best else 0
        inherited = [each for each in best.summaries if each[0] <= alike] if best else []
        listeners: list[Emit] = []

        def emit(event: Event) -> None:
            for listener in listeners:
                listener(event)

        conversation = Conversation(self._store, new_chat(), emit, stored=False)
        known = KnownHistory(
            scope, conversation, self._planner_for(conversation), listeners, messages
        )
        self._known.append(known)
        return known, inherited

    async def _forget_oldest(self) -> None:
        while (
            len(self._known) > self._most_conversations
            or sum(known.characters for known in self._known) > self._most_characters
        ):
            # The latest is kept however large it is, unless most of it is abandoned branches.
            *older, latest = self._known
            if not older and latest.characters > 2 * _characters(latest.stored):
                older = [latest]
            if not (oldest := next((known for known in older if not known.users), None)):
                return
            self._known.remove(oldest)
            self._on_forget(oldest.conversation.chat.id)
            await self._store.chats.remove(oldest.conversation.chat.id)


async def _store(
    known: KnownHistory, messages: Sequence[PromptMessage], inherited: list[tuple[int, Summary]]
) -> None:
    kept = _shared(known.stored, messages)
    await known.conversation.continue_from(kept, [_message(each) for each in messages[kept:]])
    known.stored = [*known.stored[:kept], *messages[kept:]]
    known.characters += _characters(messages[kept:])
    known.summaries = [each for each in known.summaries if each[0] <= kept]
    for covered, summary in inherited:
        last_id = known.conversation.messages[covered - 1].id
        await known.add_summary(replace(summary, last_id=last_id))


def _shared(one: Sequence[PromptMessage], other: Sequence[PromptMessage]) -> int:
    """How many messages they start with alike."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a is not b and a != b), min(len(one), len(other)))


def _characters(messages: Sequence[PromptMessage]) -> int:
    return sum(
        MESSAGE_CHARACTERS
        + sum(map(len, (m.content, *m.images, *(call.arguments for call in m.tool_calls))))
        for m in messages
    )


def _message(message: PromptMessage) -> Message:
    return Message(
        0,
        None,
        cast(Role, message.role),
        message.content,
        attachments=tuple(Attachment("picture", "image", image) for image in message.images),
        tool_calls=message.tool_calls,
        tool_name=message.tool_name,
        tool_call_id=message.tool_call_id,
    )
