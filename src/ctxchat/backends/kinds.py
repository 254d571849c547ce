"""The kinds of server that ctxchat speaks to, and telling them apart."""

from dataclasses import replace

from ctxchat.backends.base import Backend
from ctxchat.backends.dialects import completions, ollama
from ctxchat.backends.dialects.values import UnreadableRequest, as_list, as_text, json_object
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
from ctxchat.backends.openai.flavours import open_server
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
    """A back end that has not been connected, for work that needs no server. Calls may fail."""
    from ctxchat.backends.ollama.client import Client

    transport = Transport(host, "", "/api/version", refusal)
    return Ollama(transport, "", Client(transport))


def wire_format(kind: str | None) -> WireFormat:
    """How requests are shown until a server has answered."""
    return completions.PLAIN if kind == "openai" else ollama.WIRE


def parse_request(body: bytes) -> Request | None:
    """A stored body as a request. `None` if it is not one: an import may hold anything."""
    sent = json_object(body) or {}
    model = sent.get("model")
    if not isinstance(model, str):
        return None
    if "input" in sent:
        return Request(ollama.WIRE, model, inputs=tuple(map(as_text, as_list(sent["input"]))))
    try:
        if "stream_options" in sent:
            request = completions.read_own_fields(sent)
        elif "options" in sent:
            # We write `false` for a model that cannot think, too.
            request = ollama.read_fields(sent | {"think": sent.get("think") or None})
        else:
            return None
        entries = completions.read_entries(sent, as_ollama=False)
    except (UnreadableRequest, RecursionError):
        return None
    return replace(request, messages=tuple(entry.message for entry in entries))
