"""The one scheduler: it decides which call to a model runs now, and which may be made at all.

Every call is made through a `Job`. A send runs at once, what the user asked for runs next, and
background work runs when nothing else does.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial
from typing import Any, TypeVar

from ctxchat.backends.base import Backend
from ctxchat.chat.connection import Model, ServerConnection
from ctxchat.chat.conversation import Conversation
from ctxchat.chat.events import Activity
from ctxchat.chat.model_call import ModelCall
from ctxchat.core.errors import CtxchatError
from ctxchat.core.request import Request

T = TypeVar("T")


class Priority(IntEnum):
    BACKGROUND = 0
    USER = 1
    """Work that the user asked for, other than a send: F4, F8 or `preview`."""
    SEND = 2


class Interrupted(CtxchatError):
    """A job was stopped, or had to give way to a more urgent one."""


class NotPermitted(CtxchatError):
    """A job tried to make a call that the user has not asked for and would not expect."""


class Permissions:
    """Which calls may be made unasked. This is where nothing leaves the machine before a send."""

    def __init__(self, connection: ServerConnection, *, background: bool) -> None:
        self.background = background
        """False if the model is to run only when the user asks."""
        self._connection = connection
        self._sent_to: set[tuple[str, str]] = set()

    def note_send(self, chat_id: str, model: Model) -> None:
        self._sent_to.add((chat_id, _destination(model)))

    def forget(self, chat_id: str) -> None:
        self._sent_to = {sent for sent in self._sent_to if sent[0] != chat_id}

    def may_see_history(self, chat_id: str, model: Model) -> bool:
        sent_to = (chat_id, _destination(model)) in self._sent_to
        return sent_to or not self._connection.leaves_machine(model)

    def allow_unasked(self, chat_id: str, model: Model) -> bool:
        return self.background and not model.too_big and self.may_see_history(chat_id, model)

    async def allow_loading(self, model: Model, window: int) -> bool:
        """Whether an unasked call would leave the models of the server's other clients alone."""
        server = await self._connection.server()
        return not await self._connection.residency.would_disturb(server, model.info, window)


def _destination(model: Model) -> str:
    """A cloud model is a destination of its own. All the others are on the one host."""
    return model.info.name if model.info.remote else ""


@dataclass(frozen=True, eq=False)
class Job:
    """One chat's access to the models, for one piece of work."""

    conversation: Conversation
    priority: Priority
    _connection: ServerConnection
    _permissions: Permissions

    @property
    def asked_for(self) -> bool:
        return self.priority > Priority.BACKGROUND

    def may_call(self, model: Model) -> bool:
        return self.asked_for or self._permissions.allow_unasked(self.conversation.chat.id, model)

    def call(self, model: Model, strategy: str) -> ModelCall:
        """For calls that hold the chat's text. They are recorded under `strategy`."""
        if not self.may_call(model):
            raise NotPermitted(f"{model.info.name} is not called before you send it a message.")
        if self.asked_for:
            self._permissions.note_send(self.conversation.chat.id, model)
        permit = partial(self._require_loading, model)
        return ModelCall(self._connection, self.conversation, model, strategy, permit)

    async def may_load(self, model: Model, window: int) -> bool:
        return self.asked_for or await self._permissions.allow_loading(model, window)

    async def _require_loading(self, model: Model, window: int) -> None:
        if not await self.may_load(model, window):
            raise NotPermitted("Another client is using the server, so this waits for a send.")

    def may_show(self, model: Model, *, draft: bool) -> bool:
        """Whether the model's server may get the chat's text, with or without the draft."""
        if draft:
            return self.asked_for or not self._connection.leaves_machine(model)
        return self.asked_for or self._permissions.may_see_history(self.conversation.chat.id, model)

    async def tokenizing_server(self, model: Model, *, draft: bool) -> Backend:
        """For counting text. That runs no model, so it waits for nothing and is not recorded."""
        if not self.may_show(model, draft=draft):
            raise NotPermitted("Nothing leaves this machine before you send.")
        if self.asked_for:
            self._permissions.note_send(self.conversation.chat.id, model)
        return await self._connection.server()

    async def may_render(self, model: Model, request: Request) -> bool:
        """Whether the server may render the chat's text now, for which Ollama loads the model."""
        if not self.may_show(model, draft=False):
            return False
        loads = (await self._connection.server()).loads_on_demand
        if loads and not (self.may_call(model) or await self._connection.is_loaded(request)):
            return False
        return await self.may_load(model, request.window)

    @asynccontextmanager
    async def rendering_server(
        self, model: Model, window: int, *, draft: bool
    ) -> AsyncIterator[Backend]:
        """For seeing a template at work. That runs no model, so it is not recorded."""
        server = await self.tokenizing_server(model, draft=draft)
        with self._connection.residency.calling(server, model.info, window):
            yield server

    async def embed_draft(self, embedder: Model, text: str) -> list[float]:
        """The draft may never be sent, so this call is not recorded and stays on this machine."""
        if not self.may_show(embedder, draft=True):
            raise NotPermitted("An unsent draft does not leave this machine.")
        await self._require_loading(embedder, 0)
        server = await self._connection.server()
        with self._connection.residency.calling(server, embedder.info, 0):
            return (await server.embed(embedder.info.name, [text]))[0]

    async def load_counter(self, model: Model, request: Request) -> None:
        """Probe the model's template and vocabulary. The probes hold none of the user's text."""
        if model.measured:
            return
        free = await self.may_load(model, request.window)
        if free or not await self._connection.must_probe(model, request):
            self.conversation.reporter.show(Activity("loading", estimate_s=model.speeds.load_s))
            await self._connection.load_counter(model, request)
        else:
            why = "another client is using the server, so the model is not probed before you send"
            model.counter = replace(model.counter, why=why)


