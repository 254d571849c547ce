"""The analyst, which turns each exchange into a report."""

import asyncio
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cachetools import LRUCache

from ctxchat.backends.base import Backend, plain_name
from ctxchat.backends.errors import BackendError
from ctxchat.backends.routes import UnreadableRequest
from ctxchat.backends.routes.answers import ServerAnswer, read_answer
from ctxchat.backends.routes.mirror import extras_of, mirrored
from ctxchat.context.view import RequestView
from ctxchat.core.blocks import Block
from ctxchat.core.display import one_line
from ctxchat.core.keep_alive import seconds_in
from ctxchat.core.locating import omitted_keywords
from ctxchat.core.log import explained
from ctxchat.core.model import ModelInfo
from ctxchat.core.tools import text_with_calls
from ctxchat.tokens.counter import ModelTokenCounter, estimating_counter
from ctxchat.watch.analysis import differences
from ctxchat.watch.analysis.blocks import shown_blocks
from ctxchat.watch.analysis.cache import cache_broken
from ctxchat.watch.analysis.conversations import Conversations, LastCall, changes
from ctxchat.watch.analysis.findings import (
    Facts,
    about_call,
    about_failure,
    about_fields,
    about_overflow,
)
from ctxchat.watch.analysis.forms import (
    Forms,
    dropped_positions,
    kept_positions,
    read_forms,
)
from ctxchat.watch.analysis.guard import LoadFlags
from ctxchat.watch.analysis.measuring import Measurement, Measurer
from ctxchat.watch.analysis.models import Models
from ctxchat.watch.analysis.outcome import Window
from ctxchat.watch.analysis.view import prompt_of, view_of_exchange
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Finding, Report

USUAL_KEEP_ALIVE_S = 300.0
HELD_PROMPTS, HELD_CHARACTERS = 200, 8_000_000
ASSUMED = "The prompt could not be seen, so it is assumed that the template left nothing out."


