"""Answering the model's calls: each gets a result, which is stored before the next step."""

from dataclasses import replace

from ctxchat.chat.conversation import Conversation
from ctxchat.chat.step import uninterrupted
from ctxchat.chat.tools import ChatTools
from ctxchat.core.records import Message, State, ToolCall
from ctxchat.core.tools import UNPARSED, answered_calls, arguments_of, tools_in
from ctxchat.models.events import Activity
from ctxchat.tools.toolbox import ServerTool

REFUSED = "The user refused this call, so the tool was not run. Answer from the other results."
UNKNOWN_OUTCOME = "This call was interrupted while the tool ran, so its outcome is unknown."
NO_SUCH_TOOL = "Error: there is no tool of that name."
BAD_ARGUMENTS = "Error: the arguments are not a JSON object, so the tool was not run."


def open_calls(conversation: Conversation) -> list[ToolCall]:
    """The calls at the end of the branch that have no result yet."""
    messages = conversation.messages
    asked = next((n for n in reversed(range(len(messages))) if messages[n].role != "tool"), None)
    if asked is None:
        return []
    answered = answered_calls(messages, asked).values()
    return [call for n, call in enumerate(messages[asked].tool_calls) if n not in answered]


async def add_result(
    conversation: Conversation, call: ToolCall, text: str, state: State = "complete"
) -> Message:
    parent_id = conversation.messages[-1].id
    result = Message(0, parent_id, "tool", text, state=state)
    return await conversation.append(replace(result, tool_name=call.name, tool_call_id=call.id))


async def answer_calls(conversation: Conversation, tools: ChatTools, schemas: str | None) -> bool:
    """Run or refuse each open call. Returns whether all have results, so that the turn can go on.

    `schemas` is the `tools` setting. No server runs those, so the user types their results.
    """
    servers_tools = {tool.schema.name: tool for tool in tools.enabled}
    typed = {tool.name for tool in tools_in(schemas)}
    for call in open_calls(conversation):
        if call.name in typed or not servers_tools:
            continue
        if not (tool := servers_tools.get(call.name)):
            await add_result(conversation, call, NO_SUCH_TOOL)
        elif UNPARSED in arguments_of(call):
            await add_result(conversation, call, BAD_ARGUMENTS)
        elif (allowed := await tools.may_run(tool, call)) is None:
            break
        elif allowed:
            await _run(conversation, tools, tool, call)
        else:
            await add_result(conversation, call, REFUSED)
    return not open_calls(conversation)


async def _run(
    conversation: Conversation, tools: ChatTools, tool: ServerTool, call: ToolCall
) -> None:
    """What a crash would leave is stored first. If it cannot be, the tool does not run."""
    result = await add_result(conversation, call, UNKNOWN_OUTCOME, "streaming")
    result = replace(result, state="stopped")
    try:
        conversation.reporter.show(Activity("tool"))
        text = await tools.toolbox.call(tool, arguments_of(call))
        result = replace(result, content=text, state="complete")
    finally:
        await uninterrupted(conversation.finish(result))
