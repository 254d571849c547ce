"""The options of `ctxchat watch`, and the front that they choose."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from ctxchat.cli.common.checks import checks_from, expect_option, fail_on_option, verdict
from ctxchat.cli.common.help import CommonFirst
from ctxchat.cli.common.options import (
    StrategyChoice,
    backend_option,
    configured,
    given,
    host_option,
    json_option,
)
from ctxchat.cli.common.output import print_json, say
from ctxchat.cli.common.signals import stop_on_signals
from ctxchat.cli.watch import captures
from ctxchat.cli.watch.printing import ClosingReport, JsonLines
from ctxchat.cli.watch.program import find_program, run_program
from ctxchat.core.display import counted
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.paths import Paths
from ctxchat.core.streams import on_terminal
from ctxchat.watch.checks import Checks
from ctxchat.watch.report import report_json
from ctxchat.watch.watcher import DEFAULT_PORT, Watcher

LAST_LINES_S = 5
"""How long a stopped `--json` waits for its reader."""

OpenWatcher = Callable[..., Awaitable[Watcher]]


@click.command(
    cls=CommonFirst,
    common=("--port", "--host", "--list", "--open", "--fail-on", "--json"),
    context_settings={"allow_interspersed_args": False},
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help=f"Listen on this local port. 0 picks a free one. [default: {DEFAULT_PORT}]",
)
@host_option
@backend_option
@click.option("--strategy", type=StrategyChoice(), help="Trim each request by this strategy.")
@click.option("--budget", type=int, metavar="N", help="The most tokens to send after trimming.")
@click.option("--last", type=int, metavar="N", help="Have `window` send the last N messages.")
@click.option(
    "--num-ctx", type=int, metavar="N", help="Set the context limit, where the route allows."
)
@json_option
@fail_on_option
@expect_option
@click.option("--list", "listing", is_flag=True, help="List the stored captures.")
@click.option(
    "--open",
    "opening",
    is_flag=False,
    flag_value=captures.NEWEST,
    metavar="[ID|FILE]",
    help="Open a stored or exported capture. [default: the newest]",
)
@click.option(
    "--export",
    "exporting",
    nargs=2,
    metavar="ID FILE",
    help="Write a capture as .html to read, or as .jsonl for --open.",
)
@click.option("--no-mask", is_flag=True, help="Export what look like keys and tokens as they are.")
@click.option("--delete", "deleting", metavar="ID|all", help="Delete a stored capture, or all.")
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND ...]")
def watch(
    command: tuple[str, ...],
    port: int | None,
    as_json: bool,
    fail_on: tuple[str, ...],
    expect: tuple[str, ...],
    listing: bool,
    opening: str | None,
    exporting: tuple[str, str] | None,
    no_mask: bool,
    deleting: str | None,
    **flags: Any,
) -> None:
    """Show what a model is left with when another program calls it.

    This is a proxy in front of the server. It opens the app, or with --json prints a line for each
    call. With a COMMAND, it points that program at the proxy, and prints the findings when it ends.
    """
    trimming = given(flags).keys() - {"host", "backend"}
    listens = bool(command or trimming) or port is not None
    if listing + (opening is not None) + bool(exporting) + (deleting is not None) + listens > 1:
        raise UsageError(
            "--list, --open, --export and --delete each go alone, since they start no proxy."
        )
    if no_mask and not exporting:
        raise UsageError("--no-mask needs --export.")
    checks = checks_from(fail_on, expect)
    has_calls = command or opening is not None or as_json
    if checks and (listing or exporting or deleting is not None or not has_calls):
        raise UsageError("--fail-on and --expect need a COMMAND, --open or a proxy with --json.")
    if trimming & {"budget", "last"} and "strategy" not in trimming:
        raise UsageError("--budget and --last need --strategy. Without it, nothing is trimmed.")
    paths, config, settings = configured(flags)
    port = DEFAULT_PORT if port is None else port
    start = partial(Watcher.start, paths, config, settings, port=port)
    if listing:
        asyncio.run(captures.show_list(paths, as_json))
    elif deleting is not None:
        asyncio.run(captures.delete(paths, deleting))
    elif exporting:
        asyncio.run(captures.export(paths, config, *exporting, mask=not no_mask))
    elif command:
        sys.exit(asyncio.run(_around(command, start, as_json, checks)))
    elif opening is not None and (as_json or checks):
        sys.exit(asyncio.run(_replay(paths, opening, as_json, checks)))
    elif as_json:
        sys.exit(asyncio.run(_as_json(start, checks)))
    elif not on_terminal(sys.stdin, sys.stdout):
        raise UsageError("The app needs a terminal. In a pipe or a script, add --json.")
    elif opening is None:
        asyncio.run(_in_app(start, paths))
    else:
        asyncio.run(_in_app(partial(captures.opened, paths, config, opening), paths))


async def _in_app(open_watcher: OpenWatcher, paths: Paths) -> None:
    from ctxchat.ui.watch.app import show_calls

    watcher = await open_watcher()
    stop_on_signals()
    try:
        with suppress(asyncio.CancelledError):
            await show_calls(watcher, paths)
    finally:
        await watcher.close()


async def _replay(paths: Paths, opening: str, as_json: bool, checks: Checks) -> int:
    """Check a finished capture, or print the lines that `--json` would have printed."""
    async for exchange, report in captures.calls_of(paths, opening):
        checks.add(exchange, report)
        if as_json:
            print_json(report_json(exchange, report))
    return verdict(checks.failures())


async def _as_json(start: OpenWatcher, checks: Checks) -> int:
    """Print a line for each call, until Ctrl+C, a signal, or the end of whatever reads them."""
    watcher = await start()
    stop_on_signals()
    lines = JsonLines(on_failure=watcher.stop, notices=True)
    try:
        say(f"ctxchat: Watching at {watcher.url}, in front of {watcher.server.host.url}.")
        watcher.listen(lines.on_event)
        with suppress(asyncio.CancelledError):
            await watcher.proxy_ended()
            raise lines.stdout.failure or CtxchatError("No more calls can pass.")
        await _finish(watcher)
        failures = await _failures(watcher, checks)
    finally:
        await watcher.close()
        await lines.close(LAST_LINES_S)
    return verdict(failures)


async def _around(
    command: tuple[str, ...], start: OpenWatcher, as_json: bool, checks: Checks
) -> int:
    """Run a program behind the proxy. Returns its exit status, or else that of the checks."""
    program = find_program(command[0])
    watcher = await start(program=Path(program).name)
    assert watcher.url
    try:
        closing = ClosingReport()
        watcher.listen(closing.on_event)
        lines = JsonLines(notices=False) if as_json else None
        if lines:
            watcher.listen(lines.on_event)
        status = await run_program(program, command, watcher.url)
        stop_on_signals()
        await _finish(watcher)
        if lines:
            await lines.close()
        closing.show(watcher.url, watcher.capture.id)
        checked = verdict(await _failures(watcher, checks))
    finally:
        await watcher.close()
    return status or checked


async def _failures(watcher: Watcher, checks: Checks) -> list[str]:
    if not checks:
        return []
    if skipped := len(watcher.pending()):
        return [f"The checks failed, with {counted(skipped, 'call')} not analysed."]
    async for exchange, report in watcher.calls():
        checks.add(exchange, report)
    return checks.failures()


async def _finish(watcher: Watcher) -> None:
    """Wait for the last reports, unless interrupted."""

    def explain_wait() -> None:
        say(f"ctxchat: Analysing {counted(len(watcher.pending()), 'call')}. Ctrl+C skips that.")

    timer = asyncio.get_running_loop().call_later(3, explain_wait)
    with suppress(asyncio.CancelledError):
        await watcher.finish()
    timer.cancel()