class Analyst:
    """Reports on calls. It never runs a model, reloads one or changes how long it is kept."""

    def __init__(
        self,
        server: Backend,
        cache: Path | None,
        pending: Callable[[], Sequence[Exchange]] = tuple,
    ) -> None:
        """`pending` gives the calls that have begun and are not yet reported, oldest first.

        It may include the one being reported. `cache` is the folder for token counters.
        """
        self._server, self._is_ollama = server, server.trimming is not None
        self._models = Models(server, cache)
        self._measurer = Measurer(server, self._models, pending)
        self._conversations = Conversations()
        self._latest: LRUCache[str, LastCall] = LRUCache(8)
        """Each model's last answered call, whose prompt the server's cache holds."""
        self._loadings: LRUCache[str, differences.Loading] = LRUCache(32)
        self._prompts: LRUCache[int, str] = LRUCache(HELD_CHARACTERS, _held_size)

    async def report(self, exchange: Exchange) -> Report:
        """Call it once for each exchange, one at a time. It raises nothing."""
        report, failures = self._blank(exchange), []
        try:
            answer = await asyncio.to_thread(
                read_answer, exchange.route, exchange.answer, exchange.status
            )
            report, failures = _answered(report, exchange, answer), about_failure(exchange, answer)
            forms = await asyncio.to_thread(read_forms, exchange, as_ollama=self._is_ollama)
            report = _titled(report, forms)
            if extras_of(forms.served).render_only:
                report = replace(report, notes=("It only asks for the prompt, and runs no model.",))
            else:
                report = await self._analysed(report, exchange, forms, answer, saved=False)
        except UnreadableRequest as error:
            report = replace(report, findings=(Finding("unreadable", error.problem),))
        except Exception as error:
            cause = explained(error, "the analysis of a call").problem
            report = replace(report, notes=(f"Its tokens are not known. {cause}",))
        if any(finding.code == "failed" for finding in report.findings):
            return report  # The analysis has named the failure with its cause.
        return replace(report, findings=(*report.findings, *failures))

    async def report_saved(self, exchange: Exchange) -> Report:
        """For a request that was never sent. Its model is loaded, if that pushes no other out.

        Raises if the request cannot be read, or the server cannot describe its model.
        """
        forms = await asyncio.to_thread(read_forms, exchange, as_ollama=self._is_ollama)
        report = _titled(self._blank(exchange), forms)
        return await self._analysed(report, exchange, forms, ServerAnswer(), saved=True)

    async def outline(self, exchange: Exchange) -> Report:
        """What can be said of a call before its analysis: its model and its title."""
        forms = await asyncio.to_thread(_readable, exchange, self._is_ollama)
        report = self._blank(exchange)
        return _titled(report, forms) if forms else report

    async def view(
        self,
        exchange: Exchange,
        report: Report,
        before: Exchange | None = None,
        *,
        forwarded: bool = False,
        blocks: Sequence[Block] | None = None,
    ) -> RequestView:
        """The client's request for the panel, or with `forwarded` what our strategy made of it.

        `before` is the exchange of `report.previous`. `blocks` are the call's, if they are known.
        """
        forms, earlier = [
            await asyncio.to_thread(_readable, each, report.as_ollama)
            for each in (exchange, before)
        ]
        if forms is None:
            return view_of_exchange(
                exchange, report, blocks or [], lambda: None, forwarded=forwarded
            )
        model = ModelInfo(report.model, self._server.wire)
        counter = estimating_counter(model, "the model is not known")
        with suppress(BackendError):
            model = await self._models.describe(report.model, fresh=False)
            request = mirrored(forms.served, self._server, model)
            counter = await self._models.counter(model, request, None)
        if blocks is None:
            blocks = await asyncio.to_thread(
                shown_blocks, forms, earlier, report, counter, forwarded=forwarded
            )
        held = self._prompts.get(report.id)
        return view_of_exchange(
            exchange,
            report,
            blocks,
            lambda: held or prompt_of(forms, report, counter),
            forwarded=forwarded,
        )

    def _blank(self, exchange: Exchange) -> Report:
        call, route = exchange.id, exchange.route
        return Report(id=call, route=route, conversation=call, as_ollama=self._is_ollama)

    async def _analysed(
        self, report: Report, exchange: Exchange, forms: Forms, answer: ServerAnswer, *, saved: bool
    ) -> Report:
        request = forms.served.request
        report = replace(report, findings=tuple(about_fields(forms)))
        if not (request.messages or request.raw_prompt):
            if answer.ending and self._is_ollama:
                reloads = await self._loaded(exchange, forms, answer)
                report = replace(report, findings=(*report.findings, *reloads))
            return replace(
                report, notes=("The server found no messages in it, so the model read nothing.",)
            )
        measured = await self._measurer.measure(exchange, forms, answer, saved=saved)
        if measured.outcome.prompt.prompt is not None:
            self._prompts[report.id] = measured.outcome.text_read
        return await asyncio.to_thread(self._reported, report, exchange, forms, answer, measured)

    def _reported(
        self,
        report: Report,
        exchange: Exchange,
        forms: Forms,
        answer: ServerAnswer,
        measured: Measurement,
    ) -> Report:
        outcome, counter, window = measured.outcome, measured.counter, measured.window
        facts = Facts(
            exchange=exchange,
            forms=forms,
            model=counter.model,
            window=window.size,
            outcome=outcome,
            answer=answer,
            reply_tokens=answer.usage.reply_tokens or _written(answer, counter),
            is_ollama=self._is_ollama,
        )
        call = _call(facts)
        link = self._conversations.add(call)
        report = replace(
            report,
            conversation=link.conversation,
            previous=link.before.id if link.before else None,
            changes=changes(link.before, call),
            sent=measured.sent,
            forwarded=outcome.whole if forms.rewritten else None,
            window=window.size,
            why_estimated=measured.why_estimated,
            left_out=forms.left_out,
            notes=(window.note,) if window.note else (),
        )
        request = forms.served.request
        dropped = forms.whole_indexes(dropped_positions(request.messages, outcome.start))
        if not (call.answered or outcome.refused) and exchange.status not in (None, 200):
            # It failed before the model read anything.
            if overflow := about_overflow(facts):
                findings = (*report.findings, *overflow)
                return replace(report, dropped=dropped, start=outcome.start, findings=findings)
            return report
        reload = self._reload(exchange, forms, answer, window, outcome.read)
        latest = self._latest.get(call.model)
        if call.answered:
            self._latest[call.model] = call
        found = [
            *about_call(facts),
            *report.findings,
            differences.no_history(facts, link, call),
            differences.system_changed(facts, link, call),
            reload or cache_broken(facts, link.before, latest, call, counter),
        ]
        if outcome.located:
            omitted = omitted_keywords(outcome.prompt.prompt or "", request.tools)
            report = replace(report, located=True, omitted_keywords=omitted)
        elif not outcome.refused:
            report = replace(report, notes=(*report.notes, ASSUMED))
        return replace(
            report,
            read=outcome.read,
            dropped=dropped,
            start=outcome.start,
            cut=outcome.cut,
            unrendered=outcome.unrendered,
            findings=tuple(filter(None, found)),
        )

    async def _loaded(
        self, exchange: Exchange, forms: Forms, answer: ServerAnswer
    ) -> tuple[Finding, ...]:
        """The findings of a call that only loads or unloads a model."""
        window = await self._measurer.window(exchange, forms)
        reload = self._reload(exchange, forms, answer, window, 0)
        return (reload,) if reload and not forms.served.request.unloads else ()

    def _reload(
        self, exchange: Exchange, forms: Forms, answer: ServerAnswer, window: Window, read: int
    ) -> Finding | None:
        """The finding that this call reloaded its model. Also notes how it left the model."""
        if not self._is_ollama or exchange.status != 200:
            return None
        request = forms.served.request
        name = plain_name(request.model)
        before = self._loadings.get(name)
        kept_s = seconds_in(request.keep_alive or "")
        if kept_s is None:
            kept_s = before.kept_s if before and before.kept_s else USUAL_KEEP_ALIVE_S
        now = differences.Loading(
            call=exchange.id,
            route=exchange.route,
            window=None if window.why_estimated else window.size,
            flags=LoadFlags.of(forms.served, self._server).flags,
            ended=exchange.started + (exchange.total_s or 0),
            kept_s=math.inf if kept_s < 0 else kept_s,
        )
        self._loadings[name] = now
        if not before or not before.kept_s or before.ended + before.kept_s < exchange.started:
            return None
        return differences.reload(request.model, before, now, answer.usage.load_s, read)


