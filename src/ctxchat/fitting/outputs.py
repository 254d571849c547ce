"""Telling the user's own messages from what an agent's loop sends under the user's role."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ctxchat.core.records import PromptMessage

SPEAKERS = ("user", "assistant", "tool")
OUTPUT = "output"
"""Stands for the role of a command's output, or of a reminder that comes with a result."""

_OUTPUT_LABEL = re.compile(
    r"""(?ix)\s*(?:
        \W{0,3}(?:(?:tool|command|code|execution|function|shell)[ _]?)?
        (?:output|observation|results?|response|stdout|stderr|(?:exit|return)[ _]?code|call[ ]id)
        (?:[ ](?:of|from|for)\b.{0,80})?[\]*]{0,2}[:>\n]
      | \[.{1,200}\][ ]Result: )"""
)
_ERROR_LABEL = "Error:\n"
_ANY_LABEL = re.compile(r"\s*(<[\w-]{2,30}>|\[[^\]\d\n]{2,30}\]|[^\d\n:]{2,30}:\n)")
_ACTION = re.compile(r"(?:```|</[\w-]+>|<end_code>|\})\s*\Z")
MIN_STEPS = 3
"""So many messages of one shape after an action show a loop, even without a label that we know."""


def conversation_of(messages: Sequence[PromptMessage]) -> dict[int, PromptMessage]:
    """By position, the messages that may be trimmed. The others are kept like the system prompt."""
    outputs, found = _outputs(messages), dict[int, PromptMessage]()
    after_result = False
    for position, message in enumerate(messages):
        beside_result = after_result and message.role in ("user", "system")
        if beside_result or position in outputs:
            message = replace(message, role=OUTPUT)
        if message.role in (*SPEAKERS, OUTPUT):
            found[position] = message
        # What follows a labelled output may be the user's next task, unless it is a reminder.
        after_result = message.role == "tool" or beside_result
        if position in outputs:
            after_result = any(m.role == "system" for m in messages[position + 1 : position + 2])
    return found


def _outputs(messages: Sequence[PromptMessage]) -> set[int]:
    """The user messages that answer a reply with what a program printed."""
    users = [position for position, message in enumerate(messages) if message.role == "user"]
    answers = [position for position in users[1:] if messages[position - 1].role == "assistant"]
    outputs = {at for at in answers if _OUTPUT_LABEL.match(messages[at].content)}
    # A person may paste an error too, so this label counts only in a known loop.
    if outputs:
        outputs |= {at for at in answers if messages[at].content.startswith(_ERROR_LABEL)}
    shapes = {at: _shape(messages[at - 1].content, messages[at].content) for at in answers}
    counts = Counter(shapes.values())
    # A client may put one label before all of the user's messages, the first included.
    own = _shape("", messages[users[0]].content) if users else ""
    loops = {shape for shape, count in counts.items() if count >= MIN_STEPS} - {"", own}
    return outputs | {position for position, shape in shapes.items() if shape in loops}


def _shape(reply: str, text: str) -> str:
    """What outputs of one loop have in common. Empty for what reads like a person's message."""
    if label := _ANY_LABEL.match(text):
        return label[1]
    if text.lstrip().startswith(("{", "[")):
        return "JSON"
    ending = text.rstrip()[-1:]
    is_printed = "\n" in text.strip() and ending not in ".?!。？！"
    return "printed" if is_printed and _ACTION.search(reply[-40:]) else ""
