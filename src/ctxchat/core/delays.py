"""How long ctxchat waits before work that a person's next key could make needless."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Delays:
    """All in seconds."""

    after_opening: float = 0.5
    after_reply: float = 0.2
    after_change: float = 1.5
    """Long enough that cycling through the strategies starts no background work."""
    after_typing: float = 1.0
    reconnect: float = 2.0
    """Between attempts to reach a server that is away."""