def _answered(report: Report, exchange: Exchange, answer: ServerAnswer) -> Report:
    usage = replace(answer.usage, first_token_s=exchange.first_byte_s, total_s=exchange.total_s)
    return replace(
        report,
        reply=answer.text,
        thinking=answer.thinking,
        tool_calls=answer.tool_calls,
        usage=None if exchange.status is None else usage,
    )


def _titled(report: Report, forms: Forms) -> Report:
    request = forms.client.request
    last = text_with_calls(request.messages[-1]) if request.messages else request.raw_prompt or ""
    return replace(report, model=request.model[:200], title=one_line(last))


def _call(facts: Facts) -> LastCall:
    exchange, answer, outcome = facts.exchange, facts.answer, facts.outcome
    request, served = facts.forms.client.request, facts.forms.served.request.messages
    read = tuple(served[p] for p in kept_positions(served, outcome.start))
    return LastCall(
        id=exchange.id,
        client=exchange.client,
        started=exchange.started,
        model=plain_name(request.model),
        messages=request.messages,
        tools=request.tools,
        answered=bool(answer.ending or answer.text or answer.thinking or answer.tool_calls),
        reply=answer.text,
        structured=bool(request.format),
        continues=extras_of(facts.forms.client).continues,
        read_messages=read,
        prompt=outcome.text_read if outcome.located else "",
        read=outcome.read,
    )


def _written(answer: ServerAnswer, counter: ModelTokenCounter) -> int:
    """Our count of the reply's tokens, for a stream without usage."""
    calls = "".join(call.name + call.arguments for call in answer.tool_calls)
    return counter.text(answer.thinking + answer.text + calls)


def _readable(exchange: Exchange | None, as_ollama: bool) -> Forms | None:
    try:
        return read_forms(exchange, as_ollama=as_ollama) if exchange else None
    except UnreadableRequest:
        return None


def _held_size(prompt: str) -> int:
    return min(max(len(prompt), HELD_CHARACTERS // HELD_PROMPTS), HELD_CHARACTERS)
