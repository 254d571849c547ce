"""When a chat is folded into its summary, and the user's changes to that summary."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from ctxchat.chat.conversation import Conversation
from ctxchat.chat.planner import ChatPlanner
from ctxchat.chat.setup import ChatSetup
from ctxchat.context.input import ContextInput
from ctxchat.context.strategies import COMPACT, strategies
from ctxchat.context.summary.text import current_summary, editable
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Draft, Summary
from ctxchat.models.job import Job, Priority
from ctxchat.models.scheduler import Interrupted, Scheduler
from ctxchat.planning.summary_writer import SummaryWriter


class Summaries:
    def __init__(
        self,
        conversation: Conversation,
        setup: ChatSetup,
        planner: ChatPlanner,
        scheduler: Scheduler,
    ) -> None:
        self.folds_when_due = False
        """Opening a chat starts no fold. That takes a send, or a change of strategy."""
        self._conversation, self._setup = conversation, setup
        self._versions = conversation.summary_versions
        self._planner, self._scheduler = planner, scheduler
        self._in_editor: Summary | None = None

    async def fold_if_due(self, context: ContextInput, job: Job) -> None:
        """As background work, make and store the summary that `context` is waiting for."""
        if self.folds_when_due and (summary := await self._planner.core.due_summary(context, job)):
            await self._conversation.add_summary(summary)

    async def fold_now(self, *, read_all: bool = False) -> None:
        """Switch to `compact` and fold all but the latest turn, if that makes the request smaller.

        `read_all` starts over from the user's last edit, with the model reading every turn.
        """
        # The switch wakes background work, which must not fold while the setting is being stored.
        self.folds_when_due = False
        await self._conversation.set_settings({"strategy": COMPACT})
        self.folds_when_due = True
        await self._run_user_job(lambda job: self._fold_now(job, read_all))

    async def redo(self) -> None:
        """Have the model write the last fold again. Reverting brings the old one back."""
        await self._run_user_job(self._redo)

    async def text(self) -> str:
        """The summary as it is sent, to read or to edit."""
        context = await self._planner.context(Draft())
        self._in_editor = context.history.summary
        return editable((await asyncio.to_thread(current_summary, context))[0])

    async def edit(self, text: str) -> None:
        if not text.strip():
            raise CtxchatError("A summary cannot be empty.", "/unfold takes it back instead.")
        await self._stop_folding()
        await self._conversation.add_summary(self._versions.edited(text, self._in_editor))
        self._in_editor = None

    async def revert(self) -> None:
        self.folds_when_due = False
        await self._stop_folding()
        await self._conversation.revert_summary()

    async def unfold(self) -> None:
        self.folds_when_due = False
        await self._stop_folding()
        await self._conversation.unfold()

    async def _store(self, summary: Summary) -> None:
        """Put a summary that the model was asked for in force, and say so if it wrote none."""
        await self._conversation.add_summary(summary)
        if summary.source == "extracts":
            self._conversation.reporter.notice(
                f"The summary is made of quoted lines, because {summary.remark}. "
                "`/summary redo` asks the model again."
            )

    async def _stop_folding(self) -> None:
        """A fold under way extends the summary as it was, and would bury the user's change."""
        self._versions.required()
        self._scheduler.stop(self._conversation, Priority.BACKGROUND, Priority.USER)
        await self._scheduler.wait(self._conversation, Priority.BACKGROUND, Priority.USER)

    async def _run_user_job(self, work: Callable[[Job], Awaitable[None]]) -> None:
        with suppress(Interrupted):
            await self._scheduler.run(self._conversation, Priority.USER, work)

    async def _fold_now(self, job: Job, read_all: bool) -> None:
        await self._setup.prepare(job)
        settings = replace(self._setup.settings, strategy=COMPACT)
        context = before = await self._planner.context(Draft(), settings=settings)
        history, notice = context.history, self._conversation.reporter.notice
        # The latest turn goes too if it is more than the budget can carry.
        due = strategies()[COMPACT].fold_due(context)
        target = max(min(len(history.live) - 1, history.answered), due or 0)
        if read_all and history.summary:
            target = max(target, history.covered)
            edited = await self._versions.users_own(self._conversation.messages)
            context = await asyncio.to_thread(context.with_summary, edited)
        if target <= context.history.covered:
            notice("There is nothing to summarize: only the latest turn is sent in full.")
            return
        context = await self._planner.core.matcher.for_fold(context, target, job)
        call = job.call(self._setup.model, COMPACT)
        summary = await SummaryWriter(context, target, call, read_all).write()
        old = await self._planner.plan(before)
        new = await self._planner.plan(await asyncio.to_thread(context.with_summary, summary))
        smaller = new.tokens < old.tokens or old.selection.start > old.selection.covered
        if new.selection.summary and (smaller or read_all):
            await self._store(summary)
        else:
            notice("A summary would not make this request smaller, so none was written.")

    async def _redo(self, job: Job) -> None:
        await self._setup.prepare(job)
        context = await self._planner.context(Draft())
        current, target = self._versions.required(), context.history.covered
        earlier = await self._versions.extended_by(current, self._conversation.messages)
        context = await asyncio.to_thread(context.with_summary, earlier)
        context = await self._planner.core.matcher.for_fold(context, target, job)
        call, seed = job.call(self._setup.model, context.settings.strategy), random.getrandbits(31)
        await self._store(await SummaryWriter(context, target, call, seed=seed).write())
