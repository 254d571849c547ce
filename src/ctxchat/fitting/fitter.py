"""The fitter, which plans another program's request as it would a turn of our own."""

import asyncio
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, cast

from ctxchat.backends.base import Backend
from ctxchat.backends.errors import Unavailable
from ctxchat.backends.routes import ClientRequest
from ctxchat.backends.routes.tool_lists import required_tools
from ctxchat.config.file import Config
from ctxchat.context.plan import Plan
from ctxchat.context.wording import paragraphs
from ctxchat.core.blocks import Block
from ctxchat.core.display import one_line, some_of
from ctxchat.core.errors import DoesNotFit
from ctxchat.core.limits import FAR_TOO_LARGE, MIN_ROOM, check_size
from ctxchat.core.model import Limits, limits_for, request_for
from ctxchat.core.options import LOADING_OPTIONS
from ctxchat.core.paths import Paths
from ctxchat.core.records import Count, Draft
from ctxchat.core.request import Request
from ctxchat.core.settings import THINK_LEVELS, Settings, ThinkLevel
from ctxchat.fitting.client_models import ClientModels
from ctxchat.fitting.known import KnownConversation, KnownConversations
from ctxchat.fitting.outputs import SPEAKERS, conversation_of
from ctxchat.fitting.rewriting import NO_DRAFT, Rewriter, Rewritten, as_read, left_out_of
from ctxchat.models.connection import Model, ServerConnection
from ctxchat.models.embedders import Embedders
from ctxchat.models.events import Emit, Notice, Reporter
from ctxchat.models.job import Job, Permissions, Priority
from ctxchat.models.owner import Owner
from ctxchat.planning.measuring import count, learn_about_tools, within_budget
from ctxchat.planning.planner import Planner
from ctxchat.planning.saved import Saved
from ctxchat.store.store import Store

TRIMMING_SETTINGS = ("strategy", "budget", "last", "recall", "embed_model", "tokenizer")
"""Those that are ours to choose. The others are the request's own."""
NOTHING_TRIMMED = "nothing is trimmed: the request fits"


@dataclass(frozen=True)
class Fit:
    request: Rewritten
    model: str
    limits: Limits
    count: Count
    sentence: str = NOTHING_TRIMMED
    added: Sequence[Block] = ()
    """The summary and the passages."""


