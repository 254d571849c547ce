"""Recognizing a conversation that comes again, so that its summary, index and counts are reused."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import count
from typing import cast

from ctxchat.core.records import Attachment, Message, PromptMessage, Role, Summary
from ctxchat.fitting.outputs import OUTPUT
from ctxchat.models.events import Emit, Reporter
from ctxchat.planning.histories import Branch
from ctxchat.planning.planner import Planner

MAX_CONVERSATIONS = 64
MAX_CHARACTERS = 32_000_000
MESSAGE_CHARACTERS = 200
"""What a message is taken to weigh beside its text."""
SHORT_TAIL = 8
"""A history that changes no more of the last messages is an edit. Any other is a new one."""


class KnownConversation:
    """A client's messages with ids of ours, and what has been worked out about them."""

    def __init__(self, scope: Hashable, planner_for: Callable[[Reporter], Planner]) -> None:
        self.scope = scope
        self.listener: Emit = lambda event: None
        """Gets the events of the call that holds `lock`."""
        self.lock = asyncio.Lock()
        self.reporter = Reporter("", lambda event: self.listener(event))
        self.planner = planner_for(self.reporter)
        self.given: Sequence[PromptMessage] = ()
        """As the latest call to arrive gave them."""
        self.messages: tuple[Message, ...] = ()
        self.summaries: list[Summary] = []
        self.held_back = 0
        """What the last plan left unused, since the server counts more than we do."""
        self.characters = 0
        """Of every message that it has had, since the index keeps them all."""
        self._held: Sequence[PromptMessage] = ()
        self._ids = count(1)

    def update(self, given: Sequence[PromptMessage]) -> None:
        """Hold exactly these messages. A summary stays if all that it stands for is unchanged."""
        kept = shared_length(self._held, given)
        self.messages = (
            *self.messages[:kept],
            *(_message(next(self._ids), m) for m in given[kept:]),
        )
        self._held = given
        self.characters += _characters(given[kept:])
        last_id = self.messages[kept - 1].id if kept else 0
        self.summaries = [summary for summary in self.summaries if summary.last_id <= last_id]

    def branch(self, length: int) -> Branch:
        """The first so many messages, with the summary that reaches furthest among them."""
        last_id = self.messages[length - 1].id if length else 0
        usable = [summary for summary in self.summaries if summary.last_id <= last_id]
        return Branch(self.messages[:length], summary=usable[-1] if usable else None)

    def inherit(self, other: "KnownConversation") -> None:
        """Start as a copy of another, with its summaries."""
        self.update(other._held)
        ids = {old.id: new.id for old, new in zip(other.messages, self.messages, strict=True)}
        self.summaries = [replace(each, last_id=ids[each.last_id]) for each in other.summaries]


class KnownConversations:
    """Past its limits, it forgets the conversations that were used longest ago."""

    def __init__(self, planner_for: Callable[[Reporter], Planner]) -> None:
        self._planner_for = planner_for
        self._known: list[KnownConversation] = []
        """The one used longest ago comes first."""

    def find(self, scope: Hashable, messages: Sequence[PromptMessage]) -> KnownConversation:
        """The conversation that these messages carry on, or a new one.

        `scope` is whatever else a summary depends on. Nothing passes from one scope to another.
        """
        shared = {k: shared_length(k.given, messages) for k in self._known if k.scope == scope}
        best = max(shared, key=lambda k: (shared[k], -len(k.given)), default=None)
        if best and shared[best] and len(best.given) - shared[best] <= SHORT_TAIL:
            self._known.remove(best)
            # The objects that it has already compare at once from here on.
            found, messages = best, [*best.given[: shared[best]], *messages[shared[best] :]]
        else:
            found = KnownConversation(scope, self._planner_for)
            if best and shared[best] and best.summaries:
                found.inherit(best)
        found.given = messages
        self._known.append(found)
        return found

    def forget_oldest(self) -> None:
        while (
            len(self._known) > MAX_CONVERSATIONS
            or sum(known.characters for known in self._known) > MAX_CHARACTERS
        ):
            # The latest is kept however large it is, unless most of it has been edited away.
            oldest = self._known[0]
            if len(self._known) == 1 and oldest.characters <= 2 * _characters(oldest.given):
                return
            self._known.remove(oldest)


def shared_length(one: Sequence[PromptMessage], other: Sequence[PromptMessage]) -> int:
    """How many messages they start with alike."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a is not b and a != b), min(len(one), len(other)))


def _characters(messages: Sequence[PromptMessage]) -> int:
    return sum(
        MESSAGE_CHARACTERS
        + sum(map(len, (m.content, *m.images, *(call.arguments for call in m.tool_calls))))
        for m in messages
    )


def _message(id_: int, message: PromptMessage) -> Message:
    return Message(
        id=id_,
        parent_id=None,
        role="user" if message.role == OUTPUT else cast(Role, message.role),
        is_output=message.role == OUTPUT,
        content=message.content,
        thinking=message.thinking,
        sends_thinking=bool(message.thinking),
        attachments=tuple(Attachment("picture", "image", image) for image in message.images),
        tool_calls=message.tool_calls,
        tool_name=message.tool_name,
        tool_call_id=message.tool_call_id,
    )
