"""What in another program's request decides how a model is loaded, and how its prompt is made."""

from dataclasses import dataclass, replace
from typing import Any

from ctxchat.backends.base import Backend
from ctxchat.backends.dialects.ollama import OllamaWire
from ctxchat.backends.dialects.values import as_list
from ctxchat.backends.routes.reading import COMPLETIONS, GENERATE, ROUTES, ClientRequest
from ctxchat.core.model import ModelInfo
from ctxchat.core.request import Json, Request, WireFormat

_RUNNER_OPTIONS = ("num_batch", "num_gpu", "main_gpu", "use_mmap", "num_thread")


@dataclass(frozen=True)
class Extras:
    """What a client's request holds that `Request` has no field for."""

    shifts: bool = True
    """A reply that fills the window may push the start of the prompt out."""
    keep: int | None = None
    """The option `num_keep`."""
    earlier_tokens: int = 0
    """The length of `context`, an earlier exchange as tokens."""
    continues: bool = False
    """It refers to an earlier exchange in place of repeating it."""
    own_template: bool = False
    """The prompt is not laid out as a chat in the model's template."""
    render_only: bool = False
    is_chat: bool = True
    """It is not for `/api/generate`."""


def extras_of(client: ClientRequest) -> Extras:
    sent, generate = client.sent, client.route == GENERATE
    keep = dict(client.request.options).get("num_keep")
    earlier = len(as_list(sent.get("context"))) if generate else 0
    return Extras(
        shifts=not ROUTES[client.route].sets_window or sent.get("shift") is not False,
        keep=keep if type(keep) is int else None,
        earlier_tokens=earlier,
        continues=bool(earlier or sent.get("previous_response_id") or sent.get("conversation")),
        own_template=generate and bool(sent.get("template") or sent.get("suffix")),
        render_only=bool(sent.get("_debug_render_only")),
        is_chat=not generate,
    )


def loading_flags(client: ClientRequest, server: Backend) -> dict[str, Any]:
    """The flags, other than the context limit, whose change makes Ollama reload a model."""
    flags = {name: value for name, value in client.request.options if name in _RUNNER_OPTIONS}
    if flags.get("num_gpu") == -1:  # The default, spelled out.
        del flags["num_gpu"]
    if server.trimming and server.trimming.shift_reloads and not extras_of(client).shifts:
        flags["shift"] = False
    return flags


def mirrored(client: ClientRequest, server: Backend, model: ModelInfo) -> Request:
    """A request that renders as the client's does, and leaves the model loaded as it is."""
    request = client.request
    if not server.trimming:
        return replace(request, wire=server.wire, model=model.name, options=(), format=None)
    # Unless it is told otherwise, Ollama has a model think if it can.
    think = True if request.think is None else request.think
    return replace(
        request,
        wire=wire_like(request, OllamaWire()),
        options=tuple(pair for pair in request.options if pair[0] in _RUNNER_OPTIONS),
        think=think if model.thinks else None,
        format=None,
        keep_alive=None,
    )


def wire_like(request: Request, servers: WireFormat) -> WireFormat:
    """The server's wire format with a client's flags, since other flags would reload the model."""
    if not isinstance(servers, OllamaWire):
        return servers
    return request.wire if isinstance(request.wire, OllamaWire) else OllamaWire(shift=None)


def trimmed_by_server(request: Request) -> Request:
    """A `mirrored` request, but one that Ollama may trim."""
    wire = request.wire
    return replace(
        request, wire=replace(wire, truncate=True) if isinstance(wire, OllamaWire) else wire
    )


def as_sent(client: ClientRequest, request: Request) -> Request:
    """`request`, spelled as the client's own body where a server can count that as it is."""
    return replace(request, wire=_AsSent(client.sent)) if client.route == COMPLETIONS else request


@dataclass(frozen=True, eq=False)
class _AsSent:
    sent: Json

    def path(self, request: Request) -> str:
        return COMPLETIONS

    def encode(self, request: Request) -> Json:
        return self.sent
