"""The planner: it gathers what `context` needs, and runs that off the event loop."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

from ctxchat.backends.errors import BackendError
from ctxchat.context.assemble import assemble
from ctxchat.context.documents.excerpts import wants_matches
from ctxchat.context.documents.oversized import without_oversized_files
from ctxchat.context.forms.sizes import with_least_sizes
from ctxchat.context.input import ContextInput
from ctxchat.context.plan import Plan
from ctxchat.context.recall.query import query_of
from ctxchat.context.strategies import strategies
from ctxchat.context.summary.text import tokens_after_fold
from ctxchat.core.limits import MIN_ROOM
from ctxchat.core.log import tolerated
from ctxchat.core.records import Draft, Summary
from ctxchat.core.settings import Settings
from ctxchat.models.connection import Model, ServerConnection
from ctxchat.models.events import Reporter
from ctxchat.models.job import Job, NotPermitted
from ctxchat.planning.embedding import Embeddings
from ctxchat.planning.histories import Branch, Histories
from ctxchat.planning.matching import Matcher
from ctxchat.planning.measuring import within_budget
from ctxchat.planning.saved import Saved
from ctxchat.planning.summary_writer import SummaryWriter, summary_by_code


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
    """Plans requests for one conversation, and remembers its counts, index and vectors."""

    def __init__(self, connection: ServerConnection, reporter: Reporter, saved: Saved) -> None:
        self.matcher = Matcher(reporter, saved)
        self._connection, self._reporter, self._saved = connection, reporter, saved
        self._histories = Histories(saved)
        self._embeddings: Embeddings | None = None
        self._reported = ""

    async def context(
        self, branch: Branch, draft: Draft, settings: Settings, model: Model, job: Job
    ) -> ContextInput:
        history = await self._histories.of(branch, model, job)
        return await _shortened(ContextInput(history, settings, model.info, draft))

    async def plan(
        self,
        context: ContextInput,
        model: Model,
        job: Job,
        *,
        wait: bool = True,
        embed: bool = True,
    ) -> Plan:
        """A plan that is quick enough for a keystroke. `measuring` can then better its count.

        `wait` says whether to wait until every message is indexed, and `embed` whether the draft
        may be matched by its meaning.
        """
        strategy, context = strategies()[context.settings.strategy], await _shortened(context)
        if context.draft.passage_files:
            context = await self.matcher.in_draft_files(context)
        if await asyncio.to_thread(
            lambda: wants_matches(context) or strategy.needs_matches(context)
        ):
            likeness = await self._likeness(context, job) if embed else {}
            context = await self.matcher.in_history(context, likeness, wait=wait)
        plan = await asyncio.to_thread(assemble, context)
        return await within_budget(plan, model, job) if model.counter.served else plan

    async def catch_up(
        self, context: ContextInput, model: Model, job: Job, *, by_model: bool = True
    ) -> tuple[ContextInput, Summary | None]:
        """Write the summary that is due, and embed what is new. The summary is not yet stored.

        Unless it is to be written `by_model`, it only quotes the chat, and takes no time.
        """
        strategy, summary = strategies()[context.settings.strategy], None
        # A draft that cannot be sent at all is no reason to run the model.
        limits = context.limits
        if limits.budget - context.room + context.message_tokens + MIN_ROOM > limits.window:
            return context, None
        if target := await asyncio.to_thread(strategy.fold_due, context):
            if by_model:
                call = job.call(model, strategy.name)
                summary = await SummaryWriter(context, target, call).write()
            else:
                summary = await summary_by_code(context, target, "no call waits for the model")
            context = await asyncio.to_thread(context.with_summary, summary)
        await self.embed_history(context, job)
        return context, summary

    async def embed_history(self, context: ContextInput, job: Job) -> None:
        if embeddings := await self._embeddings_for(context.settings):
            await embeddings.add(context.history.messages, context.settings.strategy, job)

    def report_fault(self, plan: Plan) -> None:
        """Tell of a strategy's failure, unless that is the one last told of."""
        if (fault := plan.selection.fault) and fault != self._reported:
            self._reported = fault
            self._reporter.notice(fault, "warning")

    async def _likeness(self, context: ContextInput, job: Job) -> dict[int, float]:
        """Empty while the draft cannot or may not be embedded."""
        draft = context.draft.text
        if not self._connection.current:
            return {}
        with suppress(NotPermitted), tolerated("embedding the draft", BackendError):
            embeddings = await self._embeddings_for(context.settings)
            query = await asyncio.to_thread(query_of, draft, context.history) if embeddings else []
            if embeddings and query:
                return await embeddings.nearest(draft, job)
        return {}

    async def _embeddings_for(self, settings: Settings) -> Embeddings | None:
        """`None` unless the strategy in force uses an embedding model."""
        if not (settings.embed_model and "embed_model" in strategies()[settings.strategy].options):
            return None
        embedder = await self._connection.model(settings.embed_model)
        if self._embeddings is None or self._embeddings.embedder is not embedder:
            self._embeddings = Embeddings(embedder, self._saved)
        return self._embeddings


def cost_once_summarized(plan: Plan) -> Cost:
    """The plan's cost, or a bound on it if the plan still waits for a summary."""
    target = plan.selection.pending and strategies()[plan.strategy].fold_due(plan.context)
    if not target:
        return Cost.of(plan)
    bound = max(tokens_after_fold(plan.context, target), plan.tokens)
    return replace(Cost.of(plan), tokens=bound, at_most=True)


async def _shortened(context: ContextInput) -> ContextInput:
    return await asyncio.to_thread(lambda: with_least_sizes(without_oversized_files(context)))
