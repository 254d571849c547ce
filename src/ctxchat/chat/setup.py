"""A chat's settings, and getting the model that they name ready."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ctxchat.backends.errors import ModelMissing, Unreachable, WrongServer
from ctxchat.backends.kinds import parse_request
from ctxchat.chat.conversation import Conversation
from ctxchat.config.checks import missing_strategy, setting_warnings, usable, with_changes
from ctxchat.config.file import Config
from ctxchat.context.strategies import plugin_faults
from ctxchat.core.errors import CtxchatError
from ctxchat.core.model import request_for, require_window
from ctxchat.core.request import Request
from ctxchat.core.settings import Settings, overlaid
from ctxchat.models.connection import Model, NoModel, ServerConnection
from ctxchat.models.events import Activity
from ctxchat.models.job import Job
from ctxchat.models.prompt_cache import CachedPrompt, PromptCache
from ctxchat.provision.models.choice import memory_warning


class ChatSetup:
    """The settings in force for one open chat, and the model that answers in it."""

    def __init__(
        self,
        conversation: Conversation,
        connection: ServerConnection,
        config: Config,
        overrides: Mapping[str, Any],
    ) -> None:
        self.overrides = overrides
        """Settings that beat the chat's own, and are never stored."""
        self._conversation = conversation
        self._connection = connection
        self._defaults = config.settings
        self._standing_warnings = [*plugin_faults(), *config.warnings]
        self.model = self._connection.stand_in(self.settings.model, "the model is not known yet")
        """Until `ready`, a stand-in that estimates its counts."""
        self.problem: CtxchatError | None = None
        """Why the last attempt to get ready failed."""
        self._stored_model = (
            conversation.chat.settings.get("model") if conversation.stored else None
        )
        self._moved_to: str | None = None
        """The model that stands in for the stored one, which this server does not have."""
        self._model_spec = self.settings.model
        """How the settings named `model`."""
        self._prepared_for: object = None
        self._warnings: list[str] = []

    @property
    def settings(self) -> Settings:
        return with_changes(
            self._defaults, overlaid(usable(self._conversation.chat.settings), self.overrides)
        )

    @property
    def ready(self) -> bool:
        # An attempt at another model may have replaced `model` before it failed or was stopped.
        prepared = self._prepared_for == (self._needs(), self.model)
        return prepared and self._connection.current is not None

    @property
    def moved(self) -> bool:
        """Another model stands in for the chat's own, and becomes its own with the next reply."""
        return self._moved_to is not None and self.settings.model == self._stored_model

    async def model_for(self, settings: Settings, job: Job) -> Model:
        """The model for one turn, which may be another than the chat's."""
        own = self.settings
        if _model_key(settings) == _model_key(own):
            await self.prepare(job)
            return self.model
        model = await self._find(settings)
        await job.load_counter(model, request_for(settings, model.info))
        return model

    async def prepare(self, job: Job) -> None:
        """Find the server and the model. One too large for memory is loaded only on request."""
        if self.ready and (self.model.measured or not job.asked_for):
            return
        reporter = self._conversation.reporter
        try:
            if not self._connection.current and (job.asked_for or not self.problem):
                reporter.show(Activity("connecting"))
            await self._prepare(job)
        except CtxchatError as error:
            if isinstance(error, Unreachable | WrongServer):
                await self._connection.reset()
            if self.problem is None or error.args != self.problem.args:
                self.problem = error
                # While the server is away, the same model's counts are still good.
                if not self.model.measured or self.settings.model not in (None, self._model_spec):
                    self.model = self._connection.stand_in(
                        self.settings.model, "the model is not available"
                    )
                reporter.changed()
            raise
        finally:
            reporter.show(None)

    async def _prepare(self, job: Job) -> None:
        connection, reporter = self._connection, self._conversation.reporter
        server = await connection.server()
        settings, needs = self.settings, self._needs()
        model = await self._find(settings)
        self._warn_of_settings(settings, model)
        request = request_for(settings, model.info)
        loaded = await connection.is_loaded(request)
        too_big = None if loaded else await memory_warning(server, model.info, request.window)
        if too_big and too_big != model.too_big:
            reporter.notice(too_big, "warning")
        model.too_big = None if job.asked_for else too_big
        self.model, self._model_spec, self.problem = model, settings.model or model.info.name, None
        if not model.measured:
            reporter.changed()
        if not model.too_big:
            await job.load_counter(model, request)
            if not connection.prompt_cache.serves(request) and await connection.is_loaded(request):
                connection.prompt_cache = await self._inherited_cache(model, request)
        self._prepared_for = needs, model
        reporter.changed()

    def _warn_of_settings(self, settings: Settings, model: Model) -> None:
        """Give each warning once, for as long as it applies."""
        gone = missing_strategy(self._conversation.chat.settings.get("strategy"), "This chat")
        warnings = [*self._standing_warnings, gone, *setting_warnings(settings, model.info)]
        given, self._warnings = self._warnings, list(filter(None, warnings))
        if new := [warning for warning in self._warnings if warning not in given]:
            self._conversation.reporter.notice(" ".join(new), "warning")

    async def _find(self, settings: Settings) -> Model:
        try:
            model = await self._connection.chat_model(settings)
            if settings.model == self._stored_model:
                self._moved_to = None
        except ModelMissing:
            if not (other := await self._move(settings)):
                raise
            model = other
        require_window(settings, model.info)
        return model

    async def _move(self, settings: Settings) -> Model | None:
        """This server's model, for a chat that was held on another server."""
        connection, conversation = self._connection, self._conversation
        if not settings.model or settings.model != self._stored_model or "model" in self.overrides:
            return None
        server = await connection.server()
        if server.manager:
            # If this kind of server gave the last reply, the model can be fetched again.
            calls = await conversation.store.calls.of_chat(conversation.chat.id, blocks=False)
            paths = [call.path for call in calls if call.kind == "reply"]
            if not paths or paths[-1] == Request(server.wire, "").path:
                return None
        for spec in dict.fromkeys([self._defaults.model, None]):
            with suppress(ModelMissing, NoModel):
                model = await connection.chat_model(replace(settings, model=spec))
                if model.info.remote:
                    continue
                if model.info.name != self._moved_to:
                    self._moved_to = model.info.name
                    text = f"This server does not have {settings.model}, so the chat moves to "
                    conversation.reporter.notice(f"{text}{model.info.name}.", "warning")
                return model
        return None

    async def _inherited_cache(self, model: Model, request: Request) -> PromptCache:
        """What an earlier process left in the server's cache, if its last call was in this chat."""
        connection, calls = self._connection, self._conversation.store.calls
        cache = connection.prompt_cache.for_request(request)
        if await connection.residency.would_disturb(
            await connection.server(), model.info, request.window
        ):
            return cache
        messages = self._conversation.messages
        reply = messages[-1] if messages else None
        if not (reply and reply.usage and reply.call_id and reply.call_id == await calls.newest()):
            return cache
        sent = parse_request(await calls.body(reply.call_id))
        if not (sent and cache.serves(replace(sent, window=sent.window or request.window))):
            return cache
        counter = model.counter
        prompt = counter.render(sent.messages, sent.tools)
        held = CachedPrompt.answered(prompt, counter, reply.content, reply.thinking, reply.usage)
        return cache.holding(held, reply.usage)

    def _needs(self) -> object:
        """When any of this changes, the model has to be prepared again."""
        settings = self.settings
        asked = _model_key(settings), settings.num_ctx, list(settings.options)
        return self._connection.current, asked


def _model_key(settings: Settings) -> object:
    """The settings that choose a model and its counter."""
    return settings.model, settings.thinking, settings.tokenizer
