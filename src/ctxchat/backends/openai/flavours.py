"""Telling OpenAI-compatible servers apart, by the owner that each gives its models."""

from ctxchat.backends.base import Backend
from ctxchat.backends.dialects.values import text_in
from ctxchat.backends.errors import BackendError, Denied, Unreachable
from ctxchat.backends.host import Host
from ctxchat.backends.http import Transport
from ctxchat.backends.openai.llama_cpp import LlamaCpp
from ctxchat.backends.openai.lm_studio import LmStudio
from ctxchat.backends.openai.plain import PlainServer, listed_models
from ctxchat.backends.openai.refusals import refusal
from ctxchat.backends.openai.vllm import Vllm

_FLAVOURS: dict[str, tuple[type[Backend], str, str, str]] = {
    "llamacpp": (LlamaCpp, "llama.cpp", "/props", "build_info"),
    "vllm": (Vllm, "vLLM", "/version", "version"),
}
"""The back end, the product, and the route and field that have its version."""


async def open_server(host: Host) -> Backend:
    transport = Transport(host, "OpenAI-compatible server", "/v1/models", refusal)
    try:
        owner = next((text_in(entry, "owned_by") for entry in await listed_models(transport)), "")
        if owner == "organization_owner":
            return LmStudio(transport, "")
        if flavour := _FLAVOURS.get(owner):
            backend, product, route, field = flavour
            if (version := await _version(transport, route, field)) is not None:
                transport.product = product
                return backend(transport, version)
        return PlainServer(transport, "")
    except BaseException:
        await transport.close()
        raise


async def _version(transport: Transport, route: str, field: str) -> str | None:
    """The server's version. `None` behind a gateway that passes only `/v1`, so no tokenizer."""
    try:
        return text_in(await transport.call(route), field)
    except Unreachable:
        raise
    except Denied as error:
        # llama.cpp lists its models to anyone, so this is where a missing key first shows.
        if error.status == 401:
            raise
    except BackendError:
        pass
    return None
