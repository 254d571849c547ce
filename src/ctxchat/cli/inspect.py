"""`inspect`: what a server would leave of one saved request."""

import asyncio
import json
import sys
from typing import Any

import click

from ctxchat.backends.routes import read_request
from ctxchat.backends.routes.saved import saved_reply, saved_request
from ctxchat.cause.scoring import words_in
from ctxchat.cause.search import Cause, ask_to_send
from ctxchat.cli.common.cause import (
    allow_cause_option,
    cause_json,
    cause_progress,
    cause_text,
    confirmation,
    state_time,
)
from ctxchat.cli.common.checks import checks_from, expect_option, fail_on_option, verdict
from ctxchat.cli.common.options import TEXT, backend_option, configured, json_option
from ctxchat.cli.common.output import print_json, say
from ctxchat.cli.common.request_file import read_request_file, route_option
from ctxchat.cli.common.signals import stop_on_signals
from ctxchat.core.display import visible
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.request import Json
from ctxchat.core.words import searchable
from ctxchat.provision.server.connect import connect
from ctxchat.watch.analysis.analyst import Analyst
from ctxchat.watch.analysis.why import CallWhy, why_in_call
from ctxchat.watch.cause import Replay, replay_of
from ctxchat.watch.exchange import Exchange
from ctxchat.watch.printing import report_text
from ctxchat.watch.report import report_json


@click.command()
@click.argument("file", metavar="FILE|-", type=click.Path(allow_dash=True))
@route_option
@click.option("--model", "-m", metavar="M", type=TEXT, help="Use this model, not the request's.")
@click.option("--why", "phrase", metavar="PHRASE", type=TEXT, help="Would the model read this?")
@click.option(
    "--cause", "said", metavar="PHRASE", type=TEXT, help="Find what makes the model say this."
)
@allow_cause_option
@click.option("--host", metavar="URL", help="The server. Nothing is started for it.")
@backend_option
@json_option
@fail_on_option
@expect_option
def inspect(
    file: str,
    route: str | None,
    model: str | None,
    phrase: str | None,
    said: str | None,
    allow_remote: bool,
    as_json: bool,
    fail_on: tuple[str, ...],
    expect: tuple[str, ...],
    **flags: Any,
) -> None:
    """Say what the model would be left with of a saved request. Only --cause runs it."""
    if phrase is not None and not searchable(phrase):
        raise UsageError("Name a phrase after --why.")
    if said is not None and not searchable(said):
        raise UsageError("Name some words of the reply after --cause.")
    checks = checks_from(fail_on, expect)
    paths, config, _ = configured(flags)
    text, source = read_request_file(file, "inspect")
    # A wrong file is named before any server is looked for.
    _exchange(*saved_request(text, source, route, raw=True), model, config.settings.model)

    async def run() -> None:
        stop_on_signals()
        connection = await connect(paths, config.host, config.backend)
        try:
            server, host = connection.server, connection.server.host
            if said is not None and not host.local:
                await ask_to_send(host.url, confirmation(allow_remote=allow_remote))
            is_ollama = server.trimming is not None
            saved = saved_request(text, source, route, ollama=is_ollama, raw=True)
            exchange = _exchange(*saved, model, config.settings.model)
            analyst = Analyst(server, paths.cache)
            report = await analyst.report_saved(exchange)
            checks.add(exchange, report)
            why = None if phrase is None else why_in_call(phrase, exchange, report)
            cause = None
            if said is not None:
                # A remote host was approved above, so this asks only about a cloud model.
                confirm = confirmation(allow_remote=allow_remote or not host.local)
                async with replay_of(paths, config, server, exchange, report, confirm) as replay:
                    # Another model did not write the saved reply.
                    reply = "" if model else saved_reply(text, source)
                    cause = await _cause(replay, reply, said)
            if as_json:
                extra = {"why": _why_json(why)} if why else {}
                extra |= {"cause": cause_json(cause)} if cause else {}
                print_json(report_json(exchange, report) | extra)
                return
            print(report_text(report, (await analyst.view(exchange, report)).blocks))
            if why:
                places = (f"{each.where}: {each.fate}\n    {each.text}" for each in why.mentions)
                print(visible("\n".join(["", why.text, *places])))
            if cause:
                print(visible(f"\n{cause_text(cause)}"))
        finally:
            await connection.close()

    try:
        asyncio.run(run())
    except asyncio.CancelledError:
        raise CtxchatError("Stopped.") from None
    sys.exit(verdict(checks.failures()))


async def _cause(replay: Replay, reply: str, phrase: str) -> Cause:
    """Without a `reply`, the model first answers once."""
    if not reply:
        say("ctxchat: The file has no reply, so the model answers first.")
        reply = await replay.answer()
    words_in(reply, phrase)  # Words that the reply lacks are refused before the time is stated.
    state_time(replay.seconds)
    with cause_progress() as progress:
        return await replay.find_cause(reply, phrase, progress)


def _exchange(route: str, sent: Json, model: str | None, usual: str | None) -> Exchange:
    """`model` replaces the request's, and `usual` stands in where that names none."""
    if not (name := model or read_request(route, sent).request.model or usual):
        raise UsageError("The request names no model.", "Name one with --model.")
    return Exchange(id=1, route=route, body=json.dumps(sent | {"model": name}).encode())


def _why_json(why: CallWhy) -> dict[str, Any]:
    places = [
        {"where": each.where, "fate": each.fate, "text": each.text, "read": each.read}
        for each in why.mentions
    ]
    return {"read": why.read, "explanation": why.text, "places": places}
