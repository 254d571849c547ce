"""Rendering and counting a client's messages, by the server where that is needed and harmless."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from ctxchat.context.counter import COUNTED_WHOLE
from ctxchat.core.records import PromptMessage
from ctxchat.core.request import Request
from ctxchat.tokens.counter import ModelTokenCounter

PICTURES = "a picture's cost is known only to the server"


class NotRendered(Exception):
    """The message completes “Counts are estimated because”."""


Render = Callable[[Request], Awaitable[str]]
"""Raises `NotRendered`."""


@dataclass(frozen=True)
class Prompt:
    text: str
    tokens: int
    why_estimated: str = ""
    faithful: bool = True
    """The text is the server's, and not only like it."""


@dataclass(frozen=True)
class Prompts:
    """Makes prompts of a request's tools and settings, with any of its messages."""

    request: Request
    counter: ModelTokenCounter
    render: Render

    async def of(self, messages: Sequence[PromptMessage]) -> Prompt:
        request, counter, why = self.request, self.counter, ""
        if request.raw_prompt is not None:
            return await asyncio.to_thread(_counted, request.raw_prompt, (), counter)
        if not await asyncio.to_thread(is_predictable, request, messages, counter):
            try:
                text = await self.render(replace(request, messages=tuple(messages)))
                return await asyncio.to_thread(_counted, text, messages, counter)
            except NotRendered as error:
                why = str(error)
        return await asyncio.to_thread(local_prompt, request, messages, counter, why)

    def costs(self, messages: Sequence[PromptMessage]) -> list[int]:
        """About what each message adds."""
        return [self.counter.whole_message(message) for message in messages]


def local_prompt(
    request: Request, messages: Sequence[PromptMessage], counter: ModelTokenCounter, why: str
) -> Prompt:
    """By the counter alone. `why` says why that is an estimate, unless it `is_predictable`."""
    text, tokens = counter.render(messages, request.tools), counter.prompt(messages, request.tools)
    return Prompt(text, tokens, why or _doubt(text, tokens, messages, counter), faithful=not why)


def is_predictable(
    request: Request, messages: Sequence[PromptMessage], counter: ModelTokenCounter
) -> bool:
    """Whether the chat has the plain shape that the counter has learned the template for."""
    turns = messages[1:] if messages and messages[0].role == "system" else messages
    return (
        counter.template_known
        and not request.tools
        and len(turns) % 2 == 1
        and all(
            message.role == ("user", "assistant")[number % 2]
            and message.content.strip()
            and not (message.tool_calls or message.thinking or "</think>" in message.content)
            for number, message in enumerate(turns)
        )
    )


def _counted(text: str, messages: Sequence[PromptMessage], counter: ModelTokenCounter) -> Prompt:
    pictures = sum(len(message.images) for message in messages)
    tokens = counter.rendered(text) + pictures * counter.picture()
    return Prompt(text, tokens, _doubt(text, tokens, messages, counter))


def _doubt(
    text: str, tokens: int, messages: Sequence[PromptMessage], counter: ModelTokenCounter
) -> str:
    if any(message.images for message in messages):
        return PICTURES
    huge = any(len(message.content) > COUNTED_WHOLE for message in messages) or not messages
    if huge and len(text) > COUNTED_WHOLE and tokens > (counter.model.max_window or tokens):
        return "a text larger than the model's largest context limit is counted only in part"
    return counter.why
