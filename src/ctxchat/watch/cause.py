"""Finding what caused some words of a watched or saved call's reply."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace

from ctxchat.backends.base import Backend
from ctxchat.backends.host import Host
from ctxchat.backends.routes.mirror import mirrored
from ctxchat.cause.pieces import Piece, Pieces
from ctxchat.cause.search import Cause, Confirm, Origin, ask_if_remote, search, seconds_for
from ctxchat.cause.subject import needs_replay
from ctxchat.config.file import Config
from ctxchat.core.blocks import message_block
from ctxchat.core.errors import UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.records import Source, Usage
from ctxchat.models.answer import Answer
from ctxchat.models.connection import ServerConnection
from ctxchat.models.events import Reporter
from ctxchat.models.job import Job, Permissions, Priority
from ctxchat.models.model_call import ModelCall
from ctxchat.models.owner import Owner
from ctxchat.store.store import Store
from ctxchat.watch.analysis.forms import Forms, messages_read, read_forms
from ctxchat.watch.analysis.models import describe_served
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.report import Report


class Replay:
    """Another program's request as its model read it, ready to be sent again with its flags."""

    def __init__(self, call: ModelCall, server: Backend, forms: Forms, report: Report) -> None:
        self._call, self._forms = call, forms
        served = forms.served.request
        messages = messages_read(served.messages, report.start, report.cut)
        request = mirrored(forms.served, server, call.model.info)
        self._request = replace(
            request,
            messages=tuple(messages.values()),
            options=served.options if server.trimming is None else request.options,
            format=served.format,
            keep_alive=served.keep_alive,
        )
        self._blocks = [message_block(message, 0, Source(at)) for at, message in messages.items()]
        self._usage = report.usage or Usage(predicted=report.read)
        self._is_by_replay = needs_replay(server, call.model.info, self._request)

    @property
    def seconds(self) -> float | None:
        """About how long `find_cause` takes."""
        return seconds_for(self._usage, self._call.model.speeds, is_by_replay=self._is_by_replay)

    async def answer(self) -> str:
        """A reply at temperature 0, for a request that was saved without one."""
        answer = Answer(self._usage)
        await self._call.ask("cause", self._request.with_options(temperature=0), answer)
        self._usage = answer.usage
        return answer.text

    async def find_cause(self, reply: str, phrase: str, progress: Callable[[float], None]) -> Cause:
        """What made the model write these words. `progress` gets the share that is done."""
        pieces = Pieces(self._request, self._blocks)
        return await search(self._call, pieces, reply, phrase, self._origin, progress)

    def _origin(self, piece: Piece) -> Origin:
        place = piece.block.source.message or 0
        index = next(iter(self._forms.indexes([place])), None)
        return Origin(self._forms.name(place), piece.text, index)


@asynccontextmanager
async def replay_of(
    paths: Paths,
    config: Config,
    server: Backend,
    exchange: Exchange,
    report: Report,
    confirm: Confirm,
) -> AsyncIterator[Replay]:
    """Open a replay, whose calls go straight to `server`'s host and so join no capture.

    Raises if they would leave this machine and `confirm` does not agree.
    """
    forms = read_forms(exchange, as_ollama=report.as_ollama)
    if not forms.served.request.messages:
        raise UsageError("That request has no messages, so it has no parts to try.")
    if Host.parse(config.host).url != server.host.url:
        config = replace(config, host=None)  # A stored capture is kept from other remote hosts.
    memos = await Store.scratch(paths.database)
    connection = ServerConnection(paths, config, memos, paths.cache)
    try:
        reached = await connection.server()
        info = await describe_served(reached, forms.served.request.model)
        model = await connection.model(info.name)
        await ask_if_remote(connection, model, confirm)
        owner = Owner(Reporter("", lambda _: None))
        job = Job(owner, Priority.USER, connection, Permissions(connection, background=False))
        yield Replay(job.call(model, ""), reached, forms, report)
    finally:
        await connection.close()
        await memos.close()
