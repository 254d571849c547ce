"""What a `Watcher` tells its front."""

from collections.abc import Callable
from dataclasses import dataclass

from ctxchat.models.events import Severity
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report


@dataclass(frozen=True)
class CallBegan:
    """A request has arrived. Its `CallReported` follows, though calls may end in another order."""

    exchange: Exchange
    """The request alone, so far."""


@dataclass(frozen=True)
class CallReported:
    exchange: Exchange
    report: Report


@dataclass(frozen=True)
class WatchNotice:
    text: str
    severity: Severity = "warning"


WatchEvent = CallBegan | CallReported | WatchNotice
Listener = Callable[[WatchEvent], None]
