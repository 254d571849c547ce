"""Work done while the user reads and types: connect, load, fold, warm and embed.

The server has one slot, so there is one worker. It serves the chat on screen, gives way to any
send, and ends when nothing is left to do.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from ctxchat.context.assemble import assemble
from ctxchat.context.plan import Plan
from ctxchat.context.request import Request
from ctxchat.core.errors import CtxchatError
from ctxchat.core.records import Draft

if TYPE_CHECKING:
    from ctxchat.chat.session import Session
    from ctxchat.chat.workspace import Workspace

RETRY_S = 2.0
TYPING_S = 1.0


class Background:
    def __init__(self, workspace: "Workspace", *, enabled: bool) -> None:
        self._workspace = workspace
        self.enabled = enabled
        """Off, the model runs only when asked to, and due summaries are made of extracts."""
        self._task: asyncio.Task[None] | None = None
        self._errand: asyncio.Task[None] | None = None
        self._ending: set[asyncio.Task[None]] = set()
        self._again = False
        self._halted = False

    @property
    def idle(self) -> bool:
        return all(task is None or task.done() for task in (self._task, self._errand))

    @property
    def on_errand(self) -> bool:
        return self._errand is not None and not self._errand.done()

    def restart(self, delay: float = 0) -> None:
        """The next request changed: drop what was being done for the old one."""
        self._halted = False
        if asyncio.current_task() is not self._task:
            self._cancel(self._task)
            self._start(delay)

    def nudge(self) -> None:
        """The draft changed: look again soon, without disturbing work under way."""
        self._again = True
        if self.idle and not self._halted:
            self._start(TYPING_S)

    def turn(self, on: bool) -> None:
        self.enabled = on
        self.restart()

    def stop(self) -> None:
        """End all work, and start none until the next request changes."""
        self._halted = True
        self._cancel(self._task)
        self._cancel(self._errand)

    async def give_way(self) -> None:
        self.stop()
        if self._ending:
            await asyncio.wait(self._ending)

    async def wait(self) -> None:
        """Until nothing is left to do. While the server is away, that is never."""
        while not self.idle:
            await asyncio.wait([t for t in (self._task, self._errand) if t and not t.done()])

    async def errand(self, session: "Session", job: Callable[[], Awaitable[None]]) -> None:
        """Run what the user asked for in place of other work. Its errors go to the caller."""
        await self.give_way()

        async def run() -> None:
            try:
                await job()
            finally:
                session.show(None)

        errand = self._errand = asyncio.create_task(run())
        try:
            await asyncio.wait([errand])
        finally:
            self._cancel(errand)
        if not errand.cancelled():
            self.restart()
            errand.result()

    def _start(self, delay: float) -> None:
        workspace = self._workspace
        on_errand = self._errand is not None and not self._errand.done()
        if workspace.current and not on_errand and not workspace.current.replying:
            self._task = asyncio.create_task(self._run(workspace.current, delay))

    def _cancel(self, task: asyncio.Task[None] | None) -> None:
        if task and not task.done() and task not in self._ending:
            task.cancel()
            self._ending.add(task)
            task.add_done_callback(self._ending.discard)

    async def _run(self, session: "Session", delay: float) -> None:
        self._again = True
        while self._again:
            try:
                await session.readiness.prepare()
                await asyncio.sleep(delay)
                self._again, delay = False, TYPING_S
                if not (self._workspace.replying or session.readiness.too_big):
                    await self._work(session)
            except CtxchatError as error:
                if session.readiness.ready:
                    self._halted = True
                    session.notice(f"Background work stopped. {error}", "warning")
                    return
                self._again = True
            finally:
                session.show(None)
            if not session.readiness.ready:
                await asyncio.sleep(RETRY_S if session.readiness.problem else 0)

    async def _work(self, session: "Session") -> None:
        # A draft that may not fit any window would only be costly to count twice.
        draft = session.draft if len(session.draft.text) < 100_000 else Draft()
        context = await session.context(draft)
        if session.summaries.allowed and await session.summaries.fold_if_due(context, gently=True):
            context = await session.context(draft)
        # Merely opening a chat must not send it off this machine.
        if not self.enabled or (session.readiness.leaves_machine and not session.has_sent):
            return
        plan = await asyncio.to_thread(assemble, context)
        if not (plan.excess or context.model.remote):
            await session.caller(context).warm(_predictable(plan))
        await session.embed()


def _predictable(plan: Plan) -> Request:
    """Once `recall` trims, each word that is typed can move its cut, so history is not warmed."""
    request = plan.request
    if plan.strategy != "recall" or not plan.selection.start:
        return request
    system = [wire for wire in request.messages[:1] if wire.role == "system"]
    return replace(request, messages=(*system, request.messages[-1]))