class _Running:
    def __init__(self, job: Job, task: asyncio.Task[Any]) -> None:
        self.job = job
        self.task = task
        self.ended = asyncio.Event()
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

    def alongside(self, conversation: Conversation) -> Job:
        """For brief calls that wait for nothing: probing a model, and embedding the draft."""
        return Job(conversation, Priority.BACKGROUND, self._connection, self.permissions)

    async def run(
        self, conversation: Conversation, priority: Priority, work: Callable[[Job], Awaitable[T]]
    ) -> T:
        """Run `work` in its turn. Raises `Interrupted` if it is stopped or has to give way."""
        job = Job(conversation, priority, self._connection, self.permissions)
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
                stopped = task.cancelled() and priority is Priority.USER
                if job.asked_for and not stopped:
                    self._after_job()

    def is_running(self, conversation: Conversation | None, *priorities: Priority) -> bool:
        """Whether this chat, or any for `None`, has such a job under way or waiting."""
        return bool(self._matching(conversation, priorities))

    def stop(self, conversation: Conversation, *priorities: Priority) -> None:
        for running in self._matching(conversation, priorities):
            running.cancel()

    async def wait(self, conversation: Conversation | None, *priorities: Priority) -> None:
        for running in self._matching(conversation, priorities):
            await running.ended.wait()

    def _matching(
        self, conversation: Conversation | None, priorities: tuple[Priority, ...]
    ) -> list[_Running]:
        return [
            running
            for running in self._running
            if running.job.priority in priorities
            and conversation in (None, running.job.conversation)
        ]

    def _make_way(self, job: Job) -> list[_Running]:
        """Cancel what `job` displaces. Returns all that must end before it starts."""
        for running in self._running:
            other, same_chat = running.job, running.job.conversation is job.conversation
            if other.priority < job.priority:
                running.cancel(resumes=other.asked_for and not same_chat)
            elif other.priority == job.priority == Priority.USER and same_chat:
                running.cancel()
        # Replies in two chats do not wait for each other: the server queues them.
        return [r for r in self._running if min(r.job.priority, job.priority) < Priority.SEND]


async def _run_after(ahead: list[_Running], job: Job, work: Callable[[Job], Awaitable[T]]) -> T:
    """Wait for the jobs ahead, then work. Until its own end, an earlier job shows the activity."""
    own = [running for running in ahead if running.job.conversation is job.conversation]
    for running in own:
        await running.ended.wait()
    try:
        for running in ahead:
            if (
                job.priority is Priority.USER
                and not running.task.cancelling()
                and running not in own
            ):
                job.conversation.reporter.show(Activity("queued"))
            await running.ended.wait()
        return await work(job)
    finally:
        job.conversation.reporter.show(None)
