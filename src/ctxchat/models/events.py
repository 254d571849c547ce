"""What the core tells a front."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from ctxchat.core.display import duration

Severity = Literal["information", "warning", "error"]
Phase = Literal[
    "queued",
    "connecting",
    "loading",
    "reading",
    "thinking",
    "writing",
    "summarizing",
    "noting",
    "condensing",
    "warming",
    "embedding",
    "indexing",
    "approval",
    "tool",
    "experimenting",
]

_WORDS: dict[Phase, str] = {
    "queued": "waiting for work in another chat",
    "connecting": "connecting to the server",
    "loading": "loading the model",
    "reading": "reading {:,} tokens",
    "thinking": "thinking",
    "writing": "writing",
    "summarizing": "summarizing",
    "noting": "reading part {:,} of {:,}",
    "condensing": "condensing the notes, {:,} of {:,}",
    "warming": "preloading {:,} tokens",
    "approval": "waiting for your approval",
    "tool": "running the tool",
    "experimenting": "finding the cause, {}% done",
    "indexing": "indexing, {}% done",
    "embedding": "embedding, {:,} passages to go",
}


@dataclass(frozen=True)
class Activity:
    """What a chat is waiting for."""

    phase: Phase
    amount: int = 0
    estimate_s: float | None = None
    """From the speeds measured on this machine, once there are any."""
    started: float = field(default_factory=time.monotonic)
    total: int = 0
    """How many steps there are, if `amount` is the one under way."""

    @property
    def label(self) -> str:
        return _WORDS[self.phase].format(self.amount, self.total)

    def describe(self, now: float) -> str:
        """The phase, the time so far and the estimate. `now` is `time.monotonic()`."""
        estimate = f" of about {duration(self.estimate_s)}" if self.estimate_s else ""
        return f"{self.label} · {duration(max(now - self.started, 0))}{estimate}"


@dataclass(frozen=True)
class Changed:
    """The chat's messages, notes, summary, name, settings, model or problem are different now."""

    chat_id: str
    next_request: bool = False
    """The user changed what the next request holds, so work done ahead for it is void."""


@dataclass(frozen=True)
class Busy:
    """The chat's activity changed, and with it perhaps the server's cache."""

    chat_id: str
    activity: Activity | None


@dataclass(frozen=True)
class Delta:
    """More of a reply. The first comes before its message is stored."""

    chat_id: str
    text: str
    thinking: str


@dataclass(frozen=True)
class Notice:
    chat_id: str
    text: str
    severity: Severity = "information"


Event = Changed | Busy | Delta | Notice
Emit = Callable[[Event], None]


class Reporter:
    """Emits one chat's events."""

    def __init__(self, chat_id: str, emit: Emit) -> None:
        self.chat_id = chat_id
        self.activity: Activity | None = None
        self._emit = emit

    def show(self, activity: Activity | None) -> None:
        if activity != self.activity:
            self.activity = activity
            self._emit(Busy(self.chat_id, activity))

    def changed(self, *, next_request: bool = False) -> None:
        self._emit(Changed(self.chat_id, next_request))

    def delta(self, text: str, thinking: str) -> None:
        self._emit(Delta(self.chat_id, text, thinking))

    def notice(self, text: str, severity: Severity = "information") -> None:
        self._emit(Notice(self.chat_id, text, severity))
