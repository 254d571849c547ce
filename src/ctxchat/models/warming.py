"""Warm-ups: putting the start of a request in the server's prompt cache before it is sent."""

import asyncio
from dataclasses import replace
from itertools import accumulate

from ctxchat.core.errors import StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.records import Usage
from ctxchat.core.request import Request
from ctxchat.models.events import Activity, Phase
from ctxchat.models.model_call import ModelCall
from ctxchat.tokens.framing import is_regular
from ctxchat.tokens.tools import uses_tools

SLICE_S = 0.6
"""A cancelled call still finishes its batch, so a warm-up can delay a send by one slice."""
PIECE_TOKENS = 12
FIRST_SLICE_TOKENS = 64
BATCHED_SLICE_TOKENS = 128
"""llama.cpp reads the end of each prompt apart, and can be ten times slower in batches of under 32
tokens. Slices sized by time alone would shrink to that speed and stay there."""
WORTH_WARMING_TOKENS = 24

_DRAFT = "Zq0draft0qZ"


async def warm(
    call: ModelCall, request: Request, phase: Phase = "warming", opening: str = ""
) -> None:
    """Have the server read all but the last message, in slices short enough to interrupt.

    `opening` is how that message will probably start. It is read too, unless a wrong guess
    would cost the server its whole cache.
    """
    model, counter = call.model, call.model.counter
    if request.unloads or not (await call.connection.server()).can_warm:
        return
    await call.permit(request.window)
    if not call.connection.prompt_cache.serves(request):
        call.owner.reporter.show(Activity("loading", estimate_s=model.speeds.load_s))
        await call.read(request.warm_up(""))
    if any(message.images for message in request.messages):
        return  # A raw prompt cannot stand for pictures.
    steps_back = call.connection.prompt_cache.steps_back(model.info)
    start = await _before_draft(call, request, opening if steps_back else "")
    pieces = await asyncio.to_thread(counter.slices, start, PIECE_TOKENS)
    whole, ends = "".join(pieces), list(accumulate(map(len, pieces)))
    done = call.connection.prompt_cache.shared(request, model.info, whole)
    unread = counter.text(whole[done:])
    # Where the server reports its cache, stepping back in it is cheap, so any start is of use.
    if unread < (1 if call.connection.prompt_cache.is_reported else WORTH_WARMING_TOKENS):
        return
    call.owner.reporter.show(Activity(phase, unread, model.speeds.reading_time(unread)))
    sent, usage = None, Usage()
    try:
        while left := [end for end in ends if end > done]:
            taken = max(int(_slice_tokens(call, usage) / max(unread / len(left), 1)), 1)
            end = left[-1] if len(left) <= taken * 1.3 else left[taken - 1]
            tokens = counter.text(whole[done:end])
            await call.permit(request.window)
            sent, usage = request.warm_up(whole[:end]), Usage()
            usage = await call.read(sent, tokens)
            done, unread = end, unread - tokens
    finally:
        # One record stands for all the slices, since each is a start of the longest.
        if sent:
            with tolerated("recording a warm-up", StoreError):
                await asyncio.shield(call.record("warm-up", sent, usage))


def _slice_tokens(call: ModelCall, last: Usage) -> float:
    # Each call tokenizes the whole prefix again, which takes Gemma a second or more. A slice
    # must outlast that overhead to be worth sending.
    overhead = last.total_s - last.read_s if last.total_s and last.read_s else 0
    speed = call.model.speeds.read
    if not speed:
        return FIRST_SLICE_TOKENS
    batched = call.connection.prompt_cache.is_reported
    least = BATCHED_SLICE_TOKENS if batched else 2 * PIECE_TOKENS
    return max(speed * max(1.5 * overhead, SLICE_S), least)


async def _before_draft(call: ModelCall, request: Request, opening: str) -> str:
    """The prompt up to its last message's text, and `opening`. Empty if that is not known."""
    counter, (*earlier, last) = call.model.counter, request.messages
    messages = (*earlier, replace(last, content=opening + _DRAFT))
    prompt = counter.render(messages) if counter.template_known else None
    if prompt and (uses_tools(messages, request.tools) or not is_regular(messages)):
        prompt = await call.render(replace(request, messages=messages))
    return (prompt or "").rpartition(_DRAFT)[0]
