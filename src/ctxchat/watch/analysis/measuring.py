"""The figures of one call: its window, its tokens and what the server left of them."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ctxchat.backends.base import Backend
from ctxchat.backends.default_window import DefaultWindows
from ctxchat.backends.routes import ClientRequest
from ctxchat.backends.routes.answers import ServerAnswer
from ctxchat.backends.routes.mirror import Extras, as_sent, extras_of, mirrored
from ctxchat.backends.trimming import Trimming
from ctxchat.core.model import ModelInfo
from ctxchat.core.records import Count
from ctxchat.core.request import Request
from ctxchat.tokens.counter import UNCHECKED, ModelTokenCounter
from ctxchat.tokens.measure import NotAsked, Rendering, measure, render_on
from ctxchat.watch.analysis.forms import Forms
from ctxchat.watch.analysis.guard import LoadFlags, ProbeGuard, Traffic
from ctxchat.watch.analysis.models import Models
from ctxchat.watch.analysis.outcome import (
    OllamaPrediction,
    Outcome,
    Window,
    checked,
    untrimmed,
    with_gaps,
)
from ctxchat.watch.exchange import Exchange


@dataclass(frozen=True)
class Measurement:
    counter: ModelTokenCounter
    window: Window
    outcome: Outcome
    sent: int
    """The tokens of the request as the client wrote it."""
    why_estimated: str


class Measurer:
    def __init__(
        self, server: Backend, models: Models, pending: Callable[[], Sequence[Exchange]]
    ) -> None:
        self._server, self._models = server, models
        self._traffic = Traffic(server, pending)
        self._defaults = DefaultWindows()

    async def measure(
        self, exchange: Exchange, forms: Forms, answer: ServerAnswer, *, saved: bool
    ) -> Measurement:
        """Raises `BackendError` if the server cannot describe the model."""
        model = await self._models.describe(forms.served.request.model)
        if rules := self._server.trimming:
            guard = self._guard(exchange, forms, model, saved=saved)
            measured = await self._on_ollama(forms, answer, guard, rules)
        else:
            measured = await self._on_other(forms, answer, model)
        outcome = await asyncio.to_thread(
            with_gaps, measured.outcome, forms.served, measured.counter
        )
        return replace(measured, outcome=outcome)

    async def window(self, exchange: Exchange, forms: Forms) -> Window:
        """The context limit that Ollama gave a call."""
        model = await self._models.describe(forms.served.request.model)
        return await self._window(forms, self._guard(exchange, forms, model, saved=False))

    def _guard(
        self, exchange: Exchange, forms: Forms, model: ModelInfo, *, saved: bool
    ) -> ProbeGuard:
        return ProbeGuard(
            server=self._server,
            model=model,
            load_flags=LoadFlags.of(forms.served, self._server),
            call=exchange.id,
            traffic=self._traffic,
            saved=saved,
        )

    async def _window(self, forms: Forms, guard: ProbeGuard) -> Window:
        model = guard.model
        if model.remote or model.never_trims:
            return Window(model.max_window)
        return await guard.window(mirrored(forms.served, self._server, model), self._defaults)

    async def _on_ollama(
        self, forms: Forms, answer: ServerAnswer, guard: ProbeGuard, rules: Trimming
    ) -> Measurement:
        model, extras = guard.model, extras_of(forms.served)
        request = mirrored(forms.served, self._server, model)
        window = await self._window(forms, guard)
        size, count = window.size or 0, answer.usage.prompt_tokens
        limit = rules.drop_limit(window.asked, size) if window.asked == size else 0
        counter = await self._models.counter(model, request, guard, limit)
        if model.remote or model.never_trims:
            outcome = untrimmed(await measure(request, counter, guard.render), None)
        elif not forms.served.truncates:
            outcome = untrimmed(await measure(request, counter, guard.render), size - rules.spare)
        elif window.why_estimated and count and count > size:
            # The guess at the window was too low, and nothing is known of the real one.
            window = Window(None)
            outcome = untrimmed(await measure(request, counter, guard.render), None)
        else:
            outcome = await OllamaPrediction(
                request, counter, guard.render, rules, window, extras
            ).outcome(count)
        if count and outcome.why_estimated == UNCHECKED and outcome.prompt.prompt is not None:
            counter = await asyncio.to_thread(counter.confirmed, outcome.prompt.prompt, count)
            self._models.update(request, counter)
            outcome = replace(outcome, why_estimated=counter.why)
        why = outcome.why_estimated or _why_uncountable(extras) or window.why_estimated
        outcome = replace(outcome, why_estimated=why)
        outcome = checked(outcome, answer, counts_cached=self._server.counts_cached_tokens)
        own = None
        if forms.rewritten:
            client = forms.client.request
            whole = replace(request, messages=client.messages, tools=client.tools)
            own = await measure(whole, counter, guard.render)
        return _measurement(counter, window, outcome, own)

    async def _on_other(self, forms: Forms, answer: ServerAnswer, model: ModelInfo) -> Measurement:
        """A server other than Ollama drops nothing, and needs one token for the reply."""
        request = mirrored(forms.served, self._server, model)
        counter = await self._models.counter(model, request, None)
        prompt = await self._counted(forms.served, counter)
        outcome = untrimmed(prompt, model.max_window and model.max_window - 1)
        outcome = checked(outcome, answer, counts_cached=self._server.counts_cached_tokens)
        own = await self._counted(forms.client, counter) if forms.rewritten else None
        return _measurement(counter, Window(model.max_window), outcome, own)

    async def _counted(self, client: ClientRequest, counter: ModelTokenCounter) -> Count:
        async def render(request: Request) -> Rendering:
            if not counter.served:
                raise NotAsked("this server has no way to count a prompt")
            return await render_on(self._server, as_sent(client, request))

        # The client's own fields may change the template, so the server counts every request.
        unsure = replace(counter, adds_up=False)
        return await measure(mirrored(client, self._server, counter.model), unsure, render)


def _why_uncountable(extras: Extras) -> str:
    if extras.earlier_tokens:
        return "`context` holds tokens, which the server splits anew"
    return "the request has a template or a suffix of its own" if extras.own_template else ""


def _measurement(
    counter: ModelTokenCounter, window: Window, outcome: Outcome, own: Count | None
) -> Measurement:
    why = outcome.why_estimated or (own.why_estimated if own else "")
    return Measurement(counter, window, outcome, own.tokens if own else outcome.whole, why)
