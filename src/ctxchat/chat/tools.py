"""One chat's use of the servers' tools: which it offers, and which calls may run."""

import asyncio
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from ctxchat.backends.base import Backend
from ctxchat.chat.conversation import Conversation
from ctxchat.core.display import one_line
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import ToolCall
from ctxchat.core.tools import answered_calls, arguments_of
from ctxchat.models.events import Activity
from ctxchat.provision.models.tool_callers import cannot_call_tools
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
        self.advice: dict[str, str] = {}
        """By name, what has been said of each model that cannot call tools."""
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
            known = {name for tool in self.toolbox.tools for name in tool.names}
            unknown = [one_line(name) for name in self._allow if name not in known]
            problems = [*self.toolbox.problems.values()]
            problems += [f"--allow names {name}, but no server has that tool." for name in unknown]
            if problems:
                conversation.reporter.notice("\n".join(problems), "warning")
            conversation.reporter.changed(next_request=True)

    async def check_model(self, model: ModelInfo, server: Backend) -> None:
        """Say once if the model cannot call the servers' tools, and name one that can."""
        if self.enabled and not model.takes_tools and model.name not in self.advice:
            self.advice[model.name] = await cannot_call_tools(server, model)
            self._conversation.reporter.notice(self.advice[model.name], "warning")

    def has(self, tool: ServerTool, mark: Mark) -> bool:
        return (mark, tool.key) in (self._marks or ())

    async def mark(self, tools: Iterable[ServerTool], mark: Mark, on: bool) -> None:
        conversation, keys = self._conversation, [tool.key for tool in tools]
        await conversation.ensure_saved()
        await conversation.store.tool_marks.change(conversation.chat.id, mark, keys, on)
        self._marks = await conversation.store.tool_marks.of_chat(conversation.chat.id)
        conversation.reporter.changed(next_request=mark != "allowed")

    async def may_run(self, tool: ServerTool, call: ToolCall) -> bool | None:
        """`None`, with a notice, if it takes the user's approval and there is no one to ask."""
        may_have_run = await self._was_interrupted(call)
        is_allowed = not tool.names.isdisjoint(self._allow) or self.has(tool, "allowed")
        if is_allowed and not may_have_run:
            return True
        if not self.can_ask:
            self._conversation.reporter.notice(_not_run(tool, may_have_run), "warning")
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


def _not_run(tool: ServerTool, may_have_run: bool) -> str:
    name = one_line(tool.own_name, 130)
    advice = f"To allow it, add --allow {shlex.quote(name)}."
    if may_have_run:
        advice = "The same call was interrupted before, so it needs your approval on a terminal."
    return f"The model called {name}, which was not run. {advice}"
