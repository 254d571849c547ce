"""A job: one piece of work's access to the models, and the rules on what it may do unasked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial

from ctxchat.backends.base import Backend
from ctxchat.core.errors import CtxchatError
from ctxchat.core.request import Request
from ctxchat.models.connection import Model, ServerConnection
from ctxchat.models.events import Activity
from ctxchat.models.model_call import ModelCall
from ctxchat.models.owner import Owner
from ctxchat.tokens.measure import NotAsked, Rendering, render_on


class Priority(IntEnum):
    BACKGROUND = 0
    USER = 1
    """Work that the user asked for, other than a send: F4, F8 or `preview`."""
    SEND = 2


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

    owner: Owner
    priority: Priority
    _connection: ServerConnection
    _permissions: Permissions

    @property
    def asked_for(self) -> bool:
        return self.priority > Priority.BACKGROUND

    def may_call(self, model: Model) -> bool:
        return self.asked_for or self._permissions.allow_unasked(self.owner.reporter.chat_id, model)

    def call(self, model: Model, strategy: str) -> ModelCall:
        """For calls that hold the chat's text. They are recorded under `strategy`."""
        if not self.may_call(model):
            raise NotPermitted(f"{model.info.name} is not called before you send it a message.")
        if self.asked_for:
            self._permissions.note_send(self.owner.reporter.chat_id, model)
        permit = partial(self._require_loading, model)
        return ModelCall(self._connection, self.owner, model, strategy, permit)

    async def may_load(self, model: Model, window: int) -> bool:
        return self.asked_for or await self._permissions.allow_loading(model, window)

    async def _require_loading(self, model: Model, window: int) -> None:
        if not await self.may_load(model, window):
            raise NotPermitted("Another client is using the server, so this waits for a send.")

    def may_show(self, model: Model, *, draft: bool) -> bool:
        """Whether the model's server may get the chat's text, with or without the draft."""
        if draft:
            return self.asked_for or not self._connection.leaves_machine(model)
        return self.asked_for or self._permissions.may_see_history(
            self.owner.reporter.chat_id, model
        )

    async def tokenizing_server(self, model: Model, *, draft: bool) -> Backend:
        """For counting text. That runs no model, so it waits for nothing and is not recorded."""
        if not self.may_show(model, draft=draft):
            raise NotPermitted("Nothing leaves this machine before you send.")
        if self.asked_for:
            self._permissions.note_send(self.owner.reporter.chat_id, model)
        return await self._connection.server()

    async def render(self, model: Model, request: Request, *, draft: bool) -> Rendering:
        """The server's prompt for a request. That runs no model, so it is not recorded.

        Ollama does load the model for it. Raises `NotAsked` if the job may not have that done.
        """
        if model.info.remote:
            raise NotAsked("a cloud model does not show its prompt")
        if not self.may_show(model, draft=draft):
            raise NotAsked("the draft stays on this machine until you send it")
        server = await self.tokenizing_server(model, draft=draft)
        if server.loads_on_demand:
            loaded = self.may_call(model) or await self._connection.is_loaded(request)
            if not (loaded and await self.may_load(model, request.window)):
                raise NotAsked("the model is not loaded to count this before you send it")
        with self._connection.residency.calling(server, model.info, request.window):
            return await render_on(server, request)

    async def embed_draft(self, embedder: Model, texts: Sequence[str]) -> list[list[float]]:
        """The draft may never be sent, so this call is not recorded and stays on this machine."""
        if not self.may_show(embedder, draft=True):
            raise NotPermitted("An unsent draft does not leave this machine.")
        await self._require_loading(embedder, 0)
        server = await self._connection.server()
        with self._connection.residency.calling(server, embedder.info, 0):
            return await server.embed(embedder.info.name, texts)

    async def load_counter(self, model: Model, request: Request) -> None:
        """Probe the model's template and vocabulary. The probes hold none of the user's text."""
        if model.measured:
            return
        free = await self.may_load(model, request.window)
        if free or not await self._connection.must_probe(model, request):
            self.owner.reporter.show(Activity("loading", estimate_s=model.speeds.load_s))
            await self._connection.load_counter(model, request)
        else:
            why = "another client is using the server, so the model is not probed before you send"
            model.counter = replace(model.counter, why=why)
