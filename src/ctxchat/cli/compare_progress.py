"""An experiment's progress on stderr: a bar in a terminal, and a line for each run in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as rich
from rich.console import Console
from rich.table import Column
from rich.text import Text

from ctxchat.chat.events import Busy, Event, Notice
from ctxchat.compare.experiment import Progress
from ctxchat.compare.results import Design
from ctxchat.core.display import visible

LOG_EVERY = 10


class Bar:
    def __init__(self, bar: rich.Progress, design: Design) -> None:
        self._bar = bar
        self._design = design
        self._task = bar.add_task("getting ready", total=design.size, phase="")
        self._said: set[str] = set()

    def on_progress(self, now: Progress) -> None:
        turns = len(self._design.scenario.turns)
        step = f"step {now.step}/{turns}" if now.step else "warm-up"
        label = f"run {now.run}/{self._design.runs} · {now.strategy} · {step}"
        self._bar.update(self._task, completed=now.done, description=label, phase="")
        if self._bar.disable and now.step % LOG_EVERY == 0:
            print(f"[{now.done}/{now.total}] {label}", file=sys.stderr, flush=True)

    def on_event(self, event: Event) -> None:
        if isinstance(event, Busy):
            self._bar.update(self._task, phase=event.activity.phase if event.activity else "")
        elif isinstance(event, Notice) and event.severity != "information":
            if event.text not in self._said:
                self._bar.console.print(Text(f"ctxchat: {visible(event.text)}"))
            self._said.add(event.text)


@contextmanager
def progress_bar(design: Design) -> Iterator[Bar]:
    bar = rich.Progress(
        rich.BarColumn(bar_width=18),
        rich.TaskProgressColumn(),
        rich.TimeElapsedColumn(),
        rich.TextColumn("{task.description}", table_column=Column(no_wrap=True)),
        rich.TextColumn("{task.fields[phase]}", style="dim"),
        console=Console(stderr=True),
        transient=True,
        # Drawing takes the processor from the model that is being timed.
        refresh_per_second=2,
        disable=not sys.stderr.isatty(),
    )
    if bar.disable:
        yield Bar(bar, design)
        return
    with bar:
        yield Bar(bar, design)
