"""Checking a counter without running the model, by where Ollama starts to drop messages."""

import asyncio
from collections.abc import Awaitable, Callable

from ctxchat.core.records import PromptMessage
from ctxchat.tokens.counter import ModelTokenCounter
from ctxchat.tokens.probes import ALWAYS, Probe

_MARK = "Zq0first0qZ"
_FILLERS = (" a", "1")
"""In any usual vocabulary, one of these is a token that does not merge with itself."""


async def agrees_with_trimming(
    counter: ModelTokenCounter, limit: int, render: Callable[[Probe], Awaitable[str | None]]
) -> bool:
    """Whether the server keeps a chat that we count as `limit` tokens, and trims one token more.

    `render` must leave trimming on. It counts without the token that starts a text, so nothing is
    learned of a template that writes such a token itself, which some engines then double.
    """
    opening = counter.render([PromptMessage("user", "Hi")])
    if counter.model.messages or opening.startswith(("<bos>", "<s>", "<|begin", "<|startoftext")):
        return False

    def chat(tokens: int) -> Probe | None:
        def padded(padding: str) -> Probe:
            return (
                PromptMessage("user", _MARK + padding),
                PromptMessage("assistant", "ok"),
                *ALWAYS[0],
            )

        wanted = tokens + counter.added
        chats = (padded(filler * (wanted - counter.prompt(padded("")))) for filler in _FILLERS)
        return next((each for each in chats if counter.prompt(each) == wanted), None)

    for tokens, kept in ((limit, True), (limit + 1, False)):
        messages = await asyncio.to_thread(chat, tokens)
        rendered = messages and await render(messages)
        if not rendered or (_MARK in rendered) != kept:
            return False
    return True
