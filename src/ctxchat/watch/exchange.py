"""One call to a model, as it passed through the proxy."""

from dataclasses import dataclass, replace

from ctxchat.core.records import Trim


@dataclass(frozen=True, kw_only=True)
class Exchange:
    """One proxied request and its response, without credentials."""

    id: int
    route: str
    client: str = ""
    """Tells one program from another, as far as that can be done."""
    started: float = 0.0
    body: bytes
    """As the client sent it, but not compressed."""
    forwarded: bytes | None = None
    """What the server got instead, if a strategy or `--num-ctx` changed it."""
    trimming: str = ""
    """What that strategy did, in a sentence."""
    trim: Trim | None = None
    """The same, message by message. Captures of format 1 may lack it."""
    status: int | None = None
    """`None` if the server gave no answer, or the request was only read from a file."""
    answer: bytes = b""
    first_byte_s: float | None = None
    total_s: float | None = None
    fault: str = ""
    """Why the answer is not whole, such as that the client hung up."""

    def without_bodies(self) -> "Exchange":
        return replace(self, body=b"", forwarded=None, answer=b"")
