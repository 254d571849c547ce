"""`/why PHRASE` on a watched call: where the phrase stands, and whether the model read it."""

from collections.abc import Iterable
from dataclasses import dataclass

from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report


@dataclass(frozen=True)
class Mention:
    where: str
    """Such as "message 3, user"."""
    fate: str
    """Such as "read" or "dropped by the server"."""
    text: str
    """The line that holds the phrase."""
    read: bool


@dataclass(frozen=True)
class CallWhy:
    read: bool
    """The model read the phrase in this call."""
    text: str
    mentions: tuple[Mention, ...] = ()


def why_in_call(
    phrase: str,
    exchange: Exchange,
    report: Report,
    earlier: Iterable[tuple[Exchange, Report]] = (),
) -> CallWhy:
    """`earlier` are the conversation's calls before this one, newest first. It does no I/O."""
    raise NotImplementedError
