"""Work for the chat on screen while the user reads and types: index, connect, fold, warm, embed."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from ctxchat.chat.conversation import Conversation
from ctxchat.chat.planner import ChatPlanner
from ctxchat.chat.setup import ChatSetup
from ctxchat.chat.summaries import Summaries
from ctxchat.context.layout import quoted_text
from ctxchat.context.plan import Plan
from ctxchat.core.delays import Delays
from ctxchat.core.errors import CtxchatError
from ctxchat.core.log import explained, tolerated
from ctxchat.core.records import Draft
from ctxchat.core.request import Request
from ctxchat.models.job import Job, NotPermitted, Priority
from ctxchat.models.scheduler import Interrupted, Scheduler
from ctxchat.models.warming import warm
from ctxchat.planning.measuring import learn_about_tools

LONGEST_DRAFT = 100_000
"""In characters. A longer draft may not fit any window, and is costly to count twice."""
SENTENCE_ENDS = tuple(".?!。？！")


class BackgroundWork:
    def __init__(
        self,
        conversation: Conversation,
        setup: ChatSetup,
        planner: ChatPlanner,
        summaries: Summaries,
        scheduler: Scheduler,
        delays: Delays,
    ) -> None:
        self.draft = Draft()
        """What the user is typing, so that the right request is prepared for."""
        self._conversation, self._setup, self._planner = conversation, setup, planner
        self._summaries, self._scheduler, self._delays = summaries, scheduler, delays
        self._task: asyncio.Task[bool] | None = None
        """Its result says whether the work got to its end."""
        self._quoted = ""
        """The passages that the draft recalled at the last look, as they would be sent."""

    @property
    def idle(self) -> bool:
        return self._task is None or self._task.done()

    def restart(self, delay: float) -> None:
        """The next request changed: drop what was being done for the old one."""
        self.stop()
        self._task = asyncio.create_task(self._run(delay))

    def typed(self, draft: Draft) -> None:
        """Look again soon. Typing neither disturbs work under way nor revives stopped work."""
        self.draft, task = draft, self._task
        if task and task.done() and not task.cancelled() and task.result():
            self.restart(self._delays.after_typing)

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
            self._task = None

    async def wait(self) -> None:
        """Until nothing is left to do. While the server is away, that is never."""
        while self._task and not self._task.done():
            await asyncio.wait([self._task])

    async def _run(self, delay: float) -> bool:
        # Indexing needs no server, so it goes on beside the work that waits for one.
        _, finished = await asyncio.gather(self._index(delay), self._prepare(delay))
        return finished

    async def _index(self, delay: float) -> None:
        await asyncio.sleep(delay)
        with tolerated("indexing in the background", Exception):
            await self._planner.index()

    async def _prepare(self, delay: float) -> bool:
        done_for = None
        while done_for is not self.draft:
            try:
                await self._setup.prepare(self._scheduler.unscheduled_job(self._conversation))
                await asyncio.sleep(delay)
                draft, delay = self.draft, self._delays.after_typing
                quoted = self._quoted
                more = await self._scheduler.run(
                    self._conversation, Priority.BACKGROUND, self._work
                )
                done_for, delay = (None, 0) if more else (draft, delay)
                if self._quoted and self._quoted != quoted:
                    done_for = None  # The next look shows whether they stay.
            except Interrupted:
                return False
            except Exception as error:
                if isinstance(error, CtxchatError) and not self._setup.ready:
                    await asyncio.sleep(self._delays.reconnect)
                    continue
                text = f"Background work stopped. {explained(error, 'background work')}"
                self._conversation.reporter.notice(text, "warning")
                return False
        return True

    async def _work(self, job: Job) -> bool:
        """Returns whether it should run again. Vectors are made a few seconds' worth at a time."""
        await self._setup.prepare(job)
        model = self._setup.model
        draft = self.draft if len(self.draft.text) < LONGEST_DRAFT else Draft()
        # Another client may start to use the server between any two calls.
        with suppress(NotPermitted):
            context = await self._planner.context(draft)
            if await learn_about_tools(context, model, job):
                context = await self._planner.context(draft)
            await self._summaries.fold_if_due(context, job)
            if job.may_call(model) and not model.info.remote:
                plan = await self._plan_to_warm(draft)
                # Which passages a draft recalls tells what it is about.
                steady = self._steady_passages(plan) if job.may_show(model, draft=True) else ""
                if not plan.excess:
                    await warm(job.call(model, plan.strategy), _stable_part(plan), opening=steady)
            if await self._planner.embed(context, job):
                self._conversation.reporter.changed()
                return True
        return False

    async def _plan_to_warm(self, draft: Draft) -> Plan:
        """Half a draft often matches strongly by chance, and must not spoil the server's cache."""
        plan = await self._planner.plan(await self._planner.context(draft), wait=False)
        if plan.selection.displaces and not draft.text.rstrip().endswith(SENTENCE_ENDS):
            blank = await self._planner.context(Draft())
            return await self._planner.plan(blank, wait=False)
        return plan

    def _steady_passages(self, plan: Plan) -> str:
        """The opening lines of the plan's passages that are the same as at the last look."""
        before, self._quoted = self._quoted, _quoted_passages(plan)
        pairs = zip(before.splitlines(True), self._quoted.splitlines(True), strict=False)
        return "".join(line for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _quoted_passages(plan: Plan) -> str:
    """What stands before the draft in its message, if that is worth preloading."""
    recalled = plan.selection.recalled
    # A warm-up is recorded, and must not copy another chat's text here for a draft never sent.
    if plan.selection.follows_draft or any(passage.chat for passage in recalled):
        return ""
    quoted = quoted_text([passage.sent for passage in recalled], [])
    return quoted if plan.request.messages[-1].content.startswith(quoted) else ""


def _stable_part(plan: Plan) -> Request:
    """The plan's request, without history that the next word typed could replace."""
    request = plan.request
    if not plan.selection.follows_draft:
        return request
    system = [message for message in request.messages[:1] if message.role == "system"]
    return replace(request, messages=(*system, request.messages[-1]))
