"""One chat's use of the servers' tools: which it offers, and which calls may run."""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from ctxchat.chat.conversation import Conversation
from ctxchat.core.records import ToolCall
from ctxchat.core.tools import answered_calls, arguments_of
from ctxchat.models.events import Activity
from ctxchat.store.tool_marks import Mark
from ctxchat.tools.toolbox import ServerTool, Toolbox

Decision = Literal["once", "always", "no"]


@dataclass(frozen=True)
class Approval:
    """A call that waits for the user."""

    tool: ServerTool
    call: ToolCall
    may_have_run: bool
    """The same call was under way when it was stopped or ctxchat ended."""
    decision: asyncio.Future[Decision] = field(default_factory=asyncio.Future)


class ChatTools:
    def __init__(
        self, conversation: Conversation, toolbox: Toolbox, allow: Collection[str]
    ) -> None:
        """`allow` has the servers' own names of the tools that run without asking."""
        self.toolbox = toolbox
        self.can_ask = False
        """A front sets this if it will answer `waiting`."""
        self.waiting: Approval | None = None
        self._conversation, self._allow = conversation, allow
        self._marks: set[tuple[Mark, str]] | None = None

    @property
    def enabled(self) -> list[ServerTool]:
        """Empty until `start` has returned."""
        tools = self.toolbox.tools if self._marks is not None else ()
        return [tool for tool in tools if not self.has(tool, "off")]

    async def start(self) -> None:
        """Start the servers, if there are any, and tell of those that fail."""
        if self._marks is not None or not self.toolbox.servers:
            return
        conversation = self._conversation
        await self.toolbox.start()
        marks = await conversation.store.tool_marks.of_chat(conversation.chat.id)
        if self._marks is None:
            self._marks = marks
            if self.toolbox.problems:
                conversation.reporter.notice(" ".join(self.toolbox.problems.values()), "warning")
            conversation.reporter.changed()

    def has(self, tool: ServerTool, mark: Mark) -> bool:
        return (mark, tool.key) in (self._marks or ())

    async def mark(self, tools: Iterable[ServerTool], mark: Mark, on: bool) -> None:
        conversation, keys = self._conversation, [tool.key for tool in tools]
        await conversation.ensure_saved()
        await conversation.store.tool_marks.change(conversation.chat.id, mark, keys, on)
        self._marks = await conversation.store.tool_marks.of_chat(conversation.chat.id)
        conversation.reporter.changed(next_request=mark != "allowed")

    async def may_run(self, tool: ServerTool, call: ToolCall) -> bool | None:
        """`None` if it takes the user's approval, and there is no one to ask."""
        may_have_run = await self._was_interrupted(call)
        if not may_have_run and (tool.own_name in self._allow or self.has(tool, "allowed")):
            return True
        if not self.can_ask:
            return None
        self.waiting = Approval(tool, call, may_have_run)
        try:
            self._conversation.reporter.show(Activity("approval"))
            decision = await self.waiting.decision
        finally:
            self.waiting = None
            self._conversation.reporter.show(None)
        if decision == "always":
            await self.mark([tool], "allowed", True)
        return decision != "no"

    async def _was_interrupted(self, call: ToolCall) -> bool:
        """Whether this very call has a result of unknown outcome, on any branch."""
        stored = self._conversation.store.messages
        for result_id in await stored.unfinished_results(self._conversation.chat.id, call.name):
            messages = await stored.page(result_id)
            asked = max((n for n, m in enumerate(messages) if m.tool_calls), default=0)
            number = answered_calls(messages, asked).get(len(messages) - 1)
            old = None if number is None else messages[asked].tool_calls[number]
            if old is None or arguments_of(old) == arguments_of(call):
                return True
        return False
