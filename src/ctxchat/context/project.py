"""The other chats of a project, as recall reads them."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctxchat.core.records import Message


@dataclass(frozen=True, eq=False)
class OtherChat:
    """Two are equal only if they are one object, so make a new one only when the chat changes."""

    id: str
    name: str
    """What the user knows it by."""
    messages: Sequence[Message]
    """Those of its current branch, without the turns that are excluded."""
