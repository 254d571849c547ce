"""`compare`: the same turns under several strategies, measured."""

import asyncio
import math
import os
import re
import shlex
import sys
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from ctxchat.cli.common.help import CommonFirst
from ctxchat.cli.common.options import TEXT, chat_names, configured, json_option, model_options
from ctxchat.cli.common.output import print_json, say
from ctxchat.core.errors import CtxchatError, UsageError
from ctxchat.core.writing import write_file

if TYPE_CHECKING:
    from ctxchat.compare.results import Results

PLOT_KINDS = ("png", "svg", "pdf")
_SECONDS = click.FloatRange(0, min_open=True)
_FILE = click.Path(path_type=Path, readable=False)


def _scenarios(context: click.Context, parameter: click.Parameter, typed: str) -> list[Any]:
    from ctxchat.compare.sources import built_in

    names = [name for name in built_in() if name.startswith(typed)]
    return names + chat_names(context, parameter, typed) or [CompletionItem(typed, type="file")]


def _budgets(
    context: click.Context, parameter: click.Parameter, typed: str | None
) -> tuple[int, ...]:
    if typed is None:
        return ()
    words = re.split(r"[,;\s]+", typed.strip(",; "))
    if not all(re.fullmatch(r"[1-9][0-9]{0,8}", word) for word in words):
        raise UsageError("--budgets takes numbers of tokens, as in --budgets 500,1000,2000.")
    return tuple(map(int, words))


@click.command(cls=CommonFirst, common=("--model", "--strategies", "--runs", "--plot", "--json"))
@click.argument("scenario", type=TEXT, shell_complete=_scenarios)
@click.option(
    "--strategies",
    metavar="A,B",
    help="Which to measure, or `all`. The first one's replies become everyone's history.",
)
@click.option(
    "--budgets", metavar="N,N", callback=_budgets, help="Measure at each of these budgets."
)
@click.option(
    "--runs",
    type=click.IntRange(1, 1000),
    default=3,
    metavar="N",
    help="How many runs. [default: 3]",
)
@json_option
@click.option("--csv", type=_FILE, metavar="FILE", help="Write a row for each step of each run.")
@click.option(
    "--markdown", type=_FILE, metavar="FILE|-", help="Write the report as Markdown, or print it."
)
@click.option("--plot", type=_FILE, metavar="FILE", help="Draw a figure: .png, .svg or .pdf.")
@click.option(
    "--step-limit",
    type=_SECONDS,
    default=600,
    metavar="SECONDS",
    help="Record a step that takes longer as too slow. [default: 600]",
)
@click.option("--time-limit", type=_SECONDS, metavar="SECONDS", help="End the whole run by then.")
@model_options
def compare(
    scenario: str,
    strategies: str | None,
    budgets: tuple[int, ...],
    runs: int,
    as_json: bool,
    csv: Path | None,
    markdown: Path | None,
    plot: Path | None,
    step_limit: float,
    time_limit: float | None,
    **flags: Any,
) -> None:
    """Measure each strategy's tokens, time and right answers.

    SCENARIO is trip, name, order, outage or long; a TOML file; a text file with a turn on each
    line; or a stored chat, which is left as it is. Ctrl+C keeps what was measured.
    """
    from ctxchat.cli.compare.view import show
    from ctxchat.compare import export
    from ctxchat.compare.markdown import as_markdown

    if strategies is not None and flags["strategy"]:
        raise UsageError("Use only one of --strategy and --strategies.")
    if budgets and flags["budget"] is not None:
        raise UsageError("Use only one of --budget and --budgets.")
    if not all(map(math.isfinite, (step_limit, time_limit or 0))):
        raise UsageError("--step-limit and --time-limit take a number of seconds.")
    prints_markdown = markdown == Path("-")
    if prints_markdown:
        markdown = None
    if prints_markdown and as_json:
        raise UsageError("--json and --markdown - both print. Give --markdown a file.")
    _check_outputs(scenario, csv, markdown, plot)
    chosen = flags["strategy"] or strategies
    results = asyncio.run(_measure(scenario, chosen, budgets, flags, runs, step_limit, time_limit))

    # Files come first, in case stdout is closed. The report is printed even if a file fails.
    try:
        if csv:
            _write(csv, export.as_csv(results))
        if markdown:
            _write(markdown, as_markdown(results).encode())
        if plot:
            from ctxchat.compare.plot import fonts, render

            _write(plot, render(results, plot.suffix[1:].lower()))
            if missing := fonts(results).missing:
                say(
                    f"ctxchat: no installed font has {missing[:10]}, so the figure may show boxes. "
                    "Install one, such as Noto Sans CJK."
                )
    finally:
        if as_json:
            print_json(export.as_json(results))
        elif prints_markdown:
            print(as_markdown(results), end="")
        else:
            show(results)
    if results.ending in ("interrupted", "failed"):
        raise CtxchatError(f"{results.error} What was measured is kept.")
    if failed := next((s for s in results.samples.values() if s.outcome == "failed"), None):
        raise CtxchatError(f"A step failed, and the rest is kept. {failed.remark}")


