"""What the proxy's process and its parent tell each other, over its stdin and stdout."""

import struct

import msgspec

from ctxchat.watch.exchange import Exchange

MAX_BODY_BYTES = 64_000_000
STOPPED = "watch was stopped before the answer ended."
LENGTH = struct.Struct("!I")


class _Message(msgspec.Struct, tag=True, frozen=True):
    pass


class Setup(_Message, frozen=True):
    """The parent's first message."""

    upstream: str
    upstream_is_local: bool
    port: int
    routes: tuple[str, ...]
    """The routes whose POSTs are captured. Only their bodies are held in memory, and so limited."""
    no_model: tuple[str, ...] = ()
    """The starts of the routes whose POSTs run no model, such as a download."""
    rewrite: bool = False
    max_body_bytes: int = MAX_BODY_BYTES


class Rewritten(_Message, frozen=True):
    id: int
    body: bytes | None
    """The body to forward. `None` forwards the client's own."""


class Listening(_Message, frozen=True):
    port: int


class CannotListen(_Message, frozen=True):
    errno: int


class UnreadCall(_Message, frozen=True):
    """Whether a request is in flight that is not captured, but may run a model."""

    in_flight: bool


class Began(_Message, frozen=True):
    """A captured call has arrived. With `Setup.rewrite`, it waits for a `Rewritten`."""

    exchange: Exchange


class Ended(_Message, frozen=True):
    exchange: Exchange
    hung_up: bool


class Trouble(_Message, frozen=True):
    text: str


ToProxy = Setup | Rewritten
FromProxy = Listening | CannotListen | UnreadCall | Began | Ended | Trouble

read_to_proxy = msgspec.msgpack.Decoder(ToProxy).decode
read_from_proxy = msgspec.msgpack.Decoder(FromProxy).decode


def frame(message: ToProxy | FromProxy) -> bytes:
    encoded = msgspec.msgpack.encode(message)
    return LENGTH.pack(len(encoded)) + encoded
