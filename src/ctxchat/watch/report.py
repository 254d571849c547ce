"""What became of one request: how much of it the model read, and the findings."""

from dataclasses import dataclass

from ctxchat.core.records import Usage


@dataclass(frozen=True)
class Finding:
    code: str
    text: str
    """What happened, to which messages, what it cost and what to change."""
    messages: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Report:
    """Small enough to keep for every call. The bodies are in the `Exchange` of the same id."""

    id: int
    route: str
    model: str = ""
    conversation: int = 0
    """The id of the first call of its conversation."""
    previous: int | None = None
    """The id of the call before it in that conversation."""
    title: str = ""
    """The start of the last message."""
    sent: int | None = None
    """The tokens of the whole request."""
    read: int | None = None
    """The tokens that the server's trimming left."""
    window: int | None = None
    why_estimated: str = ""
    dropped: tuple[int, ...] = ()
    """Indexes into the request's own list of messages."""
    findings: tuple[Finding, ...] = ()
    reply: str = ""
    usage: Usage | None = None
