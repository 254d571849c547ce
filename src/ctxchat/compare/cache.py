"""Putting the server's prompt cache in a known state, outside the time that is measured."""

import asyncio
import json
from contextlib import suppress

from ctxchat.backends.ollama.client import Json, same_model
from ctxchat.chat.connection import Model, ServerConnection
from ctxchat.chat.prompt_cache import PromptCache
from ctxchat.context.request import Request
from ctxchat.core.errors import DoesNotFit

UNLOAD_S = 20
"""A model that another client is using stays in memory. The warm-up then has to do."""
WARM_UP = (
    "~ A warm-up, sent without the chat template so that no measured prompt starts as it does. "
    "The first call after a load is slow, since the weights are paged in and buffers are set up. "
    "The months of the year are January,"
)
WARM_UP_REPLY = 8


async def start_cold(link: ServerConnection, model: Model, request: Request) -> None:
    """Load the model afresh, and run it once on text that no chat shares.

    Overwriting the cache would not do: a server may keep several, and picks the best match.
    """
    if model.info.remote:
        return
    server = await link.server()
    unload = json.dumps(request.warm_up("").as_json() | {"keep_alive": 0}).encode()
    if (await _send(link, "/api/generate", unload)).get("done_reason") == "unload":
        with suppress(TimeoutError):
            async with asyncio.timeout(UNLOAD_S):
                while any(same_model(m["name"], request.model) for m in await server.loaded()):
                    await asyncio.sleep(0.05)
    await _read(link, request.warm_up(WARM_UP).with_options(num_predict=WARM_UP_REPLY))


async def as_if_written(link: ServerConnection, model: Model, request: Request, reply: str) -> None:
    """Leave the cache holding `request` and `reply`, as the next request will spell them.

    The shared history puts another strategy's reply in place of this one's own, and a model may
    write its own in other tokens than the tokenizer's. Either would make one strategy's next step
    pay for reading a reply where another's does not.
    """
    if not model.counter.exact or any(wire.images for wire in request.messages):
        return
    text = model.counter.render(request.messages) + model.counter.defuse(reply)
    if link.slot.text != text:
        # Another strategy's reply may be longer than the room that this request left.
        with suppress(DoesNotFit):
            await _read(link, request.warm_up(text))


async def count(link: ServerConnection, request: Request) -> int | None:
    """The server's count of a prompt whose reply ended without one."""
    short = request.with_options(num_predict=1)
    return (await _send(link, short.path, short.body)).get("prompt_eval_count")


async def _read(link: ServerConnection, request: Request) -> None:
    tokens = (await _send(link, request.path, request.body)).get("prompt_eval_count") or 0
    link.slot = PromptCache(request.model, request.window, request.raw_prompt or "", tokens)


async def _send(link: ServerConnection, path: str, body: bytes) -> Json:
    return [line async for line in (await link.server()).generate(path, body)][-1]
