"""What `watch --strategy` and `--num-ctx` make of a request on its way to the server."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from ctxchat.backends.base import Backend
from ctxchat.backends.default_window import how_to_set_default
from ctxchat.backends.routes import ROUTES, ClientRequest, UnreadableRequest, read_request
from ctxchat.backends.routes.reading import GENERATE
from ctxchat.backends.routes.writing import body_of, with_window
from ctxchat.config.checks import with_changes
from ctxchat.config.file import Config
from ctxchat.context.strategies import plugin_faults
from ctxchat.core.blocks import to_records
from ctxchat.core.log import explained
from ctxchat.core.paths import Paths
from ctxchat.core.records import Trim
from ctxchat.fitting.fitter import Fitter, notices_into


@dataclass(frozen=True)
class Trimmed:
    body: bytes | None = None
    """What to forward. `None` for the client's own bytes."""
    sentence: str = ""
    """What the strategy did, if it did anything."""
    notices: tuple[str, ...] = ()
    trim: Trim | None = None
    tokens: int = 0
    """Of the request that the strategy made."""


class Trimmer:
    def __init__(self, fitter: Fitter, config: Config, flags: Mapping[str, Any]) -> None:
        self._fitter = fitter
        self._trims = "strategy" in flags
        self._window: int | None = flags.get("num_ctx")
        # The config's budget and window are those of our own chats.
        self._settings = with_changes(config.settings, {"budget": None, "num_ctx": None, **flags})
        self._unsaid = plugin_faults()
        self._window_explained = False

    @classmethod
    async def open(cls, paths: Paths, config: Config, flags: Mapping[str, Any]) -> Self:
        """`config.host` is the server's, not the proxy's. Only a `strategy` in `flags` trims."""
        return cls(await Fitter.open(paths, config), config, flags)

    async def close(self) -> None:
        await self._fitter.close()

    async def trim(self, route: str, body: bytes) -> Trimmed:
        """It raises nothing: what cannot be trimmed goes on untrimmed, with a notice.

        Calls may overlap, and may be cancelled.
        """
        notices, self._unsaid = self._unsaid, []
        sentence, trim, tokens = "", None, 0
        try:
            given = client = read_request(route, body)
        except UnreadableRequest:
            return Trimmed(notices=tuple(notices))  # The server will say what is wrong with it.
        try:
            if self._window:
                client = with_window(client, self._window)
                notices += await self._window_advice(route)
            if self._trims and _can_be_trimmed(client):
                fit = await self._fitter.fit(
                    client,
                    self._settings,
                    notices_into(notices),
                    server_window=True,
                    only_if_needed=True,
                )
                if fit.request.client is not client:
                    client, origins, statuses = fit.request
                    tokens = fit.count.tokens
                    sentence = f"{self._settings.strategy}: {fit.sentence}"
                    trim = Trim(
                        tuple(origins), tuple(statuses), to_records(fit.added, client.request)
                    )
        except Exception as error:
            notices.append(f"A request went on untrimmed. {explained(error, 'trimming')}")
        forwarded = None if client is given else body_of(client.sent)
        return Trimmed(forwarded, sentence, tuple(notices), trim, tokens)

    def window_only(self, route: str, body: bytes) -> bytes | None:
        """The request with the window that `trim` will give it, which is known at once."""
        if self._window:
            with suppress(UnreadableRequest):
                return body_of(with_window(read_request(route, body), self._window).sent)
        return None

    async def _window_advice(self, route: str) -> list[str]:
        if ROUTES[route].sets_window or self._window_explained or not self._window:
            return []
        server = await self._fitter.server()
        self._window_explained = True
        return [cannot_set_window(server, route, self._window)]


def cannot_set_window(server: Backend, route: str, window: int) -> str:
    how = how_to_set_default(window, is_ollama=server.loads_on_demand)
    return f"{route} cannot set the context limit, so --num-ctx does not reach the server. {how}."


def _can_be_trimmed(client: ClientRequest) -> bool:
    """A lone prompt has only its tools to lose. One without a model is the server's to refuse."""
    request = client.request
    spoken = sum(message.role != "system" for message in request.messages)
    has_tools = len(request.tools) > 1 and client.route != GENERATE
    return (spoken > 1 or has_tools) and bool(request.model)
