"""How large a draft and a request may be."""

from dataclasses import dataclass

from ctxchat.core.display import byte_size
from ctxchat.core.errors import DraftTooLarge
from ctxchat.core.records import ModelInfo
from ctxchat.core.settings import Settings

MAX_DRAFT_BYTES = 5_000_000
MIN_ROOM = 64
"""A prompt must leave the reply at least this many tokens."""


@dataclass(frozen=True)
class Limits:
    """All in tokens."""

    window: int
    """What the model can hold: the prompt and the reply together."""
    reserve: int
    """The part of the window that is meant for the reply."""
    budget: int
    """The most that a trimming strategy sends."""


def limits_for(settings: Settings, model: ModelInfo) -> Limits:
    # Ollama raises a vision model's window to 2,048 without notice.
    window = max(settings.num_ctx, 2048 if model.vision else 0)
    window = min(window, model.max_window or window)
    reserve = settings.max_reply or min(window // 4, 2048)
    # A reply limit near the window's size must not leave the history without any room.
    default = min(max(window - reserve, window // 4), 4096)
    return Limits(window, reserve, min(settings.budget or default, window - MIN_ROOM))


def check_size(text: str) -> None:
    """Refuse a draft that is too large even to count."""
    if len(text) * 4 > MAX_DRAFT_BYTES and (size := len(text.encode())) > MAX_DRAFT_BYTES:
        raise DraftTooLarge(
            f"The text is {byte_size(size)} and the limit is {byte_size(MAX_DRAFT_BYTES)}.",
            "Send a part of it.",
        )
