"""The other chats of a project, as recall reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ctxchat.core.records import Message

BYTES_PER_TOKEN = 4


@dataclass(frozen=True, eq=False)
class OtherChat:
    """Two are equal only if they are one object, so make a new one only when the chat changes."""

    id: str
    name: str
    """What the user knows it by."""
    messages: Sequence[Message]
    """Those of its current branch, without the turns that are excluded."""

    @cached_property
    def rough_tokens(self) -> int:
        """The size of its messages and text files, without counting them."""
        texts = [message.content for message in self.messages]
        texts += (f.content for m in self.messages for f in m.attachments if f.kind == "text")
        return sum(len(text.encode(errors="replace")) for text in texts) // BYTES_PER_TOKEN
