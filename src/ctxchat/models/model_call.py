"""Calls to one model: each is recorded, its phase shown and its result learned from."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from typing import Literal

from ctxchat.backends.base import Chunk
from ctxchat.backends.errors import BackendError, Unavailable
from ctxchat.core.blocks import Block, to_records
from ctxchat.core.errors import StoreError
from ctxchat.core.log import log, tolerated
from ctxchat.core.records import Call, CallKind, Usage
from ctxchat.core.request import Choices, Request
from ctxchat.core.thinking import opens_thinking
from ctxchat.models.answer import Answer, OnText, with_limit
from ctxchat.models.connection import Model, ServerConnection
from ctxchat.models.events import Activity, Phase
from ctxchat.models.owner import Owner
from ctxchat.models.prompt_cache import CachedPrompt, Forecast, PromptCache

OnChunk = Callable[[Chunk], Awaitable[None]]


@dataclass(frozen=True)
class ModelCall:
    """The ways to call a model for one piece of work. Only `Job.call` makes one."""

    connection: ServerConnection
    owner: Owner
    model: Model
    strategy: str
    permit: Callable[[int], Awaitable[None]]
    """Raises unless the model may run now, with this window."""

    async def ask(
        self,
        kind: Literal["reply", "summary", "cause"],
        request: Request,
        answer: Answer,
        on_text: OnText | None = None,
        *,
        prompt: str | None = None,
        blocks: Iterable[Block] = (),
        activity: Activity | None = None,
    ) -> None:
        """Stream the answer to `request`. `answer.usage` brings our prediction with it.

        `prompt` is the request's rendered text, if that is known. `blocks` are recorded with it.
        `activity` is shown meanwhile, if the call is one step of longer work.
        """
        await self.permit(request.window)
        prompt = prompt or self.model.counter.render(request.messages, request.tools)
        untagged = not request.format and self._may_start_thinking(prompt)
        predicted = answer.usage.predicted
        forecast = self.connection.forecast(self.model, request, prompt, predicted or 0)
        answer.call_id = await self.record(kind, request, answer.usage, blocks)
        waiting = asyncio.create_task(self._show_wait(kind, request, forecast, activity))
        started = time.monotonic()
        shown: Phase | None = None

        async def take(chunk: Chunk) -> None:
            nonlocal shown
            if chunk.ending and chunk.usage:
                answer.state, ours = chunk.ending, answer.usage
                answer.usage = replace(
                    chunk.usage,
                    predicted=ours.predicted,
                    exact=ours.exact,
                    full_tokens=ours.full_tokens,
                    first_token_s=ours.first_token_s,
                )
            answer.tool_calls += chunk.tool_calls
            text, thinking = answer.add(chunk.text, chunk.thinking, may_start_thinking=untagged)
            if not (text or thinking or chunk.text or chunk.tool_calls):
                return
            if answer.usage.first_token_s is None:
                answer.usage = replace(answer.usage, first_token_s=time.monotonic() - started)
            phase: Phase = "writing" if text or chunk.tool_calls else "thinking"
            if kind == "reply" and phase != shown:
                waiting.cancel()
                self._show(Activity(shown := phase))
            if on_text:
                await on_text(text, thinking)

        try:
            await self._stream(request, take)
        except BaseException as error:
            if answer.state == "streaming":
                answer.state = "cut_off" if isinstance(error, Exception) else "stopped"
                # What was held back as a possible tag is text.
                answer.add("", "", may_start_thinking=untagged)
            raise
        finally:
            waiting.cancel()
            answer.usage = replace(answer.usage, total_s=time.monotonic() - started)
            if answer.state == "length":
                own_count = self.model.counter.text(answer.thinking + answer.text)
                answer.usage = with_limit(answer.usage, request, own_count)
            log.info("%s call %s: %s", kind, answer.state, answer.usage)
            self._learn_from_answer(request, prompt, answer, forecast)
            if answer.call_id:
                with tolerated("storing a call's usage", StoreError):
                    await asyncio.shield(self.owner.record_usage(answer.call_id, answer.usage))
        if kind == "reply":
            promised = predicted if answer.usage.exact else None
            await self.check_count(request, answer.usage.prompt_tokens, promised)
            with tolerated("storing the model's speeds", StoreError):
                await self.connection.remember(self.model)

    async def check_count(
        self, request: Request, actual: int | None, promised: int | None = None
    ) -> None:
        """Compare our count with the server's, and stop calling it exact if they differ."""
        model, before = self.model, self.model.counter
        if actual is not None:
            model.counter = await asyncio.to_thread(
                before.observe, request.messages, actual, request.tools, promised
            )
        if before.exact and not model.counter.exact:
            text = f"Counts are estimates from now on: {model.counter.why}."
            self.owner.reporter.notice(text, "warning")

    async def render(self, request: Request) -> str | None:
        """The server's own prompt for a request, if it shows that."""
        server = await self.connection.server()
        with self.connection.residency.calling(server, self.model.info, request.window):
            return await server.render(request)

    @asynccontextmanager
    async def scoring(self) -> AsyncIterator[Callable[[Request], Awaitable[Sequence[Choices]]]]:
        """Gives a function that sends a raw request, and returns the choices for each token.

        The requests continue one prompt, so one record stands for all: the first of them.
        """
        started, sent = time.monotonic(), list[tuple[Request, Usage]]()

        async def places_of(request: Request) -> Sequence[Choices]:
            places: list[Choices] = []

            async def take(chunk: Chunk) -> None:
                places.extend(chunk.places)

            await self.permit(request.window)
            sent.append((request, Usage()))
            sent[-1] = request, await self.read(request, take=take)
            return places

        try:
            yield places_of
        finally:
            if sent:
                request, usage = sent[0]
                usage = replace(usage, total_s=time.monotonic() - started)
                with tolerated("recording a score", StoreError):
                    await asyncio.shield(self.record("cause", request, usage))

    async def read(self, request: Request, unread: int = 0, take: OnChunk | None = None) -> Usage:
        """Send a request for the sake of the server's cache or its figures, not for its answer."""
        started, counter = time.monotonic(), self.model.counter
        text = request.raw_prompt or ""
        if request.messages:
            text = counter.render(request.messages, request.tools)
        try:
            usage = await self._stream(request, take)
        except asyncio.CancelledError:
            if text:
                # The server finishes its batch. A shorter prompt next would have Gemma start over.
                self._learn_cache(request, CachedPrompt(text, counter.text(text)), Usage())
            raise
        self.model.speeds = self.model.speeds.after(usage, unread)
        if text:
            held = CachedPrompt(text, usage.prompt_tokens or counter.text(text))
            self._learn_cache(request, held, usage)
        else:
            self.connection.prompt_cache = self.connection.prompt_cache.for_request(request)
        return replace(usage, total_s=time.monotonic() - started)

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        await self.permit(0)
        await self.record(
            "embedding",
            Request(self.model.info.wire, self.model.info.name, inputs=tuple(texts)),
            Usage(),
        )
        server = await self.connection.server()
        with self.connection.residency.calling(server, self.model.info, 0):
            return await server.embed(self.model.info.name, texts)

    async def unload(self, request: Request) -> None:
        """Have the server drop the request's model from memory, and its cache with it."""
        await (await self.connection.server()).unload(request)
        self.connection.prompt_cache = PromptCache()

    async def _stream(self, request: Request, take: OnChunk | None) -> Usage:
        """Hand each chunk to `take`, and return the server's figures."""
        server = await self.connection.server()
        try:
            with self.connection.residency.calling(server, self.model.info, request.window):
                async with aclosing(server.stream(request)) as chunks:
                    async for chunk in chunks:
                        if take:
                            await take(chunk)
        except Unavailable:
            await self.connection.reset()
            raise
        return chunk.usage or Usage()

    async def record(
        self, kind: CallKind, request: Request, usage: Usage, blocks: Iterable[Block] = ()
    ) -> int | None:
        """Store a call with its owner. Returns its id, if it is kept."""
        call = Call(
            id=0,
            kind=kind,
            path=request.path,
            model=request.model,
            strategy=self.strategy,
            window=request.window,
            created=0,
            usage=usage,
            blocks=to_records(blocks, request),
        )
        return await self.owner.record(call, request.body)

    def _may_start_thinking(self, prompt: str) -> bool:
        """Whether a reply can begin in the middle of thinking, with no opening tag."""
        model = self.model
        return opens_thinking(prompt) or model.info.thinks or not model.counter.template_known

    def _show(self, activity: Activity) -> None:
        self.owner.reporter.show(activity)

    async def _show_wait(
        self, kind: str, request: Request, forecast: Forecast, activity: Activity | None
    ) -> None:
        speeds = self.model.speeds
        reading = speeds.waiting_time(forecast.unread)
        if kind == "cause":
            return  # The experiment shows its own progress.
        if kind == "summary":
            writing = speeds.writing_time(request.max_reply or 0)
            estimate = writing and writing + (reading or 0)
            self._show(activity or Activity("summarizing", estimate_s=estimate))
            return
        if forecast.loads_model:
            self._show(Activity("loading", estimate_s=speeds.load_s))
            with tolerated("watching the model load", BackendError):
                while not await self.connection.is_loaded(request):
                    await asyncio.sleep(0.5)
        self._show(Activity("reading", forecast.unread, reading))

    def _learn_from_answer(
        self, request: Request, prompt: str, answer: Answer, forecast: Forecast
    ) -> None:
        model, connection, usage = self.model, self.connection, answer.usage
        if usage.prompt_tokens is None and not (answer.text or answer.thinking):
            # There is no telling how far the server got, or whether it loaded the model.
            if connection.prompt_cache.serves(request):
                connection.prompt_cache = connection.prompt_cache.holding(CachedPrompt(), usage)
            return
        held = CachedPrompt.answered(prompt, model.counter, answer.text, answer.thinking, usage)
        self._learn_cache(request, held, usage)
        model.speeds = model.speeds.after(usage, forecast.unread)

    def _learn_cache(self, request: Request, held: CachedPrompt, usage: Usage) -> None:
        cache = self.connection.prompt_cache.for_request(request)
        self.connection.prompt_cache = cache.holding(held, usage)
