"""The one scheduler: it decides which call to a model runs now, and which may be made at all.

Every call is made through a `Job`. A send runs at once, what the user asked for runs next, and
background work runs when nothing else does.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from ctxchat.core.errors import CtxchatError
from ctxchat.models.connection import ServerConnection
from ctxchat.models.events import Activity
from ctxchat.models.job import Job, Permissions, Priority
from ctxchat.models.owner import Owner

T = TypeVar("T")


class Interrupted(CtxchatError):
    """A job was stopped, or had to give way to a more urgent one."""


class _Running:
    def __init__(self, job: Job, task: asyncio.Task[Any]) -> None:
        self.job = job
        self.task = task
        self.ended = asyncio.Event()
        self.off_server = asyncio.Event()
        """It has ended, or it waits for something else than the model, such as a tool."""
        self.resumes = False
        """It gave way to a send in another chat, and starts over afterwards."""

    def cancel(self, *, resumes: bool = False) -> None:
        # A second cancellation would break off the clean-up that the first began.
        if self.task.cancelling():
            self.resumes &= resumes
        else:
            self.resumes = resumes
            self.task.cancel()


class Scheduler:
    def __init__(
        self, connection: ServerConnection, *, background: bool, after_job: Callable[[], None]
    ) -> None:
        """`after_job` is called when a send or a user's job has left the server free."""
        self.permissions = Permissions(connection, background=background)
        self._connection = connection
        self._after_job = after_job
        self._running: list[_Running] = []

    def unscheduled_job(self, owner: Owner) -> Job:
        """For brief calls that wait for nothing: probing a model, and embedding the draft."""
        return Job(owner, Priority.BACKGROUND, self._connection, self.permissions)

    async def run(self, owner: Owner, priority: Priority, work: Callable[[Job], Awaitable[T]]) -> T:
        """Run `work` in its turn. Raises `Interrupted` if it is stopped or has to give way."""
        job = Job(owner, priority, self._connection, self.permissions)
        while True:
            task = asyncio.create_task(_run_after(self._make_way(job), job, work))
            self._running.append(running := _Running(job, task))
            try:
                return await task
            except asyncio.CancelledError:
                if (caller := asyncio.current_task()) and caller.cancelling():
                    raise
                if not running.resumes:
                    raise Interrupted("Stopped.") from None
            finally:
                self._running.remove(running)
                running.ended.set()
                running.off_server.set()
                stopped = task.cancelled() and priority is Priority.USER
                if job.asked_for and not stopped:
                    self._after_job()

    @asynccontextmanager
    async def standing_aside(self, job: Job) -> AsyncIterator[None]:
        """Within this a send calls no model, so other chats' work need not wait for it."""
        running = next(each for each in self._running if each.job is job)
        running.off_server.set()
        yield
        running.off_server.clear()
        for other in self._make_way(job):
            if other.task.cancelling():
                await other.ended.wait()

    def is_running(self, owner: Owner | None, *priorities: Priority) -> bool:
        """Whether this chat, or any for `None`, has such a job under way or waiting."""
        return bool(self._matching(owner, priorities))

    def stop(self, owner: Owner, *priorities: Priority) -> None:
        for running in self._matching(owner, priorities):
            running.cancel()

    async def wait(self, owner: Owner | None, *priorities: Priority) -> None:
        for running in self._matching(owner, priorities):
            await running.ended.wait()

    def _matching(self, owner: Owner | None, priorities: tuple[Priority, ...]) -> list[_Running]:
        return [
            running
            for running in self._running
            if running.job.priority in priorities and owner in (None, running.job.owner)
        ]

    def _make_way(self, job: Job) -> list[_Running]:
        """Cancel what `job` displaces. Returns all that must end before it starts."""
        for running in self._running:
            other, same_chat = running.job, running.job.owner is job.owner
            if other.priority < job.priority:
                running.cancel(resumes=other.asked_for and not same_chat)
            elif other.priority == job.priority == Priority.USER and same_chat:
                running.cancel()
        # Replies in two chats do not wait for each other: the server queues them.
        return [r for r in self._running if min(r.job.priority, job.priority) < Priority.SEND]


async def _run_after(ahead: list[_Running], job: Job, work: Callable[[Job], Awaitable[T]]) -> T:
    """Wait for the jobs ahead, then work. Until its own end, an earlier job shows the activity."""
    own = [running for running in ahead if running.job.owner is job.owner]
    for running in own:
        await running.ended.wait()
    try:
        for running in ahead:
            is_leaving = running.task.cancelling() or running.off_server.is_set()
            if job.priority is Priority.USER and not is_leaving:
                job.owner.reporter.show(Activity("queued"))
            await running.off_server.wait()
        return await work(job)
    finally:
        job.owner.reporter.show(None)
