"""Makes plans for a chat: it gathers what `context` needs, and runs that off the event loop."""

import asyncio
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from ctxchat.chat.connection import Model, ServerConnection
from ctxchat.chat.conversation import is_withdrawn
from ctxchat.chat.draft_files import DraftFiles
from ctxchat.chat.matching import Matcher
from ctxchat.chat.scheduler import Job
from ctxchat.chat.served_counts import learn_messages, served_plan
from ctxchat.chat.setup import ChatSetup
from ctxchat.context.assemble import assemble
from ctxchat.context.counter import TokenCounter
from ctxchat.context.documents.excerpts import wants_matches
from ctxchat.context.documents.oversized import whole_if_within_budget, without_oversized_files
from ctxchat.context.history import History
from ctxchat.context.input import ContextInput
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import strategies
from ctxchat.context.summary.text import tokens_after_fold
from ctxchat.context.tool_forms import reads_tool_messages
from ctxchat.context.tool_trimming import with_short_tools
from ctxchat.core.errors import StoreError
from ctxchat.core.log import tolerated
from ctxchat.core.records import Draft, Message
from ctxchat.core.settings import Settings
from ctxchat.tokens.counter import ModelTokenCounter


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
    def __init__(self, unasked: Job, setup: ChatSetup, connection: ServerConnection) -> None:
        """`unasked` is the job to have text counted with, where no other is given."""
        self._unasked = unasked
        self._conversation = conversation = unasked.conversation
        self._setup = setup
        self._matcher = Matcher(conversation, connection)
        self._draft_files = DraftFiles(conversation.reporter)
        self._built: dict[bool, tuple[tuple[object, ...], asyncio.Task[History]]] = {}
        """The history for a new message and the one for an edit, with what each was built from."""
        self._tokens: dict[int, int] = {}
        """Each message's tokens by its id, under the counter that `_tokens_key` names."""
        self._tokens_key = ""
        self._served: WeakKeyDictionary[TokenCounter, Model] = WeakKeyDictionary()
        """The model behind each counter that has to ask its server."""
        self._reported = ""

    def report(self, fault: str) -> None:
        """Tell of a strategy's failure, unless that is the one last told of."""
        if fault != self._reported:
            self._reported = fault
            self._conversation.reporter.notice(fault, "warning")

    def replaced_by(self, draft: Draft, instead_of: int | None) -> Message | None:
        """The message whose place the draft takes: the one edited, or one that got no reply."""
        conversation = self._conversation
        if instead_of is not None:
            return conversation.messages[conversation.index(instead_of)]
        last = conversation.messages[-1] if conversation.messages else None
        if not last or last.role != "user" or last.excluded:
            return None
        same = last.as_draft.as_passages(False) == draft.as_passages(False)
        return last if same or is_withdrawn(last) else None

    async def context(
        self,
        draft: Draft,
        instead_of: int | None = None,
        settings: Settings | None = None,
        model: Model | None = None,
        job: Job | None = None,
    ) -> ContextInput:
        """The settings and the model are the chat's own, unless given."""
        await self._conversation.load()
        settings, model = settings or self._setup.settings, model or self._setup.model
        replaced = self.replaced_by(draft, instead_of)
        history = await self._history(model, replaced, job or self._unasked)
        context = ContextInput(history, settings, model.info, draft)
        if draft.passage_files and not (replaced and repeats(draft, replaced)):
            context = await asyncio.to_thread(whole_if_within_budget, context)
        return await _shortened(context)

    async def plan(
        self, context: ContextInput, job: Job | None = None, *, wait: bool = True
    ) -> Plan:
        """Without a `job` to embed the draft, it is matched by its words alone.

        `wait` says whether to wait until the whole chat is indexed.
        """
        strategy = strategies()[context.settings.strategy]
        context = await _shortened(context)
        if context.draft.passage_files:
            context = await self._draft_files.with_matches(context)
        if await asyncio.to_thread(
            lambda: wants_matches(context) or strategy.needs_matches(context)
        ):
            embed_model = _embed_model(context.settings)
            context = await self._matcher.with_matches(context, embed_model, job, wait=wait)
        if model := self._served.get(context.history.counter):
            return await served_plan(context, model, job or self._unasked)
        return await asyncio.to_thread(assemble, context)

    async def index(self) -> None:
        await self._matcher.index()

    async def embed_history(self, settings: Settings, job: Job) -> None:
        if (embed_model := _embed_model(settings)) and self._conversation.stored:
            await self._matcher.embed_history(embed_model, settings.strategy, job)

    async def alternatives(self, plan: Plan, *, wait: bool = True) -> dict[str, Plan]:
        return {
            name: plan
            if name == plan.strategy
            else await self.plan(plan.context.under(name), wait=wait)
            for name in strategies()
        }

    async def costs(self, plan: Plan, *, wait: bool = True) -> dict[str, Cost]:
        costs = {}
        for name, other in (await self.alternatives(plan, wait=wait)).items():
            costs[name] = Cost.of(other)
            waits = other.selection.pending and other is not plan
            if waits and (target := strategies()[name].fold_due(other.context)):
                bound = max(tokens_after_fold(other.context, target), other.tokens)
                costs[name] = replace(costs[name], tokens=bound, at_most=True)
        return costs

    async def _history(self, model: Model, before: Message | None, job: Job) -> History:
        """Built once for each state of the chat, however many keystrokes ask for it."""
        conversation, counter = self._conversation, model.counter
        if counter.served and not job.may_show(model, draft=False):
            counter = counter.withheld
        elif counter.served:
            self._served[counter] = model
        state = (
            conversation.messages,
            conversation.notes,
            conversation.summary,
            counter,
            before,
        )
        built = self._built.get(before is None)
        if (
            not built
            or any(a is not b for a, b in zip(built[0], state, strict=True))
            or (built[1].done() and (built[1].cancelled() or built[1].exception()))
        ):
            built = state, asyncio.create_task(self._build(model, counter, before, job))
            self._built[before is None] = built
        return await asyncio.shield(built[1])

    async def _build(
        self, model: Model, counter: ModelTokenCounter, before: Message | None, job: Job
    ) -> History:
        conversation, vision = self._conversation, model.info.vision
        messages, notes, summary = conversation.messages, conversation.notes, conversation.summary
        if before:
            messages = messages[: conversation.index(before.id)]
            summary = await conversation.summary_versions.in_force(messages)
        key, stored = counter.key + ("+vision" if vision else ""), conversation.store.messages
        if key != self._tokens_key:
            self._tokens, self._tokens_key = await stored.counts(conversation.chat.id, key), key
        known, uncounted = self._tokens, set()
        if counter.served:
            uncounted = await learn_messages([m for m in messages if m.id not in known], model, job)
        history = await asyncio.to_thread(
            History,
            messages,
            counter,
            notes=notes,
            summary=summary,
            vision=vision,
            tools_as_text=not reads_tool_messages(model.info, counter),
            known_tokens=known,
        )
        fresh = {
            message.id: tokens
            for message, tokens in zip(messages, history.tokens, strict=True)
            if message.id not in known
            and message.id not in uncounted
            and message.state not in ("streaming", "cut_off")
        }
        known.update(fresh)
        if fresh and counter.exact:
            with tolerated("storing token counts", StoreError):
                await stored.keep_counts(key, fresh)
        return history


async def _shortened(context: ContextInput) -> ContextInput:
    if not (context.history.with_files or context.history.with_tools or context.draft.steps):
        return context
    return await asyncio.to_thread(lambda: with_short_tools(without_oversized_files(context)))


def repeats(draft: Draft, message: Message) -> bool:
    return message.role == "user" and message.as_draft == replace(draft, steps=())


def _embed_model(settings: Settings) -> str | None:
    """The embedding model, if the strategy in force uses one."""
    uses = "embed_model" in strategies()[settings.strategy].options
    return settings.embed_model if uses else None
