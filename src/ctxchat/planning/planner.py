"""The planner: it gathers what `context` needs, and runs that off the event loop."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any

from ctxchat.context.assemble import assemble
from ctxchat.context.documents.oversized import without_oversized_files
from ctxchat.context.forms.sizes import with_least_sizes
from ctxchat.context.input import ContextInput
from ctxchat.context.plan import Plan
from ctxchat.context.strategies import strategies
from ctxchat.context.summary.folding import Fold
from ctxchat.context.summary.text import tokens_after_fold
from ctxchat.core.limits import MIN_ROOM
from ctxchat.core.records import Draft, Summary
from ctxchat.core.settings import Settings
from ctxchat.models.connection import Model
from ctxchat.models.embedders import Embedders
from ctxchat.models.events import Reporter
from ctxchat.models.job import Job
from ctxchat.planning.histories import Branch, Histories
from ctxchat.planning.matching import Matcher
from ctxchat.planning.measuring import within_budget
from ctxchat.planning.saved import Saved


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

    def __init__(self, embedders: Embedders, reporter: Reporter, saved: Saved) -> None:
        self.matcher = Matcher(embedders, reporter, saved)
        self._reporter = reporter
        self._histories = Histories(saved)
        self._reported = ""

    async def context(
        self, branch: Branch, draft: Draft, settings: Settings, model: Model, job: Job, **tools: Any
    ) -> ContextInput:
        """`tools` are the fields of `ContextInput` on tools."""
        history = await self._histories.of(branch, model, job)
        context = ContextInput(history, settings, model.info, draft, **tools)
        return await _shortened(await self.matcher.with_chosen_tools(context, job))

    async def plan(
        self, context: ContextInput, model: Model, job: Job, *, wait: bool = True
    ) -> Plan:
        """A plan that is quick enough for a keystroke. `measuring` can then better its count.

        `wait` says whether to wait until every message is indexed by its words.
        """
        context = await _shortened(await self.matcher.with_chosen_tools(context, job))
        context = await self.matcher.with_matches(context, job, wait=wait)
        plan = await asyncio.to_thread(assemble, context)
        return await within_budget(plan, model, job) if model.counter.served else plan

    async def due_summary(self, context: ContextInput, job: Job) -> Summary | None:
        """The summary that the strategy is waiting for, if any. It is not yet stored.

        It is made of quoted lines, so no call waits for the model.
        """
        target = await asyncio.to_thread(strategies()[context.settings.strategy].fold_due, context)
        if not target:
            return None
        fold = Fold(await self.matcher.for_fold(context, target, job), target)
        return await asyncio.to_thread(
            fold.with_extracts, fold.base, context.history.covered, target
        )

    async def catch_up(
        self, context: ContextInput, job: Job
    ) -> tuple[ContextInput, Summary | None]:
        """Make the summary that is due, and embed what is new. The summary is not yet stored."""
        # A draft that cannot be sent at all is no reason to summarize.
        limits = context.limits
        if limits.budget - context.room + context.message_tokens + MIN_ROOM > limits.window:
            return context, None
        deadline = self.matcher.deadline()
        if summary := await self.due_summary(context, job):
            context = await asyncio.to_thread(context.with_summary, summary)
        await self.matcher.embed(context, job, deadline)
        return context, summary

    def report_fault(self, plan: Plan) -> None:
        """Tell of a strategy's failure, unless that is the one last told of."""
        if (fault := plan.selection.fault) and fault != self._reported:
            self._reported = fault
            self._reporter.notice(fault, "warning")


def cost_once_summarized(plan: Plan) -> Cost:
    """The plan's cost, or a bound on it if the plan still waits for a summary."""
    target = plan.selection.pending and strategies()[plan.strategy].fold_due(plan.context)
    if not target:
        return Cost.of(plan)
    bound = max(tokens_after_fold(plan.context, target), plan.tokens)
    return replace(Cost.of(plan), tokens=bound, at_most=True)


async def _shortened(context: ContextInput) -> ContextInput:
    return await asyncio.to_thread(lambda: with_least_sizes(without_oversized_files(context)))
