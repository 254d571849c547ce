"""Putting the server's prompt cache in a known state, outside the time that is measured."""

from contextlib import suppress
from dataclasses import replace

from ctxchat.chat.model_call import ModelCall
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.request import Request

WARM_UP = (
    "~ A warm-up, sent without the chat template so that no measured prompt starts as it does. "
    "The first call after a load is slow, since the weights are paged in and buffers are set up. "
    "The months of the year are January,"
)
WARM_UP_REPLY = 8


async def start_cold(call: ModelCall, request: Request) -> None:
    """Load the model afresh, and run it once on text that no chat shares.

    Overwriting the cache would not do: a server may keep several, and picks the best match.
    """
    if not call.model.info.remote:
        await call.unload(request)
        await call.read(replace(request.warm_up(WARM_UP), max_reply=WARM_UP_REPLY))


async def as_if_written(call: ModelCall, request: Request, reply: str) -> None:
    """Leave the cache holding `request` and `reply`, as the next request will spell them.

    The shared history puts another strategy's reply in place of this one's own, and a model may
    write its own in other tokens than the tokenizer's. Either would make one strategy's next step
    pay for reading a reply where another's does not.
    """
    counter = call.model.counter
    if not counter.exact or any(message.images for message in request.messages):
        return
    text = counter.render(request.messages) + counter.defuse(reply)
    if call.connection.prompt_cache.text != text:
        # Another strategy's reply may be longer than the room that this request left.
        with suppress(DoesNotFit):
            await call.read(request.warm_up(text))


async def server_count(call: ModelCall, request: Request) -> int | None:
    """The server's count of a prompt whose reply ended without one."""
    tokens = (await call.read(request.probe())).prompt_tokens
    await call.check_count(request, tokens)
    return tokens
