"""What to tell someone whose model cannot call tools."""

from contextlib import suppress

from ctxchat.backends.base import Backend
from ctxchat.backends.errors import BackendError
from ctxchat.core.model import ModelInfo

SMALL_TOOL_CALLER = "qwen3:1.7b"


async def cannot_call_tools(server: Backend, model: ModelInfo) -> str:
    """Says so, and names the smallest installed model that can, or else one to get."""
    problem = f"{model.name} cannot call tools, so none is offered to it."
    if server.manager is None:  # Describing a model may load it there.
        return f"{problem} Serve one that can, such as Qwen 3 or SmolLM3."
    for entry in sorted(await server.models(), key=lambda entry: entry.size):
        with suppress(BackendError):
            other = await server.describe(entry.name)
            if other.chats and "tools" in other.capabilities and not other.remote:
                return f"{problem} {entry.name.removesuffix(':latest')} is installed, and can."
    get = f"ctxchat setup --model {SMALL_TOOL_CALLER}"
    return f"{problem} {SMALL_TOOL_CALLER} can: get it with `{get}`."
