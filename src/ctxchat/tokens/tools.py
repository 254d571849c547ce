"""A stand-in for how a template writes tools, calls and results. The server knows exactly."""

import json
from collections.abc import Sequence
from functools import lru_cache

from ctxchat.core.records import PromptMessage, Tool

_INSTRUCTIONS = (
    "You may call one or more of the functions below, whose signatures are given in JSON. For "
    "each call, answer with a JSON object that holds the function's name and its arguments, as in "
    '{"name": <function name>, "arguments": <object of arguments>}.'
)
"""About as long as what usual templates say of tools."""


def uses_tools(messages: Sequence[PromptMessage], tools: Sequence[Tool] = ()) -> bool:
    return bool(tools) or any(message.tool_calls or message.role == "tool" for message in messages)


@lru_cache(maxsize=1024)
def schema_text(tool: Tool) -> str:
    return json.dumps(json.loads(tool.definition), ensure_ascii=False) + "\n"


def written_out(message: PromptMessage) -> PromptMessage:
    """A message with its thinking and calls in its text. A result becomes the user's."""
    if message.role == "tool":
        return PromptMessage("user", f"[result]\n{message.content}\n[end]", message.images)
    if not (message.tool_calls or message.thinking):
        return message
    calls = (
        f'[call]\n{{"name": "{call.name}", "arguments": {call.arguments}}}\n[end]'
        for call in message.tool_calls
    )
    text = "\n".join(filter(None, [message.thinking, message.content, *calls]))
    return PromptMessage(message.role, text, message.images)


def without_tools(messages: Sequence[PromptMessage], tools: Sequence[Tool]) -> list[PromptMessage]:
    """A chat of plain text that costs about as much."""
    plain = [written_out(message) for message in messages]
    if not tools:
        return plain
    system = [plain.pop(0).content] if plain and plain[0].role == "system" else []
    offer = f"{_INSTRUCTIONS}\n{''.join(map(schema_text, tools))}"
    return [PromptMessage("system", "\n\n".join([*system, offer])), *plain]
