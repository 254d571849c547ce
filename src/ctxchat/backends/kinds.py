"""The kinds of server that ctxchat speaks to, and telling them apart."""

import json

from ctxchat.backends.base import Backend
from ctxchat.backends.errors import (
    BackendError,
    Denied,
    Redirected,
    TooOld,
    Unreachable,
    WrongServer,
)
from ctxchat.backends.host import DEFAULT_PORT, Host
from ctxchat.backends.http import Transport
from ctxchat.backends.ollama.backend import Ollama
from ctxchat.backends.ollama.refusals import refusal
from ctxchat.backends.ollama.wire import WIRE as OLLAMA_WIRE
from ctxchat.backends.openai.flavours import open_server
from ctxchat.backends.openai.wire import PLAIN, wire_of
from ctxchat.core.request import Request, WireFormat


async def open_backend(host: Host, kind: str | None = None) -> Backend:
    """Connect to a server. Without a `kind`, it is found by asking the host.

    Ollama is tried first, as it also answers under `/v1`, where it trims without notice.
    """
    if kind:
        return await (open_server(host) if kind == "openai" else Ollama.open(host))
    try:
        return await Ollama.open(host, presumed=host.url.endswith(f":{DEFAULT_PORT}"))
    except (Unreachable, TooOld):
        raise
    except BackendError as error:
        first = error
    try:
        return await open_server(host)
    except Redirected:
        raise
    except WrongServer:
        if isinstance(first, Denied):
            raise first from None
        raise WrongServer(
            f"The server at {host.url} is not Ollama, nor is it OpenAI-compatible.",
            "Check --host and OLLAMA_HOST.",
        ) from None


def unreached_backend(host: Host) -> Backend:
    """Stands in for a server that is away, for work that can do without. Its calls may fail."""
    from ctxchat.backends.ollama.client import Client

    transport = Transport(host, "", "/api/version", refusal)
    return Ollama(transport, "", Client(transport))


def wire_format(kind: str | None) -> WireFormat:
    """How requests are shown until a server has answered."""
    return PLAIN if kind == "openai" else OLLAMA_WIRE


def parse_request(body: bytes) -> Request | None:
    """A stored body as a request. `None` if it is not one: an import may hold anything."""
    try:
        sent = json.loads(body)
        request = (wire_of(sent) if "stream_options" in sent else OLLAMA_WIRE).decode(sent)
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        return None
    texts = [request.raw_prompt or "", *request.inputs]
    texts += [text for message in request.messages for text in (message.role, message.content)]
    return request if all(isinstance(text, str) for text in texts) else None