class Fitter:
    """Fits requests for one server. On disk it keeps only what it learns of a model's tokens."""

    def __init__(self, paths: Paths, config: Config, memos: Store) -> None:
        self._memos = memos
        self._connection = connection = ServerConnection(paths, config, memos, paths.cache)
        self._permissions = Permissions(connection, background=False)
        self._embedders = embedders = Embedders(connection, config.delays.for_vectors)
        self._known = KnownConversations(lambda reporter: Planner(embedders, reporter, Saved()))
        self._models = ClientModels(connection)

    @classmethod
    async def open(cls, paths: Paths, config: Config) -> Self:
        """It connects when it is first used."""
        return cls(paths, config, await Store.scratch(paths.database))

    async def close(self) -> None:
        self._embedders.close()
        await self._connection.close()
        await self._memos.close()

    async def server(self) -> Backend:
        return await self._connection.server()

    async def fit(
        self,
        client: ClientRequest,
        settings: Settings,
        emit: Emit,
        *,
        server_window: bool = False,
        only_if_needed: bool = False,
        choose_tools: bool = False,
    ) -> Fit:
        """Raises `DoesNotFit` if not even the draft alone fits the window.

        The window is the request's own, else with `server_window` the one that the server gives
        it, else that of the settings. With `only_if_needed` the budget is by default all that the
        window allows, and a request within it is left alone, whatever the strategy. Tools are left
        out with `choose_tools`, and with `only_if_needed` if they leave no room for the draft.
        """
        messages = client.request.messages
        conversation = conversation_of(messages)
        settings = _settings_for(client, conversation, settings)
        job = self._job(Reporter("", emit))
        if odd := {message.role for message in messages} - {*SPEAKERS, "system"}:
            roles = some_of([repr(one_line(role, 30)) for role in sorted(odd)], 3)
            text = f"Messages with an unknown role ({roles}) are always kept, like the system's."
            job.owner.reporter.notice(text, "warning")
        try:
            model, settings = await self._models.find(
                job, client, settings, server_window=server_window
            )
            if only_if_needed:
                settings = _using_whole_window(settings, model)
            limits = limits_for(settings, model.info)
            if only_if_needed or not conversation:
                whole = await self._whole(job, client, settings, model)
                if not conversation or _most_tokens(whole, model) <= limits.budget:
                    return _checked(whole, model)
            # Two users' chats may open alike, so the system prompt tells them apart too.
            scope = model.info.name, settings.strategy, limits, settings.system
            said = list(conversation.values())
            has_thinking = any(message.thinking for message in said)
            if has_thinking and not await self._models.writes_thinking(job, model, settings):
                said = [replace(message, thinking="") for message in said]
            known = self._known.find(scope, said)
            given = known.given
            async with known.lock:
                known.listener = emit
                known.update(given)
                fit = await self._trimmed(
                    known,
                    client,
                    list(conversation),
                    settings,
                    model,
                    only_if_needed=only_if_needed,
                    choose_tools=choose_tools,
                )
                return _checked(fit, model)
        except Unavailable:
            await self._connection.reset()
            raise
        finally:
            job.owner.reporter.show(None)
            self._known.forget_oldest()

    def _job(self, reporter: Reporter) -> Job:
        """A call to `fit` counts as a send, and waits for nothing."""
        return Job(Owner(reporter), Priority.SEND, self._connection, self._permissions)

    async def _whole(
        self, job: Job, client: ClientRequest, settings: Settings, model: Model
    ) -> Fit:
        limits = limits_for(settings, model.info)
        request = request_for(settings, model.info, as_read(client, await self.server()))
        rough = await asyncio.to_thread(model.counter.prompt, request.messages, request.tools)
        if rough > FAR_TOO_LARGE * limits.window:
            tokens = Count(rough, model.counter.why_estimated(request.messages, request.tools))
        else:
            tokens = await count(request, model, job)
        return Fit(Rewritten.unchanged(client), model.info.name, limits, tokens)

    async def _trimmed(
        self,
        known: KnownConversation,
        client: ClientRequest,
        spoken: list[int],
        settings: Settings,
        model: Model,
        *,
        only_if_needed: bool,
        choose_tools: bool,
    ) -> Fit:
        """`spoken` has the position in the request of each of the conversation's messages."""
        planner, job, server = known.planner, self._job(known.reporter), await self.server()
        messages = known.messages
        asked = next((at for at in reversed(range(len(messages))) if messages[at].opens_turn), None)
        if asked is None:
            asked, draft, spoken = 0, Draft(steps=messages), [NO_DRAFT, *spoken]
        else:
            draft = replace(messages[asked].as_draft, steps=messages[asked + 1 :])
        check_size(draft.text)
        gather = partial(
            planner.context,
            known.branch(asked),
            draft,
            settings,
            model,
            job,
            pinned_tools=required_tools(client),
        )
        context = await gather(may_choose_tools=choose_tools)
        if only_if_needed and context.tools and context.room < context.draft_tokens:
            context = await gather(may_choose_tools=True)
        if await learn_about_tools(context, model, job):
            context = await gather(may_choose_tools=context.may_choose_tools)
        try:
            context, summary = await planner.catch_up(context, job)
        finally:
            known.reporter.show(None)
        known.summaries += [summary] if summary else []

        rewriter = Rewriter(client, spoken, server)

        def sent_as(plan: Plan) -> Request:
            # A plan repairs roles and escapes control tokens, but kept messages go as they came.
            messages = as_read(rewriter.apply(plan).client, server)
            request, left_out = request_for(settings, model.info, messages), left_out_of(plan)
            return replace(request, tools=tuple(t for t in request.tools if t.name not in left_out))

        if known.held_back:
            context = replace(context.under(settings.strategy), held_back=known.held_back)
        plan = await within_budget(await planner.plan(context, model, job), model, job, sent_as)
        # Holding back the same next time keeps the steps of trimming where they are.
        known.held_back = min(plan.context.held_back, plan.limits.budget // 8)
        planner.report_fault(plan)
        fit = Fit(
            rewriter.apply(plan),
            model.info.name,
            plan.limits,
            Count(plan.tokens, plan.why_estimated),
            plan.sentence,
            [
                block
                for block in plan.blocks.chosen
                if block.kind in ("summary", "ledger", "passage")
            ],
        )
        if plan.over_budget and not plan.excess:
            text = (
                f"The system prompt, the tools and the last message are {plan.tokens:,} tokens, "
                f"and the budget is {plan.limits.budget:,}, so they are sent without any history."
            )
            known.reporter.notice(text, "warning")
        return fit


def _settings_for(client: ClientRequest, conversation: Container[int], ours: Settings) -> Settings:
    """Our settings for trimming, and the request's own for all that decides its prompt."""
    request = client.request
    system = [m.content for at, m in enumerate(request.messages) if at not in conversation]
    definitions = ", ".join(tool.definition for tool in request.tools)
    return Settings(
        **{name: getattr(ours, name) for name in TRIMMING_SETTINGS},
        model=request.model or ours.model,
        num_ctx=request.window or ours.num_ctx,
        max_reply=request.max_reply,
        system=paragraphs(system) if system else None,
        think=bool(request.think),
        think_level=cast(ThinkLevel, request.think) if request.think in THINK_LEVELS else None,
        options={name: value for name, value in request.options if name in LOADING_OPTIONS},
        keep_alive=request.keep_alive,
        tools=f"[{definitions}]" if definitions else None,
    )


def _using_whole_window(settings: Settings, model: Model) -> Settings:
    window = limits_for(settings, model.info).window
    # Many programs name a reply limit far past any window, and do not mean to keep that room.
    if settings.max_reply and settings.max_reply > window // 2:
        settings = replace(settings, max_reply=None)
    reserve = limits_for(settings, model.info).reserve
    return replace(settings, budget=settings.budget or window - reserve)


def _most_tokens(fit: Fit, model: Model) -> int:
    """The count, with the margin that an estimate needs."""
    return fit.count.tokens + model.counter.margin(fit.count.tokens)


def _checked(fit: Fit, model: Model) -> Fit:
    excess = _most_tokens(fit, model) + MIN_ROOM - fit.limits.window
    if excess <= 0:
        return fit
    raise DoesNotFit(
        f"The request is {'~' if fit.count.why_estimated else ''}{fit.count.tokens:,} tokens and "
        f"the context limit is {fit.limits.window:,}: {excess:,} too many to leave room for a "
        "reply.",
        "Use a larger context limit, a strategy that trims, "
        "or a shorter last message or system prompt.",
    )


def notices_into(found: list[str]) -> Emit:
    """A listener that keeps the text of each notice."""
    return lambda event: found.append(event.text) if isinstance(event, Notice) else None
