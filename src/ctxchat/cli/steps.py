"""The steps of `ask`'s turn: calls and results on stderr, approvals, and their JSON."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ctxchat.chat.session import Session
from ctxchat.chat.tools import Approval, Decision
from ctxchat.chat.turn import Turn
from ctxchat.cli.common.output import safe_json, say
from ctxchat.cli.common.reply_printer import ReplyPrinter
from ctxchat.cli.common.status import StatusLine
from ctxchat.cli.report import call_json
from ctxchat.core.display import one_line
from ctxchat.core.records import ToolCall
from ctxchat.core.streams import on_terminal
from ctxchat.core.tools import answered_calls, arguments_of, call_text, tools_in
from ctxchat.models.events import Busy, Changed, Event

_ANSWERS: dict[str, Decision] = {
    **dict.fromkeys(("y", "yes", "once"), "once"),
    **dict.fromkeys(("a", "always"), "always"),
    **dict.fromkeys(("n", "no", ""), "no"),
}


class Steps:
    """Follows one turn through the session's events."""

    def __init__(self, session: Session, status: StatusLine, printer: ReplyPrinter) -> None:
        self._session, self._status, self._printer = session, status, printer
        self._turns: list[Turn] = []
        self._printed: set[int] = set()
        session.tools.can_ask = on_terminal(sys.stdin, sys.stderr)

    def on_event(self, event: Event) -> None:
        turn, waiting = self._session.turn, self._session.tools.waiting
        if turn and turn not in self._turns:
            self._turns.append(turn)
        if isinstance(event, Changed) and turn and turn.message:
            self._print_last_message()
        elif isinstance(event, Busy) and event.activity and waiting:
            self._ask(waiting)

    def without_server(self, calls: Iterable[ToolCall]) -> list[ToolCall]:
        """The calls that no MCP server could answer."""
        served = {tool.schema.name for tool in self._session.tools.enabled}
        served -= {tool.name for tool in tools_in(self._session.settings.tools)}
        return [call for call in calls if call.name not in served]

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {
                "request": turn.plan.request.as_json(),
                "tokens": {
                    "predicted": turn.plan.tokens,
                    "actual": turn.answer.usage.prompt_tokens,
                },
                "reply": turn.answer.text,
                "tool_calls": self._calls_json(turn),
            }
            for turn in self._turns
        ]

    def _calls_json(self, turn: Turn) -> list[dict[str, Any]]:
        conversation = self._session.conversation
        messages = conversation.messages
        found = (
            answered_calls(messages, conversation.index(turn.message.id)) if turn.message else {}
        )
        results = {number: messages[at].content for at, number in found.items()}
        calls = enumerate(turn.answer.tool_calls)
        return [call_json(call) | {"result": results.get(number)} for number, call in calls]

    def _print_last_message(self) -> None:
        message = self._session.conversation.messages[-1]
        if message.state != "complete" or message.id in self._printed:
            return
        self._printed.add(message.id)
        if message.role == "tool":
            self._status.say(f"← {one_line(message.content, 200)}")
        elif message.tool_calls and self._session.tools.enabled:
            self._printer.close()
            for call in message.tool_calls:
                self._status.say(f"→ {safe_json(call_text(call))}")

    def _ask(self, approval: Approval) -> None:
        tool, loop = approval.tool, asyncio.get_running_loop()
        self._status.say(f"Run {one_line(tool.own_name, 130)} on the server {tool.server}?")
        say(safe_json(json.dumps(arguments_of(approval.call), ensure_ascii=False, indent=2)))
        if approval.may_have_run:
            say("The same call was interrupted before, and may already have taken effect.")

        def decide(decision: Decision) -> None:
            if not approval.decision.done():
                approval.decision.set_result(decision)

        def read() -> None:
            decision = _read_decision()
            with suppress(RuntimeError):  # The command has ended meanwhile.
                loop.call_soon_threadsafe(decide, decision)

        # Python would wait at its exit for an executor's thread, which waits for a key.
        threading.Thread(target=read, daemon=True).start()


def _read_decision() -> Decision:
    """An empty line, the end of input or a terminal that is gone means no."""
    with suppress(OSError):
        while True:
            print(
                "y once, a always in this chat, n no [y/a/N]: ", end="", file=sys.stderr, flush=True
            )
            line = os.read(sys.stdin.fileno(), 4096).decode(errors="replace")
            if decision := _ANSWERS.get(line.strip().lower()):
                return decision
    return "no"
