"""The kinds of server that ctxchat speaks to, and telling them apart."""

import json

from ctxchat.backends.base import Backend
from ctxchat.backends.host import Host
from ctxchat.backends.ollama.backend import Ollama
from ctxchat.backends.ollama.wire import WIRE as OLLAMA_WIRE
from ctxchat.core.request import Request, WireFormat


async def open_backend(host: Host, kind: str | None = None) -> Backend:
    """Connect to a server. Without a `kind`, it is found by asking the host."""
    return await Ollama.open(host)


def wire_format(kind: str | None) -> WireFormat:
    """How requests are shown until a server has answered."""
    return OLLAMA_WIRE


def parse_request(body: bytes) -> Request | None:
    """A stored body as a request. `None` if it is not one: an import may hold anything."""
    try:
        request = OLLAMA_WIRE.decode(json.loads(body))
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        return None
    texts = [request.raw_prompt or "", *request.inputs]
    texts += [text for message in request.messages for text in (message.role, message.content)]
    return request if all(isinstance(text, str) for text in texts) else None
