"""How large a draft, an attachment and a request may be."""

from ctxchat.core.display import byte_size
from ctxchat.core.errors import DraftTooLarge

MAX_DRAFT_BYTES = 5_000_000
MAX_ATTACHMENT_BYTES = 20_000_000
FAR_TOO_LARGE = 2
"""A request of this many context limits is counted roughly, since it cannot be sent anyway."""
MIN_FILL = 0.62
"""The share of its room that a trimmed request still uses, where there is that much to send."""
MIN_ROOM = 64
"""A prompt must leave the reply at least this many tokens."""


def check_size(text: str) -> None:
    """Refuse a draft that is too large even to count."""
    if len(text) * 4 > MAX_DRAFT_BYTES and (size := len(text.encode())) > MAX_DRAFT_BYTES:
        raise DraftTooLarge(
            f"The text is {byte_size(size)} and the limit is {byte_size(MAX_DRAFT_BYTES)}.",
            "Send a part of it.",
        )
