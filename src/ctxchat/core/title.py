"""A chat's automatic title."""

import re

from ctxchat.core.display import one_line
from ctxchat.core.records import Message

TITLE_LENGTH = 48


def title_for(message: Message) -> str:
    """A title from a message's first words. Asking the model would empty its prompt cache."""
    if message.role == "tool":
        return "Chat"
    text = message.content.strip() or ", ".join(file.name for file in message.attachments)
    sentence = re.split(r"(?<=[.!?])\s|(?<=[。！？])|\n", text[:400], maxsplit=1)[0]
    title = one_line(sentence if len(sentence) >= 12 else text, 200).rstrip(".。")
    if len(title) > TITLE_LENGTH:
        cut = title[:TITLE_LENGTH]
        title = (cut.rpartition(" ")[0] if " " in cut[TITLE_LENGTH // 2 :] else cut) + "…"
    return title or "Chat"
