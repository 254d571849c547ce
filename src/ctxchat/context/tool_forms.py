"""Making calls and results valid for a server, or plain text for a template without tools."""

from collections.abc import Iterator, Sequence

from ctxchat.context.counter import TokenCounter
from ctxchat.core.display import one_line
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import Message, PromptMessage, ToolCall
from ctxchat.core.tools import answered_calls, arguments_of, call_text, json_text

NOT_RUN = "(no result: the tool was not run)"
RESULT_END = "[end of the tool's output]"


def reads_tool_messages(model: ModelInfo, counter: TokenCounter) -> bool:
    """Whether calls and results reach the model as such. Some templates skip them."""
    return model.takes_tools and not counter.hides_tool_messages


def speaker_of(message: Message | PromptMessage) -> str:
    """Who is named where a message is quoted."""
    if isinstance(message, Message) and message.is_output:
        return "output"
    if message.role != "tool":
        return message.role
    return f"output of {_tool_named(message)}"


def escaped_call(call: ToolCall, counter: TokenCounter) -> ToolCall:
    """The arguments are written anew, since a server would undo any escapes that hide a token."""
    arguments = counter.escape_control_tokens(json_text(arguments_of(call)))
    return ToolCall(counter.escape_control_tokens(call.name), arguments, call.id)


def as_text(message: PromptMessage) -> PromptMessage:
    """For a template with no place for tools. A result is fenced, as it takes the user's role."""
    if message.role == "tool":
        content = f"[{speaker_of(message)}]\n{message.content}\n{RESULT_END}"
        return PromptMessage("user", content, message.images)
    if not message.tool_calls:
        return message
    calls = [f"[called the tool {call_text(call)}]" for call in message.tool_calls]
    content = "\n".join(filter(None, [message.content, *calls]))
    return PromptMessage(message.role, content, message.images)


def paired(messages: Sequence[PromptMessage]) -> Iterator[PromptMessage]:
    """With one result for each call, as servers demand, and a result of no call as text."""
    index = 0
    while index < len(messages):
        message, stop = messages[index], index + 1
        if not message.tool_calls:
            yield as_text(message) if message.role == "tool" else message
        else:
            answers = answered_calls(messages, index)
            while stop < len(messages) and messages[stop].role == "tool":
                stop += 1
            results = {number: messages[at] for at, number in answers.items()}
            yield message
            yield from (messages[at] for at in sorted(answers))
            for number, call in enumerate(message.tool_calls):
                if number not in results:
                    yield PromptMessage("tool", NOT_RUN, tool_name=call.name, tool_call_id=call.id)
            yield from (as_text(messages[at]) for at in range(index + 1, stop) if at not in answers)
        index = stop


def _tool_named(message: Message | PromptMessage) -> str:
    return f"the tool {one_line(message.tool_name, 64)}" if message.tool_name else "a tool"