async def _measure(
    spec: str,
    strategies: str | None,
    budgets: tuple[int, ...],
    flags: Mapping[str, Any],
    runs: int,
    step_limit: float,
    time_limit: float | None,
) -> "Results":
    from ctxchat.chat.workspace import Workspace
    from ctxchat.cli.common.signals import stop_on_signals
    from ctxchat.cli.compare.view import progress_bar
    from ctxchat.compare.experiment import Experiment, settings_for
    from ctxchat.compare.results import Design
    from ctxchat.compare.scenario import strategy_list
    from ctxchat.compare.sources import find_scenario

    paths, config, given = configured(flags)
    scenario = await find_scenario(spec, paths)
    chosen = scenario.strategies if strategies is None else strategy_list([strategies])
    settings = settings_for(config.settings, scenario, given)
    design = Design(scenario, chosen, settings, runs, step_limit, time_limit, budgets)
    if budgets and not any(variant.budget for variant in design.variants.values()):
        raise UsageError("--budgets needs a strategy that trims to a budget, such as compact.")
    workspace = await Workspace.open(paths, config, keep_chats=False)
    stop_on_signals()
    try:
        with progress_bar(design) as bar:
            workspace.listen(bar.on_event)
            return await Experiment(workspace, design, bar.on_progress).run()
    except asyncio.CancelledError:
        raise CtxchatError("Stopped before anything was measured.") from None
    finally:
        await workspace.close()


def _check_outputs(
    scenario: str, csv: Path | None, markdown: Path | None, plot: Path | None
) -> None:
    """Raise now if an output file cannot be written, since a run takes minutes."""
    if plot and plot.suffix[1:].lower() not in PLOT_KINDS:
        raise UsageError(f"Cannot tell what to draw in {plot}. End its name in .png, .svg or .pdf.")
    taken = {os.path.realpath(scenario)} if os.path.lexists(scenario) else set()
    for path in filter(None, (csv, markdown, plot)):
        if (real := os.path.realpath(path)) in taken:
            raise UsageError(f"{path} is named twice, and would be overwritten. Use another name.")
        taken.add(real)
        existed = os.path.lexists(path)
        try:
            if not path.is_fifo():
                path.open("ab").close()
            if not existed:
                path.unlink()
        except OSError as error:
            raise UsageError(
                f"Cannot write {path}: {error.strerror or error}. Name a file in a writable folder."
            ) from None
    if plot:
        try:
            import_module("ctxchat.compare.plot")
        except ImportError as error:
            raise UsageError(
                f"--plot needs matplotlib ({error}).",
                "If you installed ctxchat with pipx, run `pipx inject ctxchat matplotlib`. "
                f"With pip, run `{shlex.quote(sys.executable)} -m pip install matplotlib`.",
            ) from None


def _write(path: Path, data: bytes) -> None:
    write_file(path, data)
    say(f"ctxchat: wrote {path}")
