"""One call to the model: kept before it goes, its phase shown, its result learned from."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Literal

from ctxchat.backends.errors import BackendError, ModelMissing, NotOllama, Unreachable
from ctxchat.backends.ollama.client import Json, same_model
from ctxchat.chat.connection import Model, ServerConnection
from ctxchat.chat.events import Activity, Phase
from ctxchat.chat.prompt_cache import UNKNOWN, Forecast, PromptCache
from ctxchat.context.request import Request
from ctxchat.core.errors import StoreError
from ctxchat.core.records import Call, State, Usage
from ctxchat.store.calls import Calls

SLICE_S = 0.6
"""A cancelled call still finishes its batch, so a warm-up can delay a send by one slice."""
GRAIN = 12
FIRST_SLICE = 64
WORTH_WARMING = 24

OnText = Callable[[str, str], Awaitable[None]]
"""Receives each new piece of the reply and of its thinking."""


@dataclass
class Answer:
    """Filled in as the reply streams, so that it is whole up to a stop or a fault."""

    usage: Usage = field(default_factory=Usage)
    text: str = ""
    thinking: str = ""
    state: State = "streaming"
    call_id: int | None = None


@dataclass(frozen=True)
class ModelCall:
    link: ServerConnection
    model: Model
    strategy: str
    calls: Calls
    chat_id: str
    show: Callable[[Activity | None], None]

    async def ask(
        self,
        kind: Literal["reply", "summary"],
        request: Request,
        answer: Answer,
        on_text: OnText | None = None,
    ) -> None:
        """Stream the answer to `request`. `answer.usage` brings our prediction with it."""
        model, prompt = self.model, self.model.counter.render(request.messages)
        tokens = answer.usage.predicted or 0
        forecast = self.link.forecast(model, request, prompt, tokens)
        answer.call_id = await self._keep(kind, request, answer.usage)
        waiting = asyncio.create_task(self._show_wait(kind, request, forecast))
        started = time.monotonic()
        phase: Phase | None = None

        async def take(line: Json) -> None:
            nonlocal phase
            message = line["message"] if isinstance(line.get("message"), dict) else {}
            text, thinking = _text(message.get("content")), _text(message.get("thinking"))
            if line.get("done"):
                answer.state = "length" if line.get("done_reason") == "length" else "complete"
                answer.usage = _counted(answer.usage, line)
            if not (text or thinking):
                return
            if answer.usage.first_token_s is None:
                answer.usage = replace(answer.usage, first_token_s=time.monotonic() - started)
            answer.text += text
            answer.thinking += thinking
            if kind == "reply" and phase != (now := _phase(text)):
                waiting.cancel()
                self.show(Activity(phase := now))
            if on_text:
                await on_text(text, thinking)

        try:
            await self._stream(request, take)
        except BaseException as error:
            if answer.state == "streaming":
                answer.state = "cut_off" if isinstance(error, Exception) else "stopped"
            raise
        finally:
            waiting.cancel()
            answer.usage = replace(answer.usage, total_s=time.monotonic() - started)
            self._learn(request, prompt, answer, forecast)
            with suppress(StoreError):
                await asyncio.shield(self.calls.set_usage(answer.call_id, answer.usage))

    async def warm(self, request: Request, phase: Phase = "warming") -> None:
        """Have the server read all but the last message, in slices short enough to interrupt."""
        model, link = self.model, self.link
        if not link.slot.serves(request):
            self.show(Activity("loading", estimate_s=model.speeds.load_s))
            await self._read(request.warm_up(""), 0, keep=False)
        if any(wire.images for wire in request.messages):
            return  # A raw prompt cannot stand for pictures.
        pieces = await asyncio.to_thread(model.counter.slices, request.messages, GRAIN)
        whole, ends = "".join(pieces), list(accumulate(map(len, pieces)))
        done = link.slot.shared(request, model.info, whole)
        unread = model.counter.text(whole[done:])
        if unread < WORTH_WARMING:
            return
        self.show(Activity(phase, unread, model.speeds.reading_time(unread)))
        overhead = 0.0
        while left := [end for end in ends if end > done]:
            # Each call tokenizes the whole prefix again, which takes Gemma a second or more. So
            # does a send, while the slice that it interrupted is finished.
            seconds = max(1.5 * overhead, SLICE_S)
            size = max(model.speeds.read * seconds, 2 * GRAIN) if model.speeds.read else FIRST_SLICE
            per_piece = unread / len(left)
            taken = max(int(size / max(per_piece, 1)), 1)
            end = left[-1] if len(left) <= taken * 1.3 else left[taken - 1]
            tokens = model.counter.text(whole[done:end])
            # Only the whole prefix is kept for inspection: each slice is a start of it.
            overhead = await self._read(request.warm_up(whole[:end]), tokens, keep=end == left[-1])
            done, unread = end, unread - tokens

    async def _read(self, request: Request, unread: int, *, keep: bool) -> float:
        """Returns the seconds that the call took beyond reading."""
        started, text = time.monotonic(), request.raw_prompt or ""
        slot = PromptCache(request.model, request.window, text, self.model.counter.text(text))
        try:
            usage = _counted(Usage(), await self._stream(request))
        except asyncio.CancelledError:
            if text:
                # The server finishes its batch. A shorter prompt next would have Gemma start over.
                self.link.slot = slot
            raise
        usage = replace(usage, total_s=(total := time.monotonic() - started))
        self.model.speeds = self.model.speeds.after(usage, unread)
        self.link.slot = replace(slot, used=time.time())
        if keep:
            with suppress(StoreError):
                await self._keep("warm-up", request, usage)
        return total - (usage.read_s or total)

    async def _stream(
        self, request: Request, take: Callable[[Json], Awaitable[None]] | None = None
    ) -> Json:
        """Hand each line to `take`, and return the last."""
        server = await self.link.server()
        try:
            async with aclosing(server.generate(request.path, request.body)) as lines:
                async for line in lines:
                    if take:
                        await take(line)
        except (Unreachable, NotOllama, ModelMissing):
            await self.link.reset()
            raise
        return line

    async def _keep(
        self, kind: Literal["reply", "summary", "warm-up"], request: Request, usage: Usage
    ) -> int:
        call = Call(0, kind, request.path, request.model, self.strategy, request.window, 0, usage)
        return (await self.calls.add(self.chat_id, call, request.body)).id

    async def _show_wait(self, kind: str, request: Request, forecast: Forecast) -> None:
        speeds = self.model.speeds
        reading = speeds.waiting_time(forecast.unread)
        if kind == "summary":
            writing = speeds.writing_time(dict(request.options)["num_predict"])
            self.show(Activity("summarizing", estimate_s=writing and writing + (reading or 0)))
            return
        if forecast.loads_model:
            self.show(Activity("loading", estimate_s=speeds.load_s))
            with suppress(BackendError):
                while not await is_loaded(self.link, request):
                    await asyncio.sleep(0.5)
        self.show(Activity("reading", forecast.unread, reading))

    def _learn(self, request: Request, prompt: str, answer: Answer, forecast: Forecast) -> None:
        model, usage = self.model, answer.usage
        if usage.prompt_tokens is None and not (answer.text or answer.thinking):
            self.link.slot = replace(self.link.slot, text="", tokens=0)
            return
        self.link.slot = slot_after(model, request, prompt, answer.text, answer.thinking, usage)
        model.speeds = model.speeds.after(usage, forecast.unread)


def slot_after(
    model: Model, request: Request, prompt: str, text: str, thinking: str, usage: Usage
) -> PromptCache:
    """What the cache holds once a reply has been written."""
    written = model.counter.text(text)
    # A model may spell its reply in other tokens than the tokenizer will, on the next turn.
    same = not thinking and (usage.reply_tokens or -1) - written in (0, 1)
    tokens = (usage.prompt_tokens or usage.predicted or 0) + written
    held = text if same or not model.counter.exact else UNKNOWN
    return PromptCache(request.model, request.window, prompt + held, tokens)


async def is_loaded(link: ServerConnection, request: Request) -> bool:
    return any(
        same_model(entry.get("name", ""), request.model)
        and entry.get("context_length", request.window) == request.window
        for entry in await (await link.server()).loaded()
    )


def _phase(text: str) -> Phase:
    return "writing" if text else "thinking"


def _text(value: object) -> str:
    # JSON can spell half of a surrogate pair, which could be neither stored nor sent again.
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def _counted(usage: Usage, line: Json) -> Usage:
    def number(key: str) -> int | None:
        return value if isinstance(value := line.get(key), int) and value >= 0 else None

    def seconds(key: str) -> float | None:
        return (number(key) or 0) / 1e9 or None

    return replace(
        usage,
        prompt_tokens=number("prompt_eval_count"),
        reply_tokens=number("eval_count"),
        load_s=seconds("load_duration"),
        read_s=seconds("prompt_eval_duration"),
        write_s=seconds("eval_duration"),
    )
