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
    before_preview: float = 0.02
    """After a key, so that the key is painted before the request is counted."""
    before_reading: float = 0.1
    """After a key, until a file that the draft names with `@` is read."""
    before_costs: float = 0.05
    """After the preview, until the other strategies are counted."""
    before_measuring: float = 0.3
    """The pause in typing after which the server is asked to count an estimated request."""
    paint_after_send: float = 0.02
    """About how long a request takes to leave. One paint after it beats several before it."""
    preview_after_send: float = 0.4
    """Until then, a quick first token has the CPU to itself."""
    type_ahead: float = 1.0
    """The longest that a key waits for the command before it, such as one that opens a dialog."""
    before_approval: float = 0.5
    """After a tool's call is shown, or a key is typed, until a key can approve the call."""
    for_vectors: float = 9.0
    """The longest that a send waits for passages' vectors. The rest are matched by their words."""
    save_draft: float = 0.3
    before_indexing: float = 3.0
    """After the app starts, until imported messages are indexed for search."""
    notice: float = 4.0
    """The least time that a remark stays on screen."""
