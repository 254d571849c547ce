"""`fit`: a message list or a request in, the trimmed request out."""

import asyncio
from collections.abc import Mapping
from typing import Any

import click

from ctxchat.backends.base import Backend
from ctxchat.backends.routes import ROUTES, ClientRequest, read_request
from ctxchat.backends.routes.saved import saved_request
from ctxchat.backends.routes.writing import with_fields, with_window
from ctxchat.cli.common.help import CommonFirst
from ctxchat.cli.common.options import configured, model_options
from ctxchat.cli.common.output import print_json, say
from ctxchat.cli.common.request_file import read_request_file, route_option
from ctxchat.cli.common.signals import stop_on_signals
from ctxchat.cli.common.status import StatusLine
from ctxchat.config.checks import with_changes
from ctxchat.context.strategies import plugin_faults
from ctxchat.core.errors import CtxchatError
from ctxchat.core.request import Json, Request
from ctxchat.core.settings import NO_FORMAT, Settings
from ctxchat.core.tools import tools_in
from ctxchat.fitting.fitter import Fitter
from ctxchat.fitting.trimmer import cannot_set_window


@click.command(cls=CommonFirst, common=("--model", "--strategy", "--budget", "--num-ctx"))
@click.argument("file", default="-", type=click.Path(allow_dash=True))
@route_option
@click.option(
    "--choose-tools", is_flag=True, help="Of many tools, keep only those relevant to the task."
)
@model_options
def fit(file: str, route: str | None, choose_tools: bool, **flags: Any) -> None:
    """Trim a request so that it fits the model, and print it.

    FILE holds a request or a list of messages, as JSON. Without FILE, piped input is read. No chat
    is stored.
    """
    paths, config, given = configured(flags)
    text, source = read_request_file(file, "fit")

    async def run() -> None:
        fitter, status = await Fitter.open(paths, config), StatusLine()
        stop_on_signals()
        try:
            saved_request(text, source)  # A wrong file is named before any server is looked for.
            server = await fitter.server()
            found, sent = saved_request(text, source, route, ollama=server.loads_on_demand)
            client = _with_flags(found, sent, given, server)
            sets_window, window = ROUTES[found].sets_window, given.get("num_ctx")
            for notice in (*plugin_faults(), *config.warnings):
                status.say(notice)
            if window and not sets_window and server.loads_on_demand:
                status.say(cannot_set_window(server, found, window))
            settings = with_changes(config.settings, given)
            done = await fitter.fit(
                client,
                settings,
                status.on_event,
                server_window=not (sets_window or window),
                choose_tools=choose_tools,
            )
        except asyncio.CancelledError:
            raise CtxchatError("Stopped.") from None
        finally:
            status.close()
            await fitter.close()
        result = with_window(done.request.client, done.limits.window)
        named = with_fields(found, result.sent, Request(server.wire, done.model))
        print_json(named)
        about = "~" if done.count.why_estimated else ""
        say(f"ctxchat: {about}{done.count.tokens:,} tokens. {settings.strategy}: {done.sentence}")

    asyncio.run(run())


def _with_flags(route: str, sent: Json, given: Mapping[str, Any], server: Backend) -> ClientRequest:
    """The request with what the flags say of it. The config's own options are not added."""
    flags = with_changes(Settings(), given)
    options = {"temperature": flags.temperature, "seed": flags.seed, **flags.options}
    fields = Request(
        server.wire,
        flags.model or "",
        window=flags.num_ctx or 0,
        max_reply=flags.max_reply,
        options=tuple((name, value) for name, value in options.items() if value is not None),
        think=flags.thinking if "think" in given else None,
        format=None if flags.format == NO_FORMAT else flags.format,
        keep_alive=flags.keep_alive,
        tools=tools_in(flags.tools),
    )
    return read_request(route, with_fields(route, sent, fields, flags.system))
