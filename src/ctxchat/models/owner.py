"""Whom a model is called for."""

from ctxchat.core.records import Call, Usage
from ctxchat.models.events import Reporter


class Owner:
    """Gets the events of some work. A stored chat is an owner that also keeps each call."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter

    async def record(self, call: Call, body: bytes) -> int | None:
        """Returns the call's id, if it is kept."""
        return None

    async def record_usage(self, call_id: int, usage: Usage) -> None:
        """Add what a recorded call turned out to cost."""
