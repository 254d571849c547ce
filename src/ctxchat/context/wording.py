"""The words that assembly puts around the user's and the model's own."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ctxchat.context.counter import TokenCounter
from ctxchat.context.tool_forms import as_text, escaped_call, paired, speaker_of
from ctxchat.core.records import Attachment, Message, PromptMessage

PINS_HEADING = "Pinned by the user:"
SUMMARY_HEADING = "Summary of earlier turns:"
FACTS_HEADING = "The user said:"
LEDGER_HEADING = "Ids from earlier steps, which are left out:"
RECALL_HEADING = "Earlier in this chat:"
PROJECT_HEADING = "Said earlier:"
RECALL_END = "Now the user says:"
EXCERPTS_HEADING = "Parts of the attached files:"
OPENING_HEADING = "The assistant opened this chat with:"
OPENING_CALL = "(The assistant opened this chat.)"
MAX_NAMES = 3


def paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(part for part in parts if part)


def file_text(file: Attachment, vision: bool) -> str:
    """What a whole file adds to its message's text. A model without vision is told of a picture."""
    if file.as_passages or (file.kind == "image" and vision):
        return ""
    if file.kind == "image":
        return f"(picture not shown: {file.name})"
    return f'<file name="{file.name}">\n{file.content}\n</file>'


def pins_text(notes: Sequence[str], quotes: Sequence[str]) -> str:
    lines = [*(f"- {note}" for note in notes), *quotes]
    return "\n".join([PINS_HEADING, *lines]) if lines else ""


def files_line(files: Sequence[Attachment]) -> str:
    """What stands in a turn for the files that go as passages."""
    names = [file.name for file in files if file.as_passages]
    more = f" and {len(names) - MAX_NAMES:,} more" if len(names) > MAX_NAMES else ""
    return f"(attached: {', '.join(names[:MAX_NAMES])}{more})" if names else ""


def to_prompt_message(
    role: str, text: str, files: Sequence[Attachment], counter: TokenCounter, vision: bool
) -> PromptMessage:
    """A message as the server gets it."""
    blocks = [file_text(file, vision) for file in files]
    images = tuple(file.content for file in files if file.kind == "image" and vision)
    return PromptMessage(
        role, counter.escape_control_tokens(paragraphs([*blocks, files_line(files), text])), images
    )


def stored_prompt_message(message: Message, counter: TokenCounter, vision: bool) -> PromptMessage:
    """A stored message as the server gets it, with its calls or the call that it answers."""
    sent = to_prompt_message(message.role, message.content, message.attachments, counter, vision)
    if message.sends_thinking:
        sent = replace(sent, thinking=message.thinking)
    if not (message.tool_calls or message.role == "tool"):
        return sent
    calls = tuple(escaped_call(call, counter) for call in message.tool_calls)
    name = counter.escape_control_tokens(message.tool_name)
    return replace(sent, tool_calls=calls, tool_name=name, tool_call_id=message.tool_call_id)


def quote(turn: int, message: PromptMessage) -> str:
    """One message outside its place in the history, as pins and recall send it."""
    text = as_text(message).content if message.tool_calls else message.content
    return f"[{turn}] {speaker_of(message)}: {text}"


def alternating(messages: Iterable[PromptMessage]) -> list[PromptMessage]:
    """Make roles alternate from `user`, as templates expect, without losing any text.

    Results stay behind their calls, which get a stand-in for any result that is missing.
    """
    result: list[PromptMessage] = []
    for message in paired(list(messages)):
        if message.role == "assistant" and not (message.content.strip() or message.tool_calls):
            continue
        if result and result[-1].role == message.role != "tool":
            result[-1] = _joined(result[-1], message)
        else:
            result.append(message)
    if result and result[0].tool_calls:
        result.insert(0, PromptMessage("user", OPENING_CALL))
    elif result and result[0].role == "assistant":
        opening = PromptMessage(
            "user", f'{OPENING_HEADING}\n"{result[0].content}"', result[0].images
        )
        result[:2] = [_joined(opening, result[1]) if len(result) > 1 else opening]
    return result


def _joined(first: PromptMessage, second: PromptMessage) -> PromptMessage:
    content = paragraphs([first.content, second.content])
    return PromptMessage(first.role, content, first.images + second.images, second.tool_calls)
