"""Getting a chat's model ready, and saying what stands in the way."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from ctxchat.backends.errors import NotOllama, Unreachable
from ctxchat.backends.ollama.client import same_model
from ctxchat.chat.connection import Model
from ctxchat.chat.events import Activity, Changed
from ctxchat.chat.model_call import is_loaded, slot_after
from ctxchat.chat.prompt_cache import PromptCache
from ctxchat.context.request import Request
from ctxchat.core.errors import CtxchatError
from ctxchat.core.settings import Settings
from ctxchat.provision.models import memory_warning
from ctxchat.provision.models.names import model_name
from ctxchat.provision.server.connect import Connection

if TYPE_CHECKING:
    from ctxchat.chat.session import Session


class Readiness:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._link = session.workspace.link
        self.model = Model.unknown(session.settings.model, "the model is not known yet")
        """Until `ready`, a stand-in with an estimating meter."""
        self.problem: CtxchatError | None = None
        """Why the last attempt to get ready failed."""
        self.too_big: str | None = None
        """Set while the model would not fit in memory. Nothing loads it but a send."""
        self._ready_for: tuple[Connection | None, str | None, bool, int] | None = None

    @property
    def ready(self) -> bool:
        return self._link.connection is not None and self._ready_for == self._key()

    @property
    def leaves_machine(self) -> bool:
        connection = self._link.connection
        return self.model.info.remote or bool(connection and not connection.server.host.local)

    async def model_for(self, settings: Settings) -> Model:
        """The model for one send, which may be another than the chat's."""
        own = self._session.settings
        if (settings.model, settings.think) == (own.model, own.think):
            await self.prepare(insist=True)
            return self.model
        model = await self._link.model(settings.model, settings.think)
        await self._measure(model, settings)
        return model

    async def prepare(self, *, insist: bool = False) -> None:
        """Find the server and the model. Only `insist` loads a model that will not fit."""
        if self.ready and (self.model.measured or not insist):
            return
        session = self._session
        try:
            await self._prepare(insist)
        except CtxchatError as error:
            if isinstance(error, Unreachable | NotOllama):
                await self._link.reset()
            if str(error) != str(self.problem):
                self.problem = error
                if not self._is_chosen(self.model):
                    self.model = Model.unknown(session.settings.model, "the model is not available")
                session.workspace.emit(Changed(session.chat.id))
            raise
        finally:
            session.show(None)

    async def _prepare(self, insist: bool) -> None:
        session, link, settings = self._session, self._link, self._session.settings
        if not link.connection and (insist or not self.problem):
            session.show(Activity("connecting"))
        server = await link.server()
        key = self._key()
        model = await link.model(settings.model, settings.think)
        request = Request.of(settings, model.info)
        loaded = await is_loaded(link, request)
        too_big = None if loaded else await memory_warning(server, model.info, request.window)
        if too_big and too_big != self.too_big:
            session.notice(too_big, "warning")
        self.model, self.problem, self.too_big = model, None, None if insist else too_big
        if not model.measured:
            session.workspace.emit(Changed(session.chat.id))
        if not self.too_big:
            await self._measure(model, settings)
            if not link.slot.serves(request) and await is_loaded(link, request):
                link.slot = await self._slot_left(model, request)
        self._ready_for = key
        session.workspace.emit(Changed(session.chat.id))

    async def _measure(self, model: Model, settings: Settings) -> None:
        if not model.measured:
            self._session.show(Activity("loading", estimate_s=model.speeds.load_s))
            await self._link.measure(model, Request.of(settings, model.info))

    async def _slot_left(self, model: Model, request: Request) -> PromptCache:
        """What an earlier process left in the cache, if its last call was in this chat."""
        conversation = self._session.conversation
        calls = conversation.store.calls
        reply = conversation.messages[-1] if conversation.messages else None
        last = reply and reply.call_id and reply.call_id == await calls.newest()
        sent = Request.parse(await calls.body(reply.call_id or 0)) if reply and last else None
        if reply and reply.usage and sent:
            prompt = model.counter.render(sent.messages)
            slot = slot_after(model, sent, prompt, reply.content, reply.thinking, reply.usage)
            if (slot := replace(slot, used=reply.created)).serves(request):
                return slot
        return PromptCache(request.model, request.window)

    def _is_chosen(self, model: Model) -> bool:
        spec = self._session.settings.model
        with suppress(CtxchatError):
            return model.measured and (not spec or same_model(model_name(spec), model.info.name))
        return False

    def _key(self) -> tuple[Connection | None, str | None, bool, int]:
        settings = self._session.settings
        return self._link.connection, settings.model, settings.think, settings.num_ctx
