"""Getting the token counter of a model whose server tokenizes on request."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256

from ctxchat.backends.base import Backend
from ctxchat.backends.errors import BackendError, Unavailable
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Request
from ctxchat.tokens.counter import ModelTokenCounter
from ctxchat.tokens.framing import UnknownTemplate, learn_framing, plain_framing
from ctxchat.tokens.served import served_tokenizer

CHARACTERS_PER_TOKEN = 16
"""More than any text has. One that is longer than the window at this rate cannot be sent."""

_LONE = (PromptMessage("user", "Hi"),)
_CHECK = (
    PromptMessage("system", " Be brief.\n"),
    PromptMessage("user", "\nIt's 12345:\n\n  f(x) "),
    PromptMessage("assistant", " 你好 ñ\n"),
    PromptMessage("user", "ok"),
)


async def load_served(server: Backend, model: ModelInfo, request: Request) -> ModelTokenCounter:
    """Nothing is cached on disk, since these probes run no model and take moments."""

    async def render(messages: Sequence[PromptMessage]) -> str:
        try:
            rendered = await server.render(replace(request, messages=tuple(messages)))
        except Unavailable:
            raise
        except BackendError:  # A template may refuse a probe, such as an empty system prompt.
            rendered = None
        if rendered is None:
            raise UnknownTemplate
        return rendered

    framing, sample = None, ""
    with suppress(UnknownTemplate):
        sample = await render(_LONE)
        framing = await learn_framing(render)
    longest = (model.max_window or request.window) * CHARACTERS_PER_TOKEN
    tokenizer = await served_tokenizer(server, model, sample, longest)
    identity = model.name, model.digest, model.size, server.product, framing
    name = f"served:{sha256(repr(identity).encode()).hexdigest()[:24]}"
    counter = ModelTokenCounter(
        model, tokenizer, framing or plain_framing(model), name, template_known=bool(framing)
    )
    # The fixed texts that history and the draft are measured against.
    texts = [
        "a",
        *("".join(counter.framed(r, t)) for r in ("user", "assistant") for t in ("", "a")),
    ]
    chats = [_CHECK, _LONE, (PromptMessage("system", ""), *_LONE), (PromptMessage("user", ""),)]
    await tokenizer.learn(server, [*texts, *map(counter.render, chats)])
    if framing is None:
        return replace(counter, adds_up=False)
    differences = {
        await server.count(replace(request, messages=chat)) - counter.prompt(chat)
        for chat in (_CHECK, _LONE)
    }
    return replace(counter, added=max(differences), adds_up=len(differences) == 1)
