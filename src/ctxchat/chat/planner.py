"""Feeding `context`: a measured history, the matches for a draft, and threads to work in."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

from ctxchat.chat.connection import Model, ServerConnection
from ctxchat.chat.conversation import Conversation
from ctxchat.chat.recall import Recaller
from ctxchat.context.assemble import assemble
from ctxchat.context.history import History
from ctxchat.context.input import ContextInput
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import strategies
from ctxchat.context.strategies.compact import cost_after_fold, fold_due
from ctxchat.context.strategies.recall import everything_fits
from ctxchat.core.errors import StoreError
from ctxchat.core.records import Draft, Message
from ctxchat.core.settings import Settings
from ctxchat.provision.models.names import model_name


@dataclass(frozen=True)
class Cost:
    """What one strategy would send."""

    tokens: int
    exact: bool
    fits: bool
    at_most: bool = False
    """A bound, because the summary that it would send is not written yet."""

    @classmethod
    def of(cls, plan: Plan) -> "Cost":
        return cls(plan.tokens, plan.exact, not plan.excess)

    def __str__(self) -> str:
        return f"{'≤' if self.at_most else '' if self.exact else '~'}{self.tokens:,}"


class Planner:
    def __init__(self, conversation: Conversation, link: ServerConnection) -> None:
        self.recaller = Recaller(conversation.store)
        self._conversation = conversation
        self._link = link
        self._built: dict[bool, tuple[tuple[object, ...], asyncio.Task[History]]] = {}
        self._costs: dict[int, int] = {}
        self._costs_key = ""

    def replaced_by(self, draft: Draft, instead_of: int | None) -> Message | None:
        """The message whose place the draft takes: the one edited, or its own unanswered self."""
        conversation = self._conversation
        if instead_of is not None:
            return conversation.messages[conversation.index(instead_of)]
        last = conversation.messages[-1] if conversation.messages else None
        return last if last and is_same(last, draft) and not last.excluded else None

    async def context(
        self, draft: Draft, settings: Settings, model: Model, instead_of: int | None = None
    ) -> ContextInput:
        await self._conversation.load()
        history = await self._history(model, self.replaced_by(draft, instead_of))
        return ContextInput(history, settings, model.info, draft)

    async def plan(self, context: ContextInput) -> Plan:
        if context.settings.strategy == "recall":
            context = await self._with_matches(context)
        return await asyncio.to_thread(assemble, context)

    async def costs(self, plan: Plan) -> dict[str, Cost]:
        """What each strategy would cost for the same draft."""
        costs = {}
        for name in strategies():
            other = plan
            if name != plan.strategy:
                other = await self.plan(plan.context.under(name))
            costs[name] = Cost.of(other)
            if (
                other.selection.pending
                and other is not plan
                and (target := fold_due(other.context))
            ):
                bound = max(cost_after_fold(other.context, target), other.tokens)
                costs[name] = replace(costs[name], tokens=bound, at_most=True)
        return costs

    async def _with_matches(self, context: ContextInput) -> ContextInput:
        if context.draft.blank or await asyncio.to_thread(everything_fits, context):
            return context
        connection = self._link.connection
        matches = await self.recaller.matches(
            self._conversation.chat.id,
            context.draft.text,
            connection.server if connection else None,
            context.settings.embed_model and model_name(context.settings.embed_model),
        )
        return replace(context, matches=tuple(matches))

    async def _history(self, model: Model, before: Message | None) -> History:
        """Built once for each state of the chat, however many keystrokes ask for it."""
        c = self._conversation
        state = (c.messages, c.notes, c.summary, model.counter, before)
        built = self._built.get(before is None)
        if (
            not built
            or any(a is not b for a, b in zip(built[0], state, strict=True))
            or (built[1].done() and (built[1].cancelled() or built[1].exception()))
        ):
            built = state, asyncio.create_task(self._build(model, before))
            self._built[before is None] = built
        return await asyncio.shield(built[1])

    async def _build(self, model: Model, before: Message | None) -> History:
        conversation, counter, vision = self._conversation, model.counter, model.info.vision
        messages, notes, summary = conversation.messages, conversation.notes, conversation.summary
        if before:
            messages = messages[: conversation.index(before.id)]
            summary = await conversation.summary_before(before.id)
        key, stored = counter.key + ("+vision" if vision else ""), conversation.store.messages
        if key != self._costs_key:
            self._costs, self._costs_key = await stored.counts(conversation.chat.id, key), key
        known = self._costs
        history = await asyncio.to_thread(
            History,
            messages,
            counter,
            notes=notes,
            summary=summary,
            vision=vision,
            known_tokens=known,
        )
        fresh = {
            message.id: cost
            for message, cost in zip(messages, history.costs, strict=True)
            if message.id not in known and message.state not in ("streaming", "cut_off")
        }
        known.update(fresh)
        if fresh and counter.exact:
            with suppress(StoreError):
                await stored.keep_counts(key, fresh)
        return history


def is_same(message: Message, draft: Draft) -> bool:
    return message.role == "user" and Draft(message.content, message.attachments) == draft
