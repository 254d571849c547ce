"""A model as another program has it loaded: with that program's flags and context limit."""

from dataclasses import replace
from functools import partial

from ctxchat.backends.default_window import DefaultWindows
from ctxchat.backends.routes import ClientRequest
from ctxchat.backends.routes.mirror import wire_like
from ctxchat.core.errors import CtxchatError
from ctxchat.core.log import tolerated
from ctxchat.core.model import request_for, require_window
from ctxchat.core.settings import Settings
from ctxchat.models.connection import Model, ServerConnection
from ctxchat.models.job import Job
from ctxchat.tokens.measure import NotAsked, writes_thinking


class ClientModels:
    def __init__(self, connection: ServerConnection) -> None:
        self._connection = connection
        self._default_windows = DefaultWindows()
        self._models: dict[object, tuple[Model, Model]] = {}
        """The connection's model, and its copy with a client's flags, whose counter learns on."""
        self._writes_thinking: dict[str, bool] = {}

    async def find(
        self, job: Job, client: ClientRequest, settings: Settings, *, server_window: bool
    ) -> tuple[Model, Settings]:
        """The client's model, and the settings with what the server decides for it filled in.

        Calls to this model are spelled so that they keep it loaded as the client has it.
        """
        connection, server = self._connection, await self._connection.server()
        shared = await connection.chat_model(settings)
        if server.loads_on_demand and shared.info.thinks and client.request.think is None:
            settings = replace(settings, think=True)
            shared = await connection.chat_model(settings)
        info = replace(shared.info, wire=wire_like(client.request, server.wire))
        if server_window and not client.request.window and not info.fixed_window:
            window = await self._default_window(job, replace(shared, info=info), settings)
            settings = replace(settings, num_ctx=window)
        elif server_window and info.fixed_window and info.max_window:
            settings = replace(settings, num_ctx=None)
        require_window(settings, info)
        await job.load_counter(shared, request_for(settings, info))
        key = info.name, settings.thinking, settings.tokenizer, info.wire
        if key not in self._models or self._models[key][0] is not shared:
            self._models[key] = shared, replace(shared, info=info)
        return self._models[key][1], replace(settings, model=info.name)

    async def writes_thinking(self, job: Job, model: Model, settings: Settings) -> bool:
        """Whether the model's template is known to write the thinking of earlier replies."""
        key, request = model.counter.name, request_for(settings, model.info)
        if key not in self._writes_thinking:
            with tolerated("learning whether thinking is written", NotAsked):
                render = partial(job.render, model, draft=False)
                self._writes_thinking[key] = await writes_thinking(request, render)
        return self._writes_thinking.get(key, False)

    async def _default_window(self, job: Job, model: Model, settings: Settings) -> int | None:
        """The window of a request that names none."""
        server, name = await self._connection.server(), model.info.name
        if model.info.remote:
            return model.info.max_window

        async def load() -> None:
            request = replace(request_for(settings, model.info), window=0, tools=())
            await job.call(model, settings.strategy).read(request.warm_up(""))

        if not (window := await self._default_windows.find(server, name, load)):
            raise CtxchatError(
                f"The server does not say which context limit it gives {name}.",
                "Name one in the request's options, or with --num-ctx.",
            )
        return window
