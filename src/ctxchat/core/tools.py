"""Tools and their calls, between JSON values and our records."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from ctxchat.core.errors import UsageError
from ctxchat.core.records import Message, PromptMessage, Tool, ToolCall
from ctxchat.core.surrogates import repaired

NO_TOOLS = "none"
"""The `tools` setting of a chat that offers none, though its config names some."""
UNPARSED = "unparsed_arguments"
UNNAMED_TOOL = 'A tool has no name. Give each a "name".'


def json_text(value: Any) -> str:
    """A value as JSON text that can be stored and sent."""
    return repaired(json.dumps(value, ensure_ascii=False))


def tool_of(entry: Mapping[str, Any]) -> Tool:
    """The tool that `{"type": "function", "function": {"name": ...}}` defines."""
    name = entry["function"].get("name")
    if not name:
        raise UsageError(UNNAMED_TOOL)
    return Tool(str(name), json_text(entry))


def renamed(tool: Tool, name: str) -> Tool:
    entry = json.loads(tool.definition)
    return tool_of(entry | {"function": entry["function"] | {"name": name}})


@lru_cache(maxsize=16)
def tools_in(setting: str | None) -> tuple[Tool, ...]:
    """The tools of a checked `tools` setting."""
    return tuple(map(tool_of, json.loads(setting))) if setting and setting != NO_TOOLS else ()


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """Servers refuse arguments that are not an object, so any others go as one's only value."""
    try:
        arguments = json.loads(call.arguments.strip() or "{}")
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        arguments = None
    return arguments if isinstance(arguments, dict) else {UNPARSED: call.arguments}


def call_text(call: ToolCall) -> str:
    """As in `weather({"city": "Oslo"})`."""
    return f"{call.name}({call.arguments})"


def text_with_calls(message: Message | PromptMessage) -> str:
    """A message's text, and a line for each of its calls."""
    if not message.tool_calls:
        return message.content
    return "\n".join(filter(None, [message.content, *map(call_text, message.tool_calls)]))


def answered_calls(messages: Sequence[Message | PromptMessage], index: int) -> dict[int, int]:
    """For the results that follow the message at `index`: which of its calls each one answers.

    Results are matched by id first, then by name, then by order. One that matches none is left out.
    """
    stop = index + 1
    while stop < len(messages) and messages[stop].role == "tool":
        stop += 1
    waiting, answers = dict(enumerate(messages[index].tool_calls)), {}
    for matches in (_same_id, _same_name, _unopposed):
        for at in (at for at in range(index + 1, stop) if at not in answers):
            number = next((n for n, call in waiting.items() if matches(call, messages[at])), None)
            if number is not None:
                answers[at] = number
                del waiting[number]
    return answers


def _same_id(call: ToolCall, result: Message | PromptMessage) -> bool:
    return bool(call.id) and call.id == result.tool_call_id


def _same_name(call: ToolCall, result: Message | PromptMessage) -> bool:
    return call.name == result.tool_name and _unopposed(call, result)


def _unopposed(call: ToolCall, result: Message | PromptMessage) -> bool:
    return not (call.id and result.tool_call_id) and result.tool_name in ("", call.name)
