"""An experiment in a terminal: its progress, then tables, a chart and the verdict."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich import progress as rich
from rich.bar import Bar
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from ctxchat.cli.common.output import say
from ctxchat.cli.common.progress import terminal_bar
from ctxchat.compare import tables
from ctxchat.compare.experiment import ExperimentProgress
from ctxchat.compare.results import Design, Results
from ctxchat.compare.scenario import style_for
from ctxchat.compare.verdict import conclusions, headline
from ctxchat.core.display import one_line, visible
from ctxchat.models.events import Busy, Event, Notice

LOG_EVERY = 10
TABLE_STEPS = 9
CHART_STEPS = 5
MAX_WIDTH = 100
_COLOURS = ("red", "blue", "green", "magenta", "default", "cyan", "yellow")


class ExperimentBar:
    """An experiment's progress on stderr: a bar in a terminal, or else a line every few steps."""

    def __init__(self, bar: rich.Progress, design: Design) -> None:
        self._bar = bar
        self._design = design
        self._task = bar.add_task("getting ready", total=design.size, phase="")
        self._shown_notices: set[str] = set()

    def on_progress(self, now: ExperimentProgress) -> None:
        turns = len(self._design.scenario.turns)
        step = f"step {now.step}/{turns}" if now.step else "warm-up"
        label = f"run {now.run}/{self._design.runs} · {now.strategy} · {step}"
        self._bar.update(
            self._task, total=now.total, completed=now.done, description=label, phase=""
        )
        if self._bar.disable and now.step % LOG_EVERY == 0:
            say(f"[{now.done}/{now.total}] {label}")

    def on_event(self, event: Event) -> None:
        if isinstance(event, Busy):
            self._bar.update(self._task, phase=event.activity.phase if event.activity else "")
        elif isinstance(event, Notice) and event.severity != "information":
            if event.text not in self._shown_notices:
                say(f"ctxchat: {event.text}")
            self._shown_notices.add(event.text)


@contextmanager
def progress_bar(design: Design) -> Iterator[ExperimentBar]:
    with terminal_bar(
        rich.BarColumn(bar_width=18),
        rich.TaskProgressColumn(),
        rich.TimeElapsedColumn(),
        rich.TextColumn("{task.description}", table_column=Column(no_wrap=True)),
        rich.TextColumn("{task.fields[phase]}", style="dim"),
        refreshes=2,  # Drawing takes the processor from the model that is being timed.
    ) as bar:
        yield ExperimentBar(bar, design)


def show(results: Results) -> None:
    """Print the report: an overview, the steps, a chart and the verdict."""
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(console.width, MAX_WIDTH)
    scenario, machine = results.design.scenario, results.machine
    about = one_line(scenario.about, 200)
    parts: list[RenderableType] = [
        Text.assemble((one_line(scenario.name), "bold"), f": {about}" if about else ""),
    ]
    if results.samples:
        parts += ["", Text(headline(results), "bold")]
        parts += ["", _overview(results), Text(tables.OVERVIEW_KEY, "dim"), ""]
    parts += (Text(visible(s), "dim") for s in (machine.software, machine.hardware, results.method))
    if results.samples:
        parts += ["", _steps_table(results), Text(_steps_key(results), "dim"), ""]
        parts += [Text("Prompt tokens", "bold"), _chart(results)]
    for part in (*parts, "", Text("Verdict", "bold"), _verdict(results)):
        console.print(part)


def _colour(results: Results, name: str) -> str:
    return style_for(results.variants[name].strategy, _COLOURS)


def _name(results: Results, name: str) -> Text:
    return Text(name, f"bold {_colour(results, name)}")


def _verdict(results: Results) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for found in conclusions(results):
        if grid.row_count:
            grid.add_row()
        name = _name(results, found.name) if found.name else ""
        grid.add_row(name, Text(visible("\n".join(found.sentences))))
    return grid


def _shown_steps(results: Results, most: int) -> list[int]:
    """Evenly spaced steps, with the first and the last that was reached."""
    last = max(number for _, number, _ in results.samples)
    if last <= most:
        return list(range(1, last + 1))
    return sorted({max(round(last * i / (most - 1)), 1) for i in range(most)})


def _empty_table(headings: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0, expand=True)
    table.add_column(headings[0], no_wrap=True)
    for heading in headings[1:]:
        table.add_column(Text(heading.replace(" ", "\n", 1)), justify="right", overflow="fold")
    return table


def _overview(results: Results) -> Table:
    table = _empty_table(tables.OVERVIEW_HEADINGS)
    for name in results.variants:
        table.add_row(_name(results, name), *tables.overview_cells(results, name))
    return table


def _steps_table(results: Results) -> Table:
    table = _empty_table(tables.STEP_HEADINGS)
    shown = _shown_steps(results, TABLE_STEPS)
    for name in results.variants:
        table.add_row(_name(results, name))
        steps = results.steps(name)
        first_unanswered = [step.number for step in steps if not step.answered][:1]
        for step in steps:
            if step.number in (*shown, *first_unanswered):
                table.add_row(f"{step.number:>4}", *tables.step_cells(step))
    return table


def _steps_key(results: Results) -> str:
    key, shown = tables.step_key(results), _shown_steps(results, TABLE_STEPS)
    if shown[-1] > len(shown):
        key += " Some steps are left out: --json, --csv and --markdown have all."
    return key


def _chart(results: Results) -> Table:
    rows = [
        (name, step, step.spread("prompt_tokens") if step.answered else None)
        for number in _shown_steps(results, CHART_STEPS)
        for name in results.variants
        if (step := results.step(name, number)).samples
    ]
    most = max((size.mean for _, _, size in rows if size), default=1)
    chart = Table.grid(padding=(0, 1), expand=True)
    for options in ({}, {}, {"justify": "right"}, {"ratio": 1}):
        chart.add_column(no_wrap=True, **options)
    previous = 0
    for name, step, size in rows:
        label = f"step {step.number}" if step.number != previous else ""
        previous = step.number
        if size:
            bar = Bar(most, 0, size.mean, color=_colour(results, name))
            chart.add_row(label, name, f"{size.mean:,.0f}", bar)
        else:
            chart.add_row(label, name, "-", "" if step.answered else tables.outcome_label(step))
    return chart
